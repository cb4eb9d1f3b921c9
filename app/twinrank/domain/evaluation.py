"""Labelled questions, and what evaluating or tuning on them finds."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from twinrank.domain import limits
from twinrank.domain.documents import DocumentId
from twinrank.domain.profiles import ProfileVersion, RankingSettings
from twinrank.domain.search import Audience, History, QueryText, SearchRequest
from twinrank.domain.shapes import Label, Name, Reply, Strict, most_repeated

Run = Literal["sparse", "dense", "fused", "reranked"]
Outcome = Literal[
    "found", "lost_in_rerank", "lost_in_fusion", "missed_by_both", "filtered_out", "not_in_corpus"
]
Metrics = dict[str, float]

NDCG = "ndcg@10"
_USUAL_LEVEL = 0.95


def _graded(relevant: Any) -> Any:
    if isinstance(relevant, list) and all(type(each) in (str, int) for each in relevant):
        return dict.fromkeys(map(str, relevant), 1)
    return relevant


Grades = dict[DocumentId, Annotated[int, Field(ge=0, le=100)]]


class LabelledQuestion(Audience):
    id: DocumentId
    query: QueryText
    history: History = Field(default_factory=list)
    relevant: Annotated[
        Grades,
        Field(max_length=1000),
        BeforeValidator(_graded, json_schema_input_type=Grades | list[DocumentId]),
    ]
    """Grades by document id, or a list of ids. Empty means that nothing answers it."""
    answer: QueryText | None = None
    """Text that the right passage contains. The label then outlives re-chunking."""
    tags: list[Label] = Field(default_factory=list, max_length=32)
    group: Label | None = None
    """Shared by paraphrases of one question. Left out, those with the same labels are a group."""

    @property
    def grades(self) -> dict[str, int]:
        return {document: grade for document, grade in self.relevant.items() if grade}

    def as_search(self) -> SearchRequest:
        return SearchRequest(
            **{name: value for name, value in self if name in SearchRequest.model_fields}
        )

    @property
    def group_key(self) -> str:
        return self.group or "\0".join(sorted(self.grades)) or f"\0{self.id}"


_EXAMPLE: dict[str, Any] = {"id": "q1", "query": "send it back", "relevant": ["store/returns"]}


class EvaluationRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"questions": [_EXAMPLE]}]})

    questions: list[LabelledQuestion] = Field(min_length=1, max_length=limits.QUESTIONS)
    profile: Name | None = None
    overrides: dict[str, dict[str, Any]] | None = None
    """Settings to try in place of the profile's."""

    @field_validator("questions")
    @classmethod
    def _distinct(cls, questions: list[LabelledQuestion]) -> list[LabelledQuestion]:
        if repeat := most_repeated(each.id for each in questions):
            raise ValueError("the id {!r} appears {} times; use it once".format(*repeat))
        return questions


class TuningRequest(EvaluationRequest):
    # The defaults are not stored, so an older replica can still run a plain tuning.
    max_wrong: float | None = Field(default=None, ge=0.001, lt=1, exclude_if=lambda v: v is None)
    """The share of answerable replies that may be wrong. With it, only the threshold is tuned."""
    confidence_level: float = Field(
        default=_USUAL_LEVEL, ge=0.5, le=0.9999, exclude_if=lambda v: v == _USUAL_LEVEL
    )
    """How sure it must be that the threshold holds `max_wrong`."""

    @model_validator(mode="after")
    def _level_has_a_limit(self) -> Self:
        if self.max_wrong is None and self.confidence_level != _USUAL_LEVEL:
            raise ValueError("confidence_level applies only to max_wrong; give that too")
        return self


class QuestionResult(Reply):
    id: str
    query: str
    outcome: Outcome
    ranks: dict[Run, int | None]
    """The place of the first right passage in each run."""
    ndcg: float | None
    """nDCG@10 of the final order; `null` if nothing should answer."""
    has_right_article: bool = False
    """Whether a passage of a relevant document is among the five results."""
    answerable: bool
    confidence: float
    broken_label: str | None
    """Why the label no longer fits the collection."""


