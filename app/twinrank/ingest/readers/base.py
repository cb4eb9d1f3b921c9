"""The input and output types of the readers."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import ReadingKind, ReadOptions
from twinrank.text.sizes import check_extracted_size


@dataclass(frozen=True)
class File:
    name: str
    """Its path below the folder being loaded."""
    data: bytes
    options: ReadOptions

    @property
    def stem(self) -> str:
        return self.name.removesuffix(PurePosixPath(self.name).suffix)

    def defaults(self, title: str | None, text: str) -> dict[str, str]:
        """The fields of a file that is one document."""
        return {
            "id": self.stem,
            "title": (title or PurePosixPath(self.stem).name)[:250],
            "text": text,
        }


@dataclass(frozen=True)
class Withheld:
    """A document that its file marks as not meant for readers."""

    document: Document
    reason: str
    """Such as `it is a draft (draft: true)`."""


@dataclass
class Reading:
    documents: list[Document]
    withheld: list[Withheld] = field(default_factory=list)
    omitted: set[str] = field(default_factory=set)
    """The kinds of text left out of the documents, such as `comments` or `hidden columns`."""
    kind: ReadingKind = "authored"
    export: dict[str, int] | None = None
    """For a page of an export: its `articles`, the export's `total`, and whether `more` follow."""
    withholds_folder: str | None = None
    """Why no file in this file's folder, or below it, is meant for readers."""
    size: int = 0
    """The bytes of the documents that were counted."""

    def count(self, document: Document) -> None:
        """Check the size limits before adding a document. A small file can expand greatly."""
        self.size += len(document.model_dump_json(exclude_defaults=True).encode())
        check_extracted_size(len(self.documents) + len(self.withheld) + 1, self.size)


def unreadable(code: str, cause: str) -> InvalidRequest:
    return InvalidRequest(cause, code=code)


def unclear_access(cause: str) -> InvalidRequest:
    return unreadable("unclear_access", f"its access cannot be understood: {cause}")
