"""Decides the access rule and the fields of each document in a load.

A document's *statement* is what its file, upload and source say about it. Its rule also depends on
the rule that it had before, on restricted documents that it copies or translates, and on its
folder. A restricted document is opened only when the load says so explicitly.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import PurePosixPath

from twinrank.domain.access import Access, narrowest
from twinrank.domain.documents import Document
from twinrank.domain.sources import Source
from twinrank.domain.statements import Statement
from twinrank.ingest.load_end import NewText, remove_moved
from twinrank.ingest.manifest import Load, LoadContext, Withholding
from twinrank.ingest.relatives import (
    Incoming,
    Relative,
    Relatives,
    inherited_rule,
    record_restrictions,
)
from twinrank.ingest.writes import Writer, following_translations
from twinrank.store import restrictions, sources, statements
from twinrank.store.pending import Pending
from twinrank.text.fingerprints import Overlap, fingerprint


class LoadPart:
    """The documents of a load that are stored in one transaction."""

    def __init__(
        self,
        writer: Writer,
        context: LoadContext,
        batch: Sequence[Pending],
        stored: Mapping[str, Document],
    ) -> None:
        self._writer, self._where, self._context = writer, writer.where, context
        self._load, self._notes, self._files = context.load, context.notes, context.files
        self._sources = sources.every(*self._where)
        self._waiting = {each.document.id: each for each in self._not_withheld(batch)}
        self._stored = {key: each for key, each in stored.items() if key in self._waiting}
        self._earlier = statements.find(*self._where, self._waiting)
        self._source_rule = cache(lambda o: self._source(o.source).options_for(o.file).access)
        self._statements = {key: self._statement(key) for key in self._waiting}
        self._written: dict[str, Document] = {}

    def documents(self) -> list[Document]:
        """The documents as they are to be stored."""
        self._note_replacements()
        deleted = restrictions.find(*self._where, self._waiting.keys() - self._stored.keys())
        for key in self._waiting:
            before = deleted.get(key)
            self._merge_with_stored(key, before.rule if before and not before.is_lifted else None)
        sources.claim(*self._where, {key: self._files[key].origin for key in self._waiting})
        statements.save(*self._where, self._statements)
        # Record the restricted ones first, so that a copy finds an original in the same batch.
        record_restrictions(
            *self._where, [each for each in self._written.values() if each.is_restricted]
        )
        if not self._load.reset_access:
            self._inherit()
        self._written = {k: self._waiting[k].amended(each) for k, each in self._written.items()}
        for key, old in self._stored.items():
            if old.is_restricted and not self._written[key].is_restricted:
                self._notes.add(self._files[key].origin, "opened", key, "it has no rule any more")
        return list(self._written.values())

    def follow_up(self) -> None:
        """Update the translations of these documents, and remove the copies that a move left."""
        self._restrict_translations()
        remove_moved(self._writer, self._load, self._new_texts(), self._notes)

    def _not_withheld(self, batch: Sequence[Pending]) -> Iterator[Pending]:
        """The document's file is read again at each load, so it returns when it is published."""
        withholding = Withholding(*self._where, self._load)
        for each in batch:
            key, origin = each.document.id, self._files[each.document.id].origin
            if reason := withholding.reason(
                origin.source, origin.file, each.document.translation_of
            ):
                self._notes.add(origin, "withheld", key, reason)
                self._context.withheld.add(key)
            else:
                yield each

    def _source(self, name: str) -> Source:
        return self._sources.get(name) or Source(name=name)

    def _statement(self, key: str) -> Statement:
        file, document = self._files[key], self._waiting[key].document
        origin = file.origin
        statement = Statement(
            source=origin.source,
            file=origin.file,
            kind=file.kind,
            file_rule=file.file_rules.get(key, document.access),
            upload_rule=file.state.options.access or self._context.before[origin].options.access,
            source_rule=self._source_rule(origin),
            default_rule=self._writer.collection.settings.default_access,
            first_load=None if key in self._stored else self._load.id,
            translation_of=document.translation_of,
            metadata=document.metadata,
            url=document.url,
        )
        earlier = self._earlier.get(key)
        return (
            statement.following(earlier) if earlier and not self._load.reset_access else statement
        )

    def _merge_with_stored(self, key: str, rule_when_deleted: Access | None) -> None:
        """Merge a document's new statement with the rule and fields that its id had before."""
        statement, earlier = self._statements[key], self._earlier.get(key)
        stored = self._stored.get(key)
        current = stored.access if stored else rule_when_deleted
        unhidden = self._context.before[self._files[key].origin].hidden_rules.get(key)
        if current and unhidden and current.allow == []:
            current = current.model_copy(update={"allow": unhidden.allow})
        fields = statement.fields_over(stored, earlier) if stored else {}
        self._written[key] = self._waiting[key].document.model_copy(
            update=fields | {"access": statement.rule}
        )
        if current is None or self._load.reset_access:
            return
        rule = statement.next_rule(current, earlier)
        has_changed = earlier is None or earlier.rule != statement.rule
        if stored is None or (has_changed and statement.stated_rule is not None):
            cause = "it keeps earlier restrictions that this load lacks, until --reset-access"
            self._set_inherited_rule(key, rule, cause)
        else:
            self._written[key] = self._written[key].model_copy(update={"access": rule})

    def _set_inherited_rule(self, key: str, rule: Access | None, reason: str) -> None:
        document = self._written[key]
        if rule is not None and rule != document.access:
            self._written[key] = document.model_copy(update={"access": rule})
            self._notes.add_rule(self._files[key].origin, key, rule, reason)

    def _inherit(self) -> None:
        all_incoming = list(map(self._incoming, self._written))
        copied: dict[str, Relative] = {}
        if restrictions.any_in(*self._where):
            relatives = Relatives(*self._where, all_incoming, self._files, self._displaced)
            for incoming in all_incoming:
                key = incoming.document.id
                if found := relatives.of(incoming, self._context.ids[self._files[key].origin]):
                    own = incoming.document.access
                    rule = inherited_rule(incoming.statement, found)
                    is_its_own = key in self._stored or own != self._statements[key].rule
                    reason = (
                        f"it is {found[0].relation} {found[0].document_id}, which is restricted"
                    )
                    self._set_inherited_rule(
                        key, narrowest(rule, own if is_its_own else None), reason
                    )
                    copied[key] = found[0]
        new_documents = {
            key: statement
            for key, statement in self._statements.items()
            if key not in self._stored and statement.stated_rule is None
        }
        folders = FolderRules(self._writer, self._load, self._sources)
        for key, rule in folders.rules_for(new_documents, copied):
            if self._written[key].access == self._statements[key].rule:
                self._set_inherited_rule(key, rule, "its folder is restricted")

    def _incoming(self, key: str) -> Incoming:
        statement = self._statements[key]
        # One that was stored without a statement was never compared with its relatives.
        is_compared = key in self._earlier or statement.kind != "authored"
        stored = self._stored.get(key) if is_compared else None
        lacks_folder = self._source(statement.source).folder is None and "/" not in statement.file
        return Incoming(
            self._written[key], stored, statement, lacks_folder and key not in self._stored
        )

    @property
    def _displaced(self) -> dict[str, bool]:
        """The documents of files that have changed, and whether each has lost its file."""
        rewritten = (k for k, old in self._stored.items() if old.text != self._written[k].text)
        return self._context.left_behind(self._writer) | dict.fromkeys(rewritten, False)

    def _restrict_translations(self) -> None:
        """A translation may have been loaded before its original was, or was restricted."""
        originals = {k: d for k, d in self._written.items() if self._files[k].kind == "authored"}
        changes = list(following_translations(self._writer, originals, self._stored))
        for stored, rule in changes:
            original = stored.document.translation_of or ""
            reason = f"it is a translation of {original}, which is restricted"
            self._notes.add_rule(self._files[original].origin, stored.document.id, rule, reason)
        self._writer.set_rules(changes)

    def _new_texts(self) -> Iterator[NewText]:
        for key, document in self._written.items():
            if key not in self._stored or self._stored[key].text != document.text:
                rule = document.access or Access()
                yield NewText(self._files[key].origin, key, fingerprint(document.text), rule)

    def _note_replacements(self) -> None:
        for key, waiting in self._waiting.items():
            file = self._files[key]
            is_changed = key not in self._stored or self._stored[key].text != waiting.document.text
            was_corrected = self._context.before[file.origin].is_correction
            if is_changed and was_corrected and not file.state.is_correction:
                detail = f"an upload had corrected it, and it is now as in {file.origin.file}"
                self._notes.add(file.origin, "replaced", key, detail)
        owners = sources.origins_of(*self._where, list(self._stored))
        for key, old in self._stored.items():
            file, new, owner = self._files[key], self._waiting[key].document, owners.get(key)
            if old.text == new.text:
                continue
            if file.outcome.file != file.origin.file or file.origin.source != self._load.source:
                detail = (
                    f"it was recognised as {file.origin.file} of the source {file.origin.source}"
                )
            elif owner is None or not owner.is_file(file.origin):
                detail = f"it came from {owner.file if owner else 'the documents route'} before"
            elif self._source(file.origin.source).folder:
                continue
            elif not Overlap.of(fingerprint(new.text), fingerprint(old.text)).may_be_version:
                detail = "an earlier file of this name had a very different text"
            else:
                continue
            self._notes.add(file.origin, "replaced", key, detail)


