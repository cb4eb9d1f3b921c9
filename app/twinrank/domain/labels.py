"""Labelled sets that are stored with a collection, and the feedback that offers more."""

from datetime import datetime

from pydantic import ConfigDict, Field

from twinrank.domain import limits
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.search import Audience, QueryText
from twinrank.domain.shapes import Label, Name, Reply, Strict

DEFAULT_SET = "default"


class Questions(Strict):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "questions": [
                        {"id": "q1", "query": "send it back", "relevant": ["store/returns"]}
                    ]
                }
            ]
        }
    )

    questions: list[LabelledQuestion] = Field(max_length=limits.QUESTIONS)


class LabelledSets(Reply):
    sets: dict[str, int]
    """The number of questions in each."""


class FeedbackRequest(Audience):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "search_id": "1",
                    "query": "send it back",
                    "passage_id": "d6e146e2f2fa0e1d",
                    "helpful": True,
                }
            ]
        }
    )

    search_id: Label
    query: QueryText
    passage_id: Label
    helpful: bool


class Feedback(Reply):
    id: str
    at: datetime
    actor: str
    offer: FeedbackRequest
    document_id: str | None
    """`null` if there is no such passage, or no longer."""
    text: str | None


class FeedbackList(Reply):
    feedback: list[Feedback]


class Acceptance(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    set: Name = DEFAULT_SET
