"""Passages: the pieces of a document that are indexed and returned."""

from dataclasses import dataclass
from typing import Any

from twinrank.domain.shapes import Reply, omitted_if_none

PAGE_BREAK = "\f"
"""Ends each page of a document that has pages."""


@dataclass(frozen=True)
class Passage:
    id: str
    """16 hex digits, the same while the document's id and the passage's text are."""
    start: int
    end: int
    section: tuple[str, ...]
    context: str
    """The title, section path and table header that the passage is indexed and reranked with."""


class IndexedPassage(Reply):
    """A passage with all that a reply shows of its document. Access rules are not part of it."""

    passage_id: str
    document_id: str
    title: str
    section: tuple[str, ...]
    text: str
    """Exactly `document.text[span[0]:span[1]]`, counted in code points."""
    span: tuple[int, int]
    page: int | None = omitted_if_none()
    """The page that it starts on, if its document has pages."""
    url: str | None
    metadata: dict[str, Any]

    def described(self) -> dict[str, Any]:
        """Its metadata and its source in one mapping, which is all that other frameworks take."""
        source = self.model_dump(
            include={"document_id", "passage_id", "title", "url", "page"}, exclude_none=True
        )
        return self.metadata | source


class StoredPassage(IndexedPassage):
    context: str
    language: str


class Boundary(Reply):
    passage_id: str
    span: tuple[int, int]
    section: tuple[str, ...]


class Boundaries(Reply):
    passages: list[Boundary]