class FolderRules:
    """The rule that a new file inherits from its folder when nothing else gives it one."""

    def __init__(self, writer: Writer, load: Load, known: Mapping[str, Source]) -> None:
        self._where, self._load, self._sources = writer.where, load, known

    def rules_for(
        self, new_documents: Mapping[str, Statement], relatives: Mapping[str, Relative]
    ) -> Iterator[tuple[str, Access]]:
        """`relatives` maps some new documents to the restricted document that each copies."""
        by_folder = defaultdict(list)
        for key, statement in new_documents.items():
            by_folder[statement.source, PurePosixPath(statement.file).parent].append(key)
        for (source, folder), keys in by_folder.items():
            copied = self._moved_rules([relatives[k] for k in keys if k in relatives], len(keys))
            if rule := self._rule_of(source, folder, copied):
                yield from ((key, rule) for key in keys)

    def _moved_rules(self, relatives: Sequence[Relative], arriving: int) -> list[Access]:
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
        held = {
            each.file for each in sources.documents_of(*self._where, self._load.source).values()
        }
        return {PurePosixPath(file).parent for file in held - self._load.gone}

    def _rule_of(self, source: str, folder: PurePosixPath, copied: list[Access]) -> Access | None:
        lacks_folder = source not in self._sources or self._sources[source].folder is None
        path = PurePosixPath(source).name / folder if lacks_folder else folder
        named = [
            rule
            for other in self._sources.values()
            for settings in other.settings.values()
            for rule in settings.rules_for(f"{path}/file")
            if rule.is_restricted
        ]
        if named or not restrictions.any_in(*self._where):
            return narrowest(*named)
        # No source names a rule, so use those of the other documents in the folder or above it.
        for above in (folder, *folder.parents):
            rules, prefix = list(copied), f"{above}/" if above.name else ""
            for rule, statement in sources.rules_below(*self._where, source, prefix):
                if not rule.is_restricted or (statement and statement.rule.is_restricted):
                    return None
                rules.append(rule)
            if rules:
                is_deliberate = above.name or ((copied or len(rules) > 1) and not lacks_folder)
                return narrowest(*rules) if is_deliberate else None
        return None
