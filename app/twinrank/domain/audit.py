"""What is wrong with a knowledge base."""

from typing import Literal

from pydantic import ConfigDict, Field

from twinrank.domain import limits
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.shapes import Label, Reply, Strict

FindingKind = Literal[
    "not_for_readers",
    "contradiction",
    "duplicate",
    "unanswered",
    "empty",
    "wall_of_text",
    "giant_table",
    "fragment",
    "expired",
    "stale",
]


class AuditRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    questions: list[LabelledQuestion] = Field(default_factory=list, max_length=limits.QUESTIONS)
    """Checked, along with the search trail's, for topics that nothing answers."""
    audience_fields: list[Label] = Field(default_factory=list, max_length=limits.METADATA_FIELDS)
    """More metadata fields whose values tell variants of one article apart."""
    stale_days: int = Field(default=730, ge=1, le=36_500)


class Excerpt(Reply):
    document_id: str | None = None
    title: str = ""
    text: str


class Finding(Reply):
    kind: FindingKind
    severity: float
    """From 0 to 1."""
    summary: str
    evidence: list[Excerpt]


class Audit(Reply):
    collection: str
    documents: int
    counts: dict[FindingKind, int]
    findings: list[Finding]
    """Worst first, and at most 500 of a kind."""
