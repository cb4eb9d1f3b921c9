"""Labelled sets that are stored with a collection, and the feedback that offers more."""

from datetime import datetime

from pydantic import ConfigDict, Field, field_validator

from twinrank.domain import limits
from twinrank.domain.documents import DocumentId
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.search import Audience, History, QueryText
from twinrank.domain.shapes import Label, Name, Reply, Strict

DEFAULT_SET = "default"


class Questions(Strict):
    questions: list[LabelledQuestion] = Field(max_length=limits.QUESTIONS)


class NewQuestion(LabelledQuestion):
    id: DocumentId = Field(default_factory=str)
    """Left out, the question replaces none, and is added unless the set has the same one."""


class NewQuestions(Strict):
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

    questions: list[NewQuestion] = Field(max_length=limits.QUESTIONS)

    @field_validator("questions")
    @classmethod
    def _one_for_each_id(cls, questions: list[NewQuestion]) -> list[NewQuestion]:
        first: dict[str, NewQuestion] = {}
        for each in questions:
            if each.id and first.setdefault(each.id, each) != each:
                raise ValueError(f"two different questions have the id {each.id!r}; use it once")
        return questions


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
    history: History = Field(default_factory=list)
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
