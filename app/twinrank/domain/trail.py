"""The audit trail: who changed what, and when."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from twinrank.domain.shapes import Label, Name, Reply, Strict

TrailKind = Literal["key", "access", "collection", "source", "profile", "search"]


class TrailEntry(Reply):
    id: int
    at: datetime
    actor: str
    """A key's name and id, a token's subject, or a profile change's author."""
    kind: TrailKind
    action: str
    collection: str | None
    subject: str
    """The id or name of the key, document, collection, source, profile or search."""
    detail: dict[str, Any]


class TrailQuery(Strict):
    collection: Name | None = None
    kind: TrailKind | None = None
    subject: Label | None = None
    since: AwareDatetime | None = None
    cursor: int | None = Field(default=None, ge=0, lt=2**63)
    limit: int = Field(default=100, ge=1, le=1000)


class TrailPage(Reply):
    entries: list[TrailEntry]
    """Newest first."""
    next_cursor: int | None
