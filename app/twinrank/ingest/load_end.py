"""Removes the documents that a load has dropped or moved, and saves the states of its files."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from twinrank.domain.access import NOBODY, Access
from twinrank.domain.files import FileOutcome
from twinrank.domain.sources import Source
from twinrank.ingest.manifest import Load, LoadContext, LoadedFile, Notes, Withholding
from twinrank.ingest.relatives import FingerprintIndex
from twinrank.ingest.writes import Writer
from twinrank.store import documents, sources, statements
from twinrank.store.sources import FileState, Origin
from twinrank.text.fingerprints import Fingerprint, Overlap, base_name, fingerprint


class LoadEnd:
    def __init__(self, writer: Writer, context: LoadContext) -> None:
        self._writer, self._where, self._context = writer, writer.where, context
        self._load, self._notes = context.load, context.notes
        self._sources = sources.every(*self._where)

    def remove_dropped(self, most: int) -> bool:
        """Remove up to `most` documents that their files no longer hold. True if more remain."""
        if self._context.dropped is None:
            readable = (file for file in self._load.files if not file.outcome.error)
            self._context.dropped = [(key, f) for f in readable for key in self._dropped(f)]
        file_of = dict(self._context.dropped[:most])
        del self._context.dropped[:most]
        for key in self._writer.delete(list(file_of)):
            is_withheld = key in file_of[key].withheld or key in self._context.withheld
            reason = "it is no longer for readers" if is_withheld else "the file no longer has it"
            self._notes.add(file_of[key].origin, "removed", key, reason)
        return bool(self._context.dropped)

    def finish(self) -> list[FileOutcome]:
        withheld = [
            NewText(file.origin, key, each, NOBODY)
            for file in self._load.files
            for key, each in file.withheld.items()
        ]
        if withheld:
            remove_moved(self._writer, self._load, withheld, self._notes)
        withholding = Withholding(*self._where, self._load)
        for file in self._load.files:
            origin = file.origin
            if origin.source not in self._sources:
                self._sources[origin.source] = Source(name=origin.source)
                sources.put(*self._where, self._sources[origin.source])
            if file.withheld:
                self._remove_dependants(file, withholding)
            state = self._keep_old_version(file) if file.outcome.error else self._state(file)
            state.options = self._context.before[origin].options.updated(file.state.options)
            sources.save(*self._where, origin.source, {origin.file: state})
        return list(map(self._context.outcome_of, self._load.files))

    def _dropped(self, file: LoadedFile) -> list[str]:
        ids = set() if file.is_partial else set(sources.ids_in(*self._where, file.origin))
        if file.kind == "help_desk":
            owners = sources.origins_of(*self._where, list(file.withheld))
            source = file.origin.source
            foreign = {key for key, o in owners.items() if o.mirrored and o.source != source}
            ids |= documents.existing(*self._where, list(file.withheld.keys() - foreign)).keys()
        return sorted(ids - (self._context.ids[file.origin] - self._context.withheld))

    def _state(self, file: LoadedFile) -> FileState:
        options = self._sources[file.origin.source].options_for(file.origin.file)
        return file.state.model_copy(update={} if options == file.read_with else {"digest": None})

    def _keep_old_version(self, file: LoadedFile) -> FileState:
        state = self._context.before[file.origin].model_copy(update={"digest": None}, deep=True)
        old = documents.load(*self._where, sources.ids_in(*self._where, file.origin))
        changes = []
        for key, stored in old.items():
            current = stored.document.access or Access()
            rule = current.narrowed_by(file.state.options.access)
            if file.outcome.code == "unclear_access":
                if current.allow != []:
                    state.hidden_rules[key] = rule
                rule = rule.narrowed_by(NOBODY)
                reason = "its old version is hidden from everyone until the file is fixed"
                self._notes.add(file.origin, "hidden", key, reason)
            changes.append((stored, rule))
        self._writer.set_rules(changes)
        return state

    def _remove_dependants(self, file: LoadedFile, withholding: Withholding) -> None:
        """Remove the stored documents that are withheld along with this file."""
        source = file.origin.source
        translations = statements.find(*self._where, file.withheld, "translation_of")
        places = {
            k: (s.file, s.translation_of) for k, s in translations.items() if s.source == source
        }
        if file.state.withholds_folder:
            places |= {
                k: (h.file, None) for k, h in sources.documents_of(*self._where, source).items()
            }
        reasons = {key: withholding.reason(source, *place) for key, place in places.items()}
        for key in self._writer.delete([key for key, reason in reasons.items() if reason]):
            self._notes.add(file.origin, "removed", key, str(reasons[key]))


class NewText(NamedTuple):
    origin: Origin
    document_id: str
    fingerprint: Fingerprint
    rule: Access


def remove_moved(writer: Writer, load: Load, texts: Iterable[NewText], notes: Notes) -> None:
    """A file that has moved leaves no copy at its old place, whether or not this is a sync."""
    if not (held := sources.documents_of(*writer.where, load.source, load.gone)):
        return
    left = documents.load(*writer.where, list(held))
    old = {key: fingerprint(each.document.text) for key, each in left.items()}
    index, by_name = FingerprintIndex(old.items()), defaultdict(set)
    for key in old:
        by_name[base_name(key)].add(key)
    moved: dict[str, tuple[Origin, str]] = {}
    narrowed: dict[str, tuple[Origin, str, Access]] = {}
    for origin, key, new, rule in texts:
        same_named = by_name[base_name(key)]
        for other in index.near(new) | same_named:
            overlap = Overlap.of(new, old[other])
            if overlap.is_copy or (other in same_named and overlap.may_be_version):
                moved[other] = origin, key
            elif rule.is_restricted and (other in same_named or overlap.may_be_version):
                narrowed[other] = origin, key, rule
    for other, statement in statements.find(*writer.where, moved).items():
        if patch := statement.patch_in(left[other].document):
            writer.amend(moved[other][1], patch)
    for other in writer.delete(list(moved)):
        origin, key = moved[other]
        notes.add(origin, "removed", other, f"its file has moved, and is now {key}")
    changes = []
    for other, (origin, key, rule) in narrowed.items():
        if other not in moved and not left[other].document.is_restricted:
            changes.append((left[other], rule))
            notes.add_rule(origin, other, rule, f"its file may have become {key}")
    writer.set_rules(changes)
    emptied = {each.file for each in held.values()}
    emptied -= {each.file for key, each in held.items() if key not in moved}
    sources.forget(*writer.where, load.source, emptied)
