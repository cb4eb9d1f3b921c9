"""Dify's external knowledge API. Dify sends no end user, so permissions come from the key."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import ConfigDict, Field

from twinrank.api.guards import TheCaller, TheService, needs
from twinrank.api.problems import DOCUMENTED
from twinrank.auth.caller import Action
from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.search import SearchRequest
from twinrank.domain.shapes import Reply

router = APIRouter(prefix="/dify", tags=["Integrations"], dependencies=needs(Action.SEARCH))

_SUBSTRINGS = {"start with": "$prefix", "end with": "$suffix"}
_COMPARISONS = {">": "$gt", "<": "$lt", "≥": "$gte", "≤": "$lte"}
_NEGATIONS = {
    "not contains": "contains",
    "is not": "is",
    "not in": "in",
    "not empty": "empty",
    "≠": "=",
}


class DifyCondition(Reply):
    name: str | list[str]
    comparison_operator: str
    value: str | int | float | list[str | int | float] | None = None


class MetadataCondition(Reply):
    logical_operator: Literal["and", "or"] | None = None
    conditions: list[DifyCondition] | None = Field(default=None, max_length=limits.FILTER_CLAUSES)


class RetrievalSetting(Reply):
    top_k: int = Field(default=5, ge=1)
    score_threshold: float | None = None


class RetrievalRequest(Reply):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"knowledge_id": "demo", "query": "send it back"}]}
    )

    knowledge_id: str = ""
    """The collection's name."""
    query: str = ""
    retrieval_setting: RetrievalSetting = RetrievalSetting()
    metadata_condition: MetadataCondition | None = None


class Record(Reply):
    content: str
    score: float
    title: str
    metadata: dict[str, Any]


class DifyError(Reply):
    error_code: int
    error_msg: str


class Records(Reply):
    records: list[Record]


@router.post(
    "/retrieval",
    name="dify_retrieval",
    responses={status: {"model": DifyError} for status in DOCUMENTED},
)
def retrieval(
    service: TheService, caller: TheCaller, request: RetrievalRequest | None = None
) -> Records:
    """Errors are in Dify's shape, `{error_code, error_msg}`."""
    # Dify tests a new endpoint with no body, or with an empty id and query.
    if request is None or not (request.knowledge_id or request.query):
        return Records(records=[])
    caller.require(Action.SEARCH, request.knowledge_id)
    collection = service.collections.record(request.knowledge_id)
    if not request.query.strip():
        return Records(records=[])
    search = SearchRequest.checked(
        query=request.query,
        limit=min(request.retrieval_setting.top_k, limits.RESULTS),
        min_score=request.retrieval_setting.score_threshold,
        filter=_filter(request.metadata_condition or MetadataCondition()),
        highlight=False,
    )
    hits = service.searcher.search(caller, collection, search).results
    return Records(
        records=[
            Record(content=hit.text, score=hit.score, title=hit.title, metadata=hit.described())
            for hit in hits
        ]
    )


def _filter(source: MetadataCondition) -> dict[str, Any] | None:
    clauses = [
        {"$or": [_clause(name, each.comparison_operator, each.value) for name in names]}
        for each in source.conditions or ()
        # Dify skips such a condition too: it comes from a field or a variable that was left unset.
        if each.value is not None or each.comparison_operator in ("empty", "not empty")
        for names in [each.name if isinstance(each.name, list) else [each.name]]
    ]
    return {f"${source.logical_operator or 'and'}": clauses} if clauses else None


def _clause(name: str, operator: str, value: Any) -> dict[str, Any]:
    if operator in _NEGATIONS:
        return {"$not": _clause(name, _NEGATIONS[operator], value)}
    if operator == "empty":
        return {name: {"$in": [None, ""]}}
    if operator == "contains" or operator in _SUBSTRINGS:
        return {name: {_SUBSTRINGS.get(operator, "$contains"): str(value)}}
    if operator == "in" and isinstance(value, str):
        value = [each.strip() for each in value.split(",")]
    if operator in ("is", "=", "in"):
        values = value if isinstance(value, list) else [value]
        return {name: {"$in": [*values, *map(_number, values)]}}
    if operator in _COMPARISONS:
        return {name: {_COMPARISONS[operator]: _number(value)}}
    if operator in ("before", "after"):
        test = "$lt" if operator == "before" else "$gt"
        return {"$or": [{name: {test: each}} for each in _moments(value)]}
    raise InvalidRequest(f"metadata_condition: unknown comparison_operator {operator!r}")


def _number(value: Any) -> Any:
    """Dify sends what was typed into its form, so a number may come as text."""
    with suppress(ValueError, TypeError, AttributeError):
        if value.lstrip("-").replace(".", "", 1).isdigit():
            return float(value) if "." in value else int(value)
    return value


def _moments(value: Any) -> list[Any]:
    """Epoch seconds as a number and as ISO 8601, since a field may hold either."""
    seconds = _number(value)
    with suppress(ValueError, TypeError, OverflowError, OSError):
        return [seconds, datetime.fromtimestamp(seconds, UTC).isoformat()]
    return [value]
