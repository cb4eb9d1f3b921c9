"""Lists a source's files, and deletes the documents whose files have gone."""

import re
from collections import defaultdict
from collections.abc import Mapping

from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.files import (
    PruneRequest,
    PruneResult,
    SourceFile,
    SourceListing,
    is_within,
    suffix_of,
)
from twinrank.engine.protocol import Engine, write_through
from twinrank.ingest.writes import Writer
from twinrank.store import sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.store.sources import FileState

_SHARE_WITHOUT_CONFIRMATION = 1 / 5
_PAGE_NUMBER = re.compile(r"(?<!\d)(\d{1,3})\)?\.json$", re.IGNORECASE)


class Mirror:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database = database
        self._engine = engine

    def listing(self, collection: CollectionRecord, source: str) -> SourceListing:
        with self._database.read() as connection:
            states = sources.states(connection, collection, source)
            held = sources.documents_of(connection, collection, source)
        files = {}
        for name, state in states.items():
            rules = [held[each].rule for each in state.documents if each in held]
            # A document that was deleted by other means makes its file worth reading again.
            digest = state.digest if len(rules) == len(state.documents) else None
            restricted = sum(rule.is_restricted for rule in rules)
            files[name] = SourceFile(
                digest=digest,
                documents=len(rules),
                restricted=restricted,
                withheld=state.withheld,
                options=state.options,
            )
        return SourceListing(files=files)

    def prune(
        self, caller: Caller, collection: CollectionRecord, request: PruneRequest
    ) -> PruneResult:
        with self._database.read() as connection:
            every = sources.states(connection, collection, request.source)
            states = {name: each for name, each in every.items() if is_within(name, request.within)}
            held = sources.documents_of(connection, collection, request.source, states)
            listed = {name: states[name] for name in request.files if name in states}
            current = {each for state in listed.values() for each in state.documents}
            stale = {key: each.file for key, each in held.items() if key not in current}
            ids = sorted(stale)
            if stale and (gap := _gap_in_export(listed)):
                return PruneResult(documents=ids, deleted=False, held_back=gap)
            if not request.confirm and (
                reason := _reason_to_confirm(stale, len(held), listed, states)
            ):
                return PruneResult(documents=ids, deleted=False, held_back=reason, confirmable=True)
        if not request.dry_run:
            for some in slices(ids, limits.BATCH_DOCUMENTS):
                with write_through(self._database, self._engine, collection) as connection:
                    # A load may have given one of them to another file meanwhile.
                    owners = sources.origins_of(connection, collection, some).items()
                    same = [
                        k for k, o in owners if (o.source, o.file) == (request.source, stale[k])
                    ]
                    Writer(connection, collection, caller.actor).erase(same)
            if unlisted := states.keys() - listed.keys():
                with self._database.write() as connection:
                    sources.forget(connection, collection, request.source, unlisted)
        return PruneResult(documents=ids, deleted=not request.dry_run)


def _gap_in_export(listed: Mapping[str, FileState]) -> str | None:
    """The pages of one export are the files whose names differ only in a number."""
    pages_by_name = {name: state.export for name, state in listed.items() if state.export}
    # If some page has no number, all pages are taken to be one export.
    is_numbered = all(map(_PAGE_NUMBER.search, pages_by_name))
    exports = defaultdict(list)
    numbers: dict[str, set[int]] = defaultdict(set)
    for name, page in pages_by_name.items():
        series = _PAGE_NUMBER.sub("", name) if is_numbered else ""
        exports[series].append(page)
        numbers[series].update(map(int, _PAGE_NUMBER.findall(name) if is_numbered else ()))
    for series, pages in exports.items():
        seen, total = sum(page["articles"] for page in pages), max(page["total"] for page in pages)
        if all(page["more"] for page in pages):
            return "the export is incomplete: its last page is missing"
        if seen < total:
            return f"the export is incomplete: it has {seen} of {total} articles"
        missing = set(range(1, max(numbers[series], default=0))) - numbers[series]
        if missing and not total:
            return f"the export is incomplete: its page {min(missing)} is missing"
    return None


def _reason_to_confirm(
    stale: Mapping[str, str],
    held: int,
    listed: Mapping[str, FileState],
    states: Mapping[str, FileState],
) -> str | None:
    pages = [state.export for state in states.values() if state.export]
    if any(states[file].export for file in stale.values()) and any(
        page["more"] and not page["total"] for page in pages
    ):
        return "the export is paged by cursor, which cannot show that no page is missing"
    gone_kinds = {suffix_of(file) for file in stale.values() if file not in listed}
    for name, state in listed.items():
        if state.digest is None and not state.documents and suffix_of(name) in gone_kinds:
            return f"{name} could not be read, and may now hold these documents"
    if len(stale) > held * _SHARE_WITHOUT_CONFIRMATION:
        return f"that is over a fifth of the source's {held} documents"
    return None
