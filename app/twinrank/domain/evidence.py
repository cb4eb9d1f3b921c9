"""Evidence that a deployment keeps its access rules. It never holds a document's text."""

from datetime import datetime
from typing import Self

from pydantic import Field, computed_field, model_validator

from twinrank.domain.documents import DocumentId
from twinrank.domain.filters import Filter
from twinrank.domain.profiles import ProfileVersion
from twinrank.domain.search import Audience
from twinrank.domain.shapes import Label, Reply


class Expectation(Audience):
    """An operator's own rule, such as that a free-plan customer never sees some articles."""

    name: Label
    never_sees: list[DocumentId] | Filter = Field(default_factory=list)
    """Document ids, or a filter that picks the documents."""
    sees: list[DocumentId] | Filter = Field(default_factory=list)

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not (self.never_sees or self.sees):
            raise ValueError("give never_sees or sees")
        return self


class Control(Reply):
    name: str
    statement: str
    checks: int
    failed: int
    failures: list[str]
    """The first few."""


class EvidenceReport(Reply):
    collection: str
    started_at: datetime
    server_version: str
    profile: ProfileVersion
    seed: int
    counts: dict[str, int]
    controls: list[Control]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not any(control.failed for control in self.controls)
