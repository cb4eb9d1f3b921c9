"""What a search asks, and what it answers."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from twinrank.domain import limits
from twinrank.domain.access import Principal
from twinrank.domain.filters import Filter
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import ProfileVersion
from twinrank.domain.shapes import Label, Name, Reply, Strict, omitted_if_none

Mode = Literal["hybrid", "sparse", "dense"]
Stage = Literal["sparse", "dense", "rerank", "judge", "index"]
Reason = Literal["small_talk", "wants_human", "unknown_code", "not_covered"]
PassageId = Annotated[str, StringConstraints(max_length=128)]


def _not_blank(query: str) -> str:
    if not query.strip():
        raise ValueError("is blank; send the customer's words")
    return query


QueryText = Annotated[
    str, StringConstraints(max_length=limits.QUERY_CHARACTERS), AfterValidator(_not_blank)
]
History = Annotated[
    list[Annotated[str, StringConstraints(max_length=limits.QUERY_CHARACTERS)]],
    Field(max_length=limits.HISTORY_TURNS),
]


class Audience(Strict):
    """Whom a read is for, which decides the passages it can reach."""

    filter: Filter | None = None
    """A condition on metadata, applied inside both retrievers."""
    principals: list[Principal] | None = Field(None, max_length=limits.SEARCH_PRINCIPALS)
    """The identities that access rules are checked against."""
    locales: list[Label] | None = Field(None, max_length=limits.LOCALES)
    """In order of preference; `en-GB` falls back to `en`. Of an article's translations, only the
    best is in scope."""


class SearchRequest(Audience):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"query": "my package never arrived", "filter": {"product_line": "store"}}]
        }
    )

    query: QueryText
    """Text, never syntax."""
    queries: list[QueryText] = Field(default_factory=list, max_length=limits.MORE_QUERIES)
    """Rewrites of the query, or the other parts of a compound question."""
    history: History = Field(default_factory=list)
    """The customer's earlier turns, oldest first."""
    limit: int = Field(default=5, ge=1, le=limits.RESULTS)
    profile: Name | None = None
    """The collection's profile, unless another is named."""
    mode: Mode = "hybrid"
    rerank: bool | None = None
    """`false` returns the fused order. Left out, the profile decides."""
    exclude: list[PassageId] = Field(default_factory=list, max_length=limits.EXCLUDED)
    """Passages already read."""
    per_document: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    """A budget for the returned text, in the embedding model's tokens. Adds `context`."""
    highlight: bool = True
    min_score: float | None = Field(default=None, ge=0, le=1)
    explain: bool = False
    """Adds each stage's raw scores. For reviewers and admins."""
    overrides: dict[str, dict[str, Any]] | None = None
    """Profile settings for this call only. For reviewers and admins."""


class Ranks(Reply):
    """Places from 1; `null` where a retriever missed the passage."""

    sparse: int | None
    dense: int | None
    fused: int


class Explanation(Reply):
    """Raw scores; `null` where a stage did not score the passage."""

    sparse: float | None
    """BM25."""
    dense: float | None
    """Cosine."""
    fused: float
    rerank: float | None
    """The cross-encoder's logit."""
    identifier: float
    """The lift for holding a rare identifier of the query."""
    coverage: float
    """The share of the query's words that the passage holds."""


class Highlights(Reply):
    """Offsets into the result's `text`, in code points."""

    terms: list[tuple[int, int]]
    sentence: tuple[int, int] | None
    """The one with most of the query's words."""


class Citation(Reply):
    label: str
    passage_id: str


class Context(Reply):
    text: str
    tokens: int
    citations: list[Citation]


class Answer(Reply):
    query: str
    answerable: bool
    reason: Reason | str | None = omitted_if_none()
    confidence: float
    judged: bool = False


class Result(IndexedPassage):
    score: float
    """Its estimated relevance from 0 to 1, on one scale in every mode. A later result's may be
    higher."""
    ranks: Ranks
    queries: list[int]
    """Those that found it: 0 is `query`, 1 the first of `queries`."""
    highlights: Highlights | None = omitted_if_none()
    explain: Explanation | None = omitted_if_none()


class Timings(Reply):
    total: float
    analysis: float = 0
    sparse: float = 0
    dense: float = 0
    fusion: float = 0
    rerank: float = 0
    judge: float = 0


class SearchReply(Reply):
    results: list[Result]
    answerable: bool
    """False when the results probably do not answer the question: the bot should escalate."""
    reason: Reason | str | None = omitted_if_none()
    """Why it is not answerable. A later release may add reasons."""
    confidence: float
    """The highest `score` among the results."""
    judged: bool = False
    """Whether the judge decided the verdict, or that on one of several queries."""
    answers: list[Answer] | None = omitted_if_none()
    """With `queries`: the verdict on each, `query` first."""
    context: Context | None = omitted_if_none()
    unmatched_identifiers: list[str]
    """Codes in the query that no result contains."""
    corrections: dict[str, str]
    """Misspelt words of the query, and what they were read as."""
    degraded: list[Stage]
    """What was skipped or cut short, through overload or failure. Never filters or access."""
    warnings: list[str]
    search_id: str
    profile: ProfileVersion
    took_ms: Timings


class ReadRequest(Audience):
    model_config = ConfigDict(json_schema_extra={"examples": [{"passage_id": "d6e146e2f2fa0e1d"}]})

    passage_id: PassageId
    before: int = Field(default=1, ge=0, le=limits.NEIGHBOURS)
    after: int = Field(default=1, ge=0, le=limits.NEIGHBOURS)


class ReadReply(Reply):
    passages: list[IndexedPassage]
    """In reading order."""
