"""Commits a load of files. No load widens who can see a text, unless it is told to.

Everything happens in the transaction that stores the documents, so a cancelled load does nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from twinrank.domain.access import NOBODY, Access, narrowest
from twinrank.domain.documents import Document
from twinrank.domain.files import FileOutcome
from twinrank.domain.sources import Source
from twinrank.domain.statements import Statement
from twinrank.ingest.folder_rules import FolderRules
from twinrank.ingest.manifest import Load, LoadedFile, Notes
from twinrank.ingest.moves import NewText, remove_moved
from twinrank.ingest.relatives import (
    Arrival,
    Relative,
    Relatives,
    inherited_rule,
    remember,
)
from twinrank.ingest.translations import following_translations
from twinrank.ingest.withholding import Withholding
from twinrank.ingest.writes import Writer
from twinrank.store import documents, restrictions, sources, statements
from twinrank.store.pending import Pending
from twinrank.store.sources import FileState, Origin
from twinrank.text.fingerprints import Overlap, fingerprint


class LoadCommit:
    """Call `documents`, store them, and then call `finish`."""

    def __init__(
        self, writer: Writer, load: Load, batch: Sequence[Pending], stored: Mapping[str, Document]
    ) -> None:
        self._writer, self._where, self._load = writer, writer.where, load
        self._sources = sources.every(*self._where)
        self._notes = Notes()
        self._withholding = Withholding(*self._where, {f.origin: f.state for f in load.files})
        originals = {each.document.id: each.document.translation_of for each in batch}
        for file in load.files:
            self._withhold(file, originals)
        self._files = {key: file for file in load.files for key in file.outcome.documents}
        self._waiting = {w.document.id: w for w in batch if w.document.id in self._files}
        self._stored = {key: each for key, each in stored.items() if key in self._files}
        self._before = {file.origin: self._state_before(file.origin) for file in load.files}
        self._earlier = statements.find(*self._where, self._waiting)
        self._statements = {key: self._statement(key) for key in self._waiting}
        self._written: dict[str, Document] = {}

    def documents(self) -> tuple[list[Document], int]:
        """The documents as they are to be stored, and how many of them inherit a rule."""
        self._note_replacements()
        deleted = restrictions.find(*self._where, self._waiting.keys() - self._stored.keys())
        for key in self._waiting:
            before = deleted.get(key)
            self._reload(key, before.rule if before and not before.is_lifted else None)
        sources.claim(*self._where, {key: self._files[key].origin for key in self._waiting})
        statements.save(*self._where, self._statements)
        # Remembered first, so that a copy finds an original that came in the same batch.
        remember(*self._where, [each for each in self._written.values() if each.is_restricted])
        if not self._load.reset_access:
            self._inherit()
        self._written = {k: self._waiting[k].amended(each) for k, each in self._written.items()}
        for key, old in self._stored.items():
            if old.is_restricted and not self._written[key].is_restricted:
                self._notes.add(self._files[key].origin, "opened", key, "it has no rule any more")
        return list(self._written.values()), self._notes.count("inherited")

    def finish(self) -> list[FileOutcome]:
        self._restrict_translations()
        remove_moved(self._writer, self._load, self._new_texts(), self._notes)
        for file in self._load.files:
            origin, before = file.origin, self._before[file.origin]
            if file.withheld:
                self._remove_dependants(file)
            state = self._keep_old_version(file) if file.outcome.error else self._replace(file)
            state.options = before.options.updated(file.state.options)
            if origin.source not in self._sources:
                self._sources[origin.source] = Source(name=origin.source)
                sources.put(*self._where, self._sources[origin.source])
            sources.save(*self._where, origin.source, {origin.file: state})
        return list(map(self._notes.outcome_of, self._load.files))

    # What the load states

    def _withhold(self, file: LoadedFile, originals: Mapping[str, str | None]) -> None:
        """A file that lacks a document is read at each load, so it returns once it may."""
        origin, kept = file.origin, []
        for key in file.outcome.documents:
            if reason := self._withholding.reason(origin.source, origin.file, originals.get(key)):
                self._notes.add(origin, "withheld", key, reason)
            else:
                kept.append(key)
        file.outcome = file.outcome.model_copy(update={"documents": kept})

    def _state_before(self, origin: Origin) -> FileState:
        states = sources.states(*self._where, origin.source, [origin.file])
        return states.get(origin.file, FileState())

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
            upload_rule=file.state.options.access or self._before[origin].options.access,
            source_rule=self._source(origin.source).options_for(origin.file).access,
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

    # Rules

    def _reload(self, key: str, rule_when_deleted: Access | None) -> None:
        """Join a document's new statement with what its id held before."""
        statement, earlier = self._statements[key], self._earlier.get(key)
        stored = self._stored.get(key)
        current = stored.access if stored else rule_when_deleted
        unhidden = self._before[self._files[key].origin].hidden_rules.get(key)
        if current and unhidden and current.allow == []:
            current = current.model_copy(update={"allow": unhidden.allow})
        fields = statement.fields_over(stored, earlier) if stored else {}
        self._written[key] = self._waiting[key].document.model_copy(
            update=fields | {"access": statement.rule}
        )
        if current is None or self._load.reset_access:
            return
        rule = statement.next_rule(current, earlier)
        is_news = earlier is None or earlier.rule != statement.rule
        if stored is None or (is_news and statement.stated_rule is not None):
            self._take(key, rule, "it keeps the rule that it had before this load")
        else:
            self._written[key] = self._written[key].model_copy(update={"access": rule})

    def _take(self, key: str, rule: Access | None, reason: str) -> None:
        document = self._written[key]
        if rule is not None and rule != document.access:
            self._written[key] = document.model_copy(update={"access": rule})
            self._notes.add_rule(self._files[key].origin, key, rule, reason)

    def _inherit(self) -> None:
        arrivals = list(map(self._arrival, self._written))
        brought: dict[str, Relative] = {}
        if restrictions.any_in(*self._where):
            relatives = Relatives(*self._where, arrivals, self._written, self._displaced)
            beside = {file.origin: set(file.outcome.documents) for file in self._load.files}
            for arrival in arrivals:
                key = arrival.document.id
                if found := relatives.of(arrival, beside[self._files[key].origin]):
                    own = arrival.document.access
                    rule = inherited_rule(arrival.statement, found)
                    is_its_own = key in self._stored or own != self._statements[key].rule
                    reason = (
                        f"it is {found[0].relation} {found[0].document_id}, which is restricted"
                    )
                    self._take(key, narrowest(rule, own if is_its_own else None), reason)
                    brought[key] = found[0]
        newcomers = {
            key: statement
            for key, statement in self._statements.items()
            if key not in self._stored and statement.stated_rule is None
        }
        folders = FolderRules(self._writer, self._load, self._sources)
        for key, rule in folders.rules_for(newcomers, brought):
            if self._written[key].access == self._statements[key].rule:
                self._take(key, rule, "its folder is restricted")

    def _arrival(self, key: str) -> Arrival:
        statement = self._statements[key]
        # One that was stored without a statement was never compared with its relatives.
        is_compared = key in self._earlier or statement.kind != "authored"
        stored = self._stored.get(key) if is_compared else None
        is_loose = self._source(statement.source).folder is None and "/" not in statement.file
        return Arrival(self._written[key], stored, statement, is_loose and key not in self._stored)

    @cached_property
    def _displaced(self) -> dict[str, bool]:
        """The documents of files that have changed, and whether each has lost its file."""
        load = self._load
        held = sources.holdings(*self._where, load.source, load.superseded | load.gone)
        displaced = {key: each.file in load.gone for key, each in held.items()}
        for file in load.files:
            if not file.outcome.error:
                displaced |= dict.fromkeys(self._held_by(file.origin), True)
        for key, document in self._written.items():
            if key in self._stored and self._stored[key].text != document.text:
                displaced[key] = False
            else:
                displaced.pop(key, None)
        return displaced

    def _restrict_translations(self) -> None:
        """A translation may have been loaded before its original was, or was restricted."""
        originals = {k: d for k, d in self._written.items() if self._files[k].kind == "authored"}
        changes = list(following_translations(self._writer, originals, self._stored))
        for stored, rule in changes:
            original = stored.document.translation_of or ""
            reason = f"it is a translation of {original}, which is restricted"
            self._notes.add_rule(self._files[original].origin, stored.document.id, rule, reason)
        self._writer.set_rules(changes)

    # What the load takes away

    def _held_by(self, origin: Origin) -> list[str]:
        return list(sources.holdings(*self._where, origin.source, [origin.file]))

    def _replace(self, file: LoadedFile) -> FileState:
        """Remove what the file gave before, and gives no longer."""
        given = set(file.outcome.documents)
        ids = [] if file.is_partial else self._held_by(file.origin)
        if file.kind == "help_desk":
            owners = sources.origins_of(*self._where, list(file.withheld))
            foreign = {
                k for k, o in owners.items() if o.mirrored and o.source != file.origin.source
            }
            ids += file.withheld.keys() - foreign - set(ids)
        for key in self._writer.delete([key for key in ids if key not in given]):
            self._notes.add(
                file.origin,
                "removed",
                key,
                "it is no longer for readers"
                if key in file.withheld
                else "the file no longer has it",
            )
        options = self._source(file.origin.source).options_for(file.origin.file)
        return file.state.model_copy(update={} if options == file.read_with else {"digest": None})

    def _keep_old_version(self, file: LoadedFile) -> FileState:
        state = self._before[file.origin].model_copy(update={"digest": None}, deep=True)
        old = documents.load(*self._where, self._held_by(file.origin))
        changes = []
        for key, stored in old.items():
            current = stored.document.access or Access()
            rule = current.narrowed_by(file.state.options.access)
            if file.outcome.code == "unclear_access":
                if current.allow != []:
                    state.hidden_rules[key] = rule
                rule = rule.narrowed_by(NOBODY)
                reason = "its old version is hidden from everyone until the file is mended"
                self._notes.add(file.origin, "hidden", key, reason)
            changes.append((stored, rule))
        self._writer.set_rules(changes)
        return state

    def _remove_dependants(self, file: LoadedFile) -> None:
        """The stored documents that are withheld along with this file."""
        source = file.origin.source
        translations = statements.find(*self._where, file.withheld, "translation_of")
        places = {
            k: (s.file, s.translation_of) for k, s in translations.items() if s.source == source
        }
        if file.state.withholds_folder:
            places |= {k: (h.file, None) for k, h in sources.holdings(*self._where, source).items()}
        reasons = {key: self._withholding.reason(source, *place) for key, place in places.items()}
        for key in self._writer.delete([key for key, reason in reasons.items() if reason]):
            self._notes.add(file.origin, "removed", key, str(reasons[key]))

    def _new_texts(self) -> Iterator[NewText]:
        for key, document in self._written.items():
            if key not in self._stored or self._stored[key].text != document.text:
                rule = document.access or Access()
                yield NewText(self._files[key].origin, key, fingerprint(document.text), rule)
        for file in self._load.files:
            for key, each in file.withheld.items():
                yield NewText(file.origin, key, each, NOBODY)

    # What the caller is told

    def _note_replacements(self) -> None:
        for key, file in self._files.items():
            if self._before[file.origin].is_correction and not file.state.is_correction:
                detail = f"an upload had corrected it, and it is now as in {file.origin.file}"
                if (
                    key not in self._stored
                    or self._stored[key].text != self._waiting[key].document.text
                ):
                    self._notes.add(file.origin, "replaced", key, detail)
        owners = sources.origins_of(*self._where, list(self._stored))
        for key, old in self._stored.items():
            file, new, owner = self._files[key], self._waiting[key].document, owners.get(key)
            if old.text == new.text:
                continue
            if file.outcome.file != file.origin.file or file.origin.source != self._load.source:
                detail = f"it is taken to be {file.origin.file} of the source {file.origin.source}"
            elif owner is None or not owner.is_file(file.origin):
                detail = f"it came from {owner.file if owner else 'the documents route'} before"
            elif self._source(file.origin.source).folder:
                continue
            elif not Overlap.of(fingerprint(new.text), fingerprint(old.text)).may_be_version:
                detail = "an earlier file of this name had quite another text"
            else:
                continue
            self._notes.add(file.origin, "replaced", key, detail)
