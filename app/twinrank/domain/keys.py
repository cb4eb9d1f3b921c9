"""API keys and their roles."""

from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from twinrank.domain import limits
from twinrank.domain.access import Principal
from twinrank.domain.filters import Filter
from twinrank.domain.shapes import Label, Name, Reply, Strict

Role = Literal["search", "write", "reviewer", "admin"]

ALL_COLLECTIONS: Literal["*"] = "*"


class Grant(Strict):
    """What a caller may do, where, and as whom."""

    name: Label
    role: Role
    collections: list[Name | Literal["*"]] = Field(min_length=1, max_length=1000)
    """The collections it reaches; `["*"]` is all."""
    principals: list[Principal] | None = Field(None, max_length=limits.SEARCH_PRINCIPALS)
    """It always searches as these."""
    delegate: list[Principal] | None = Field(None, max_length=64)
    """It may send principals that match these patterns, where `*` stands for any text."""
    filter: Filter | None = None
    """It reaches only the documents that match this, whatever a request says."""

    @model_validator(mode="after")
    def _one_identity(self) -> Self:
        if self.principals is not None and self.delegate is not None:
            raise ValueError("give principals or delegate, not both")
        if self.role in ("reviewer", "admin") and (self.principals or self.delegate or self.filter):
            raise ValueError(f"the {self.role} role sees everything; use search or write")
        return self


class KeyRequest(Grant):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"name": "bot", "role": "search", "collections": ["demo"], "delegate": ["user:*"]}
            ]
        }
    )

    expires_at: AwareDatetime | None = None
    rate_limit: str | None = Field(None, pattern=r"^[1-9]\d{0,5}/(second|minute|hour|day)$")
    """Requests in a moving window, such as `600/minute`."""


class Key(KeyRequest):
    model_config = ConfigDict(extra="ignore", json_schema_extra=None)

    id: str
    created_at: datetime


class NewKey(Key):
    key: str
    """The secret. It is shown once, and only its hash is kept."""


class KeyList(Reply):
    keys: list[Key]
