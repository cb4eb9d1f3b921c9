"""Files: how they are read, and what became of them."""

import hashlib
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from twinrank.domain.access import Access
from twinrank.domain.documents import UpsertResult
from twinrank.domain.metadata import Metadata
from twinrank.domain.shapes import Label, Reply, Strict, text_within

SUFFIXES = (
    *(".md", ".markdown", ".txt", ".html", ".htm", ".pdf", ".docx"),
    *(".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson"),
)
UPLOADS = "uploads"
DRAFTS_FOLDERS = ("_drafts", "_draft")

# Raise it when the readers change what they make of a file: every file is then read again.
_READERS_VERSION = b"2"

PathText = Annotated[str, StringConstraints(min_length=1), text_within(1024)]
SourceName = Annotated[PathText, AfterValidator(lambda name: name.rstrip("/") or name)]
ReadingKind = Literal["authored", "export", "help_desk"]
"""Who wrote a file's access rules: its author, `twinrank export`, or a help desk's API."""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(_READERS_VERSION + data).hexdigest()


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_within(name: str, path: str | None) -> bool:
    """Whether a file is at `path`, or below it."""
    return path in (None, ".") or f"{name}/".startswith(f"{path}".rstrip("/") + "/")


class ReadOptions(Strict):
    metadata: Metadata = Field(default_factory=dict)
    """For every document; a file's own values win."""
    access: Access | None = None
    """For every document; a file's own rule can only narrow it."""
    columns: dict[Literal["id", "title", "text", "url"], Label] = Field(default_factory=dict)
    """Which column holds a field, where its name is not a usual one."""
    date_order: Literal["dmy", "mdy"] | None = None

    def updated(self, given: Self) -> Self:
        """What is given replaces what was there. Objects are merged, and `null` removes a key."""
        fields = dict(self) | {name: value for name, value in given if value not in (None, {})}
        merged = self.metadata | given.metadata
        fields["metadata"] = {key: value for key, value in merged.items() if value is not None}
        return self.checked(**fields)


NoteKind = Literal["replaced", "removed", "withheld", "inherited", "hidden", "opened"]


class Note(Reply):
    """Something that a load did to a document, and that its caller may not expect."""

    kind: NoteKind
    document: str
    detail: str


class FileOutcome(Reply):
    file: str
    documents: list[str]
    notes: list[Note] = Field(default_factory=list)
    omitted: list[str] = Field(default_factory=list)
    """The kinds of text that were left out of its documents, such as `comments`."""
    error: str | None = None
    code: str | None = None


class UploadResult(UpsertResult):
    files: list[FileOutcome]


class SourceFile(Reply):
    digest: str | None
    """`null` if it must be read again."""
    documents: int
    restricted: int
    withheld: int = 0
    options: ReadOptions = Field(default_factory=ReadOptions)
    """Those that it was sent with. They hold until others are sent."""


class SourceListing(Reply):
    files: dict[str, SourceFile]


class PruneRequest(Strict):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"source": "handbook", "files": [], "dry_run": True}]}
    )

    source: SourceName
    files: list[PathText]
    """Every file that the source has now."""
    within: PathText | None = None
    """A folder or file of the source. Nothing outside it is deleted, or needs to be listed."""
    confirm: bool = False
    """Needed to delete over a fifth of the source."""
    dry_run: bool = False


class PruneResult(Reply):
    documents: list[str]
    """Those that none of the files holds any more."""
    deleted: bool
    held_back: str | None = None
    """Why they were not deleted."""
    confirmable: bool = False


class DetectedLanguage(Reply):
    language: str
