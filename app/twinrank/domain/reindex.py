"""Changing a collection's model, chunking or language while it serves."""

from datetime import datetime
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from twinrank.domain import limits
from twinrank.domain.collections import Chunking
from twinrank.domain.documents import Language
from twinrank.domain.evaluation import Comparison, LabelledQuestion
from twinrank.domain.shapes import Label, Reply, Strict

_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"


class ReindexRequest(Strict):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"chunking": {"max_tokens": 300}, "estimate": True}]}
    )

    embedding_model: Label | None = None
    chunking: Chunking | None = None
    language: Language | None = None
    rollback: bool = False
    """Return to what served before the last switch, with the writes since."""
    estimate: bool = False
    """Only say how long it would take."""
    questions: list[LabelledQuestion] = Field(default_factory=list, max_length=limits.QUESTIONS)
    """With these, it does not switch if they rank worse."""
    force: bool = False
    passages_per_second: float | None = Field(default=None, ge=0.1)
    window: str | None = Field(default=None, pattern=rf"^{_CLOCK}-{_CLOCK}$")
    """The hours in which it may run, in UTC, such as `22:00-06:00`."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.rollback == bool(self.embedding_model or self.chunking or self.language):
            raise ValueError("give embedding_model, chunking or language; or else rollback")
        if self.window and self.window[:5] == self.window[6:]:
            raise ValueError("window: it must start and end at different times")
        return self

    def may_run_at(self, moment: datetime) -> bool:
        if self.window is None:
            return True
        (start, end), now = self.window.split("-"), f"{moment:%H:%M}"
        return start <= now < end if start < end else not end <= now < start


class ReindexResult(Reply):
    switched: bool
    embedding_model: str
    estimated_seconds: float | None = None
    comparison: Comparison | None = None
    """nDCG@10 before and after, if there were questions."""
    warnings: list[str]
