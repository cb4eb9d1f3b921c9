"""What a load's job knows of its files, and what it tells the caller about them."""

from collections import defaultdict

from pydantic import BaseModel

from twinrank.domain.access import Access
from twinrank.domain.files import FileOutcome, Note, NoteKind, ReadingKind, ReadOptions
from twinrank.store.sources import FileState, Origin
from twinrank.text.fingerprints import Fingerprint


class LoadedFile(BaseModel):
    origin: Origin
    outcome: FileOutcome
    state: FileState = FileState()
    """As it was read, with only the options that came with this upload."""
    read_with: ReadOptions = ReadOptions()
    """The source's options for it at that time."""
    kind: ReadingKind = "authored"
    file_rules: dict[str, Access | None] = {}
    """For the documents whose waiting version has more than the rule written in the file."""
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


class Notes:
    def __init__(self) -> None:
        self._by_file: dict[Origin, list[Note]] = defaultdict(list)

    def add(self, origin: Origin, kind: NoteKind, document_id: str, detail: str) -> None:
        self._by_file[origin].append(Note(kind=kind, document=document_id, detail=detail))

    def add_rule(self, origin: Origin, document_id: str, rule: Access, reason: str) -> None:
        if rule.allow == []:
            detail = f"{reason}, and that leaves nobody who may see it"
            self.add(origin, "hidden", document_id, detail)
        else:
            self.add(origin, "inherited", document_id, reason)

    def count(self, kind: NoteKind) -> int:
        """Of the documents that have a note of this kind."""
        notes = (note for notes in self._by_file.values() for note in notes)
        return len({note.document for note in notes if note.kind == kind})

    def outcome_of(self, file: LoadedFile) -> FileOutcome:
        notes = file.outcome.notes + self._by_file[file.origin]
        return file.outcome.model_copy(update={"notes": notes})
