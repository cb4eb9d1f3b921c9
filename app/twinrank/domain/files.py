"""Files, and the sources that they are mirrored from."""

import hashlib
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from twinrank.domain.access import Access
from twinrank.domain.documents import UpsertResult
from twinrank.domain.metadata import Metadata
from twinrank.domain.shapes import Label, Reply, Strict, text_within

SUFFIXES = (
    *(".md", ".markdown", ".txt", ".html", ".htm", ".pdf", ".docx"),
    *(".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson"),
)
UPLOADS = "uploads"

PathText = Annotated[str, StringConstraints(min_length=1), text_within(1024)]


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


class ReadOptions(Strict):
    metadata: Metadata = Field(default_factory=dict)
    """For every document; a file's own values win."""
    access: Access | None = None
    """For every document; a file's own rule can only narrow it."""
    columns: dict[Literal["id", "title", "text", "url"], Label] = Field(default_factory=dict)
    """Which column holds a field, where its name is not a usual one."""
    date_order: Literal["dmy", "mdy"] | None = None

    def digest(self, data: bytes) -> str:
        """What changes when either a file or the way that it is read does."""
        return hashlib.sha256(self.model_dump_json().encode() + data).hexdigest()


class FileOutcome(Reply):
    file: str
    documents: list[str]
    error: str | None = None
    code: str | None = None


class UploadResult(UpsertResult):
    files: list[FileOutcome]


class SourceFile(Reply):
    digest: str | None
    """`null` if it must be read again."""
    documents: int
    restricted: int


class SourceListing(Reply):
    files: dict[str, SourceFile]


class PruneRequest(Strict):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"source": "handbook", "files": [], "dry_run": True}]}
    )

    source: PathText
    files: list[PathText]
    """Every file that the source has now."""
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