class Slice(Reply):
    questions: int
    runs: dict[Run, Metrics]


class AbstentionRates(Reply):
    answered: float | None
    """Of the questions that have an answer, the share called answerable."""
    escalated: float | None
    """Of the questions that have none, the share called unanswerable."""


class Estimate(Reply):
    value: float
    interval: tuple[float, float]
    """95%, allowing for groups of questions."""


class OperatingPoint(Reply):
    """Served and wrong at one threshold; `null` where there is nothing to take a share of."""

    threshold: float
    answerable: int
    """The number of answerable replies."""
    served: float | None
    wrong: float | None


class Verdicts(Reply):
    """How far `answerable` can be trusted. A figure is `null` if these questions cannot give it."""

    threshold: float
    served: Estimate | None
    """Of the questions that have an answer, the share that are answerable with a right article
    among the five results."""
    wrong: Estimate | None
    """Of the answerable replies, the share with no right article among the five results."""
    auroc: Estimate | None
    """How well `confidence` separates the replies that have a right article from the rest."""
    curve: list[OperatingPoint]
    """By rising threshold."""


class Evaluation(Reply):
    collection: str
    profile: ProfileVersion
    verdicts: Verdicts | None = None
    """`null` in a report made by release 0.1.0, whose questions also lack `has_right_article`."""
    cutoff: int
    """The fused passages that reach the reranker."""
    runs: dict[Run, Metrics]
    intervals: dict[Run, dict[str, tuple[float, float]]]
    """95% intervals, from resampling groups of questions."""
    latency_ms: dict[Run, Metrics]
    outcomes: dict[Outcome, int]
    """Of the questions that have an answer."""
    by_kind: dict[str, Slice]
    by_tag: dict[str, Slice]
    abstention: AbstentionRates
    advice: list[str]
    questions: list[QuestionResult]

    @property
    def wrong_replies(self) -> list[QuestionResult]:
        """The most confident first."""
        wrong = (each for each in self.questions if each.answerable and not each.has_right_article)
        return sorted(wrong, key=lambda each: -each.confidence) if self.verdicts else []


class QuestionChange(Reply):
    id: str
    query: str
    before: float
    after: float


class Comparison(Reply):
    """Two sets of scores on the same questions."""

    before: float
    after: float
    p_value: float
    """Two-sided, from a paired permutation test on groups of questions."""
    wins: list[QuestionChange]
    losses: list[QuestionChange]

    @property
    def gain(self) -> float:
        return self.after - self.before


class Guarantee(Reply):
    """What the questions show about a limit on wrong."""

    max_wrong: float
    confidence_level: float
    threshold: float | None
    """Of the thresholds shown to hold the limit, the one that serves most; `null` if none is."""
    independent_questions: int
    """What the questions are worth, since a group counts as one."""
    more_questions: int | None
    """Without a threshold: about how many more to label, or `null` if more would not help."""
    prospect: OperatingPoint | None
    """The threshold that those questions would be likely to confirm, if these suggest one."""


class Tuning(Reply):
    collection: str
    profile: ProfileVersion
    proposal: RankingSettings | None
    """`null` when the gain is within noise, or the questions are too few."""
    changes: dict[str, tuple[Any, Any]]
    verdict: str
    ranking: Comparison | None
    """Cross-validated nDCG@10: each question is scored by settings chosen without its group."""
    abstention: Comparison | None
    """Cross-validated balanced accuracy of `answerable`, which should be true exactly when a right
    article is among the five results."""
    before: OperatingPoint | None = None
    """Served and wrong on these questions, with the present settings."""
    after: OperatingPoint | None = None
    """The same with the proposal."""
    guarantee: Guarantee | None = None
    """Only with `max_wrong`."""


class RegressionCheck(Reply):
    passed: bool
    ranking: Comparison | None
    abstention: Comparison
    """Whether `answerable` was right, question by question."""
