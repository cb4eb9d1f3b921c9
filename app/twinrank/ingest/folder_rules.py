"""The rule that a new file takes from the folder where it lies, if nothing gives it one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from twinrank.domain.access import Access, narrowest
from twinrank.domain.sources import Source
from twinrank.domain.statements import Statement
from twinrank.ingest.manifest import Load
from twinrank.ingest.relatives import Relative
from twinrank.ingest.writes import Writer
from twinrank.store import restrictions, sources


class FolderRules:
    def __init__(self, writer: Writer, load: Load, known: Mapping[str, Source]) -> None:
        self._where, self._load, self._sources = writer.where, load, known

    def rules_for(
        self, newcomers: Mapping[str, Statement], relatives: Mapping[str, Relative]
    ) -> Iterator[tuple[str, Access]]:
        """`relatives` has the restricted document that each of some newcomers copies."""
        by_folder = defaultdict(list)
        for key, statement in newcomers.items():
            by_folder[statement.source, PurePosixPath(statement.file).parent].append(key)
        for (source, folder), keys in by_folder.items():
            brought = self._brought([relatives[k] for k in keys if k in relatives], len(keys))
            if rule := self._rule_of(source, folder, brought):
                yield from ((key, rule) for key in keys)

    def _brought(self, relatives: Sequence[Relative], arriving: int) -> list[Access]:
        """The rules of a restricted folder, if this is that folder renamed or copied."""
        moved = [
            (r.rule, r.statement) for r in relatives if r.statement and r.statement.source_rule
        ]
        is_same = 2 * len(moved) >= arriving or any(self._has_gone(theirs) for _, theirs in moved)
        return [rule for rule, _ in moved] if is_same else []

    def _has_gone(self, theirs: Statement) -> bool:
        folder = PurePosixPath(theirs.file).parent
        return theirs.source == self._load.source and folder not in self._remaining_folders

    @cached_property
    def _remaining_folders(self) -> set[PurePosixPath]:
        held = {each.file for each in sources.holdings(*self._where, self._load.source).values()}
        return {PurePosixPath(file).parent for file in held - self._load.gone}

    def _rule_of(self, source: str, folder: PurePosixPath, brought: list[Access]) -> Access | None:
        is_loose = source not in self._sources or self._sources[source].folder is None
        path = PurePosixPath(source).name / folder if is_loose else folder
        named = [
            rule
            for other in self._sources.values()
            for settings in other.settings.values()
            for rule in settings.rules_for(f"{path}/file")
            if rule.is_restricted
        ]
        if named or not restrictions.any_in(*self._where):
            return narrowest(*named)
        # Its neighbours may have come from an export, or from flags that were not stored.
        for above in (folder, *folder.parents):
            rules, prefix = list(brought), f"{above}/" if above.name else ""
            for rule, statement in sources.rules_below(*self._where, source, prefix):
                if not rule.is_restricted or (statement and statement.rule.is_restricted):
                    return None
                rules.append(rule)
            if rules:
                is_telling = above.name or ((brought or len(rules) > 1) and not is_loose)
                return narrowest(*rules) if is_telling else None
        return None
