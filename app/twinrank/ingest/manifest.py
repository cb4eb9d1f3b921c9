"""The description of a load that its job stores, and the state that its transactions share."""

from collections import defaultdict
from collections.abc import Container
from pathlib import PurePosixPath

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.domain.access import Access
from twinrank.domain.files import FileOutcome, Note, NoteKind, ReadingKind, ReadOptions
from twinrank.ingest.writes import Writer
from twinrank.store import sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.sources import FileState, Origin
from twinrank.text.fingerprints import Fingerprint

_PAGES = (".md", ".markdown", ".txt", ".html", ".htm")


class LoadedFile(BaseModel):
    origin: Origin
    outcome: FileOutcome
    state: FileState = FileState()
    """The file's state as it was read, with only the options of this upload."""
    read_with: ReadOptions = ReadOptions()
    """The source's options for it at that time."""
    kind: ReadingKind = "authored"
    file_rules: dict[str, Access | None] = {}
    """The file's own rule, for each document whose pending version has a narrower one."""
    withheld: dict[str, Fingerprint] = {}

    @property
    def is_partial(self) -> bool:
        """Documents move between the pages of an export, so one page cannot say what has gone."""
        return bool(self.state.export) or ".jsonl/" in self.origin.file.replace(".ndjson", ".jsonl")


class Load(BaseModel):
    id: str = ""
    source: str
    files: list[LoadedFile]
    superseded: frozenset[str] = frozenset()
    gone: frozenset[str] = frozenset()
    reset_access: bool = False
    adds_text: bool = True
    restricted: frozenset[str] = frozenset()
    """The documents that state a rule."""

    def in_order(self, waiting: Container[str]) -> list[str]:
        """The ids in file order, but restricted ones first, since others may inherit from them."""
        ordered = (key for file in self.files for key in file.outcome.documents if key in waiting)
        return sorted(ordered, key=lambda key: key not in self.restricted)


class Notes:
    def __init__(self) -> None:
        self.by_file: dict[Origin, list[Note]] = defaultdict(list)

    def add(self, origin: Origin, kind: NoteKind, document_id: str, detail: str) -> None:
        self.by_file[origin].append(Note(kind=kind, document=document_id, detail=detail))

    def add_rule(self, origin: Origin, document_id: str, rule: Access, reason: str) -> None:
        if rule.allow == []:
            detail = f"{reason}, and that leaves nobody who may see it"
            self.add(origin, "hidden", document_id, detail)
        else:
            self.add(origin, "inherited", document_id, reason)

    def count(self, kind: NoteKind) -> int:
        """The number of documents that have a note of this kind."""
        notes = (note for notes in self.by_file.values() for note in notes)
        return len({note.document for note in notes if note.kind == kind})


class LoadContext:
    """What the parts of one load share."""

    def __init__(self, connection: sa.Connection, collection: CollectionRecord, load: Load) -> None:
        self.load, self.notes = load, Notes()
        self.files = {key: file for file in load.files for key in file.outcome.documents}
        self.ids = {file.origin: set(file.outcome.documents) for file in load.files}
        self.withheld: set[str] = set()
        self.dropped: list[tuple[str, LoadedFile]] | None = None
        """The documents that are still to be removed, once that is known."""
        self.before = {file: sources.state_of(connection, collection, file) for file in self.ids}
        self._left_behind: dict[str, bool] | None = None

    def left_behind(self, writer: Writer) -> dict[str, bool]:
        """The stored documents of changed or deleted files that this load does not contain.

        The value is true if the document is certain to have lost its file.
        """
        if self._left_behind is None:
            load = self.load
            held = sources.documents_of(*writer.where, load.source, load.superseded | load.gone)
            left = {key: each.file in load.gone for key, each in held.items()}
            for origin in (file.origin for file in load.files if not file.outcome.error):
                left |= dict.fromkeys(sources.ids_in(*writer.where, origin), True)
            self._left_behind = {key: gone for key, gone in left.items() if key not in self.files}
        return self._left_behind

    def outcome_of(self, file: LoadedFile) -> FileOutcome:
        kept = [key for key in file.outcome.documents if key not in self.withheld]
        notes = file.outcome.notes + self.notes.by_file[file.origin]
        return file.outcome.model_copy(update={"documents": kept, "notes": notes})


class Withholding:
    """Finds what is withheld because of another file: a hidden section, or a draft original."""

    def __init__(self, connection: sa.Connection, collection: CollectionRecord, load: Load) -> None:
        """The states of the load's files replace the stored ones."""
        self._where = connection, collection
        self._arriving = {(f.origin.source, f.origin.file): f.state for f in load.files}
        sections = {
            (source, name): state
            for source in {source for source, _ in self._arriving}
            for name, state in sources.section_states(*self._where, source).items()
        }
        self._folders = {
            (source, PurePosixPath(name).parent): state.withholds_folder
            for (source, name), state in (sections | self._arriving).items()
            if state.withholds_folder
        }

    def reason(self, source: str, file: str, original: str | None) -> str | None:
        """`original` is what the document is a translation of."""
        for folder in PurePosixPath(file).parents if self._folders else ():
            if reason := self._folders.get((source, folder)):
                return reason
        is_page = PurePosixPath(file).suffix in _PAGES
        if original and is_page and self._is_withheld(source, original):
            return f"it is a translation of {original}, which is not for readers"
        return None

    def _is_withheld(self, source: str, document_id: str) -> bool:
        names = [document_id + suffix for suffix in _PAGES]
        stored = sources.states(*self._where, source, names)
        states = [
            s for name in names if (s := self._arriving.get((source, name), stored.get(name)))
        ]
        return bool(states) and all(each.withheld and not each.documents for each in states)
