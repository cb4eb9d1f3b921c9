"""The Cohere-style rerank routes. Like Cohere's, they ignore fields that they do not know."""

import uuid
from typing import Any

from fastapi import APIRouter
from pydantic import ConfigDict, Field

from twinrank.api.guards import TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.profiles import DEFAULT_PROFILE
from twinrank.domain.search import QueryText
from twinrank.domain.shapes import Reply, omitted_if_none
from twinrank.search.rerank_texts import languages_of, relevance_of

router = APIRouter(tags=["Integrations"], dependencies=needs(Action.SEARCH))


class RerankRequest(Reply):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"query": "refund", "documents": ["We pay you back", "We open at nine"]}]
        }
    )

    query: QueryText
    documents: list[str | dict[str, Any]] = Field(max_length=limits.BATCH_DOCUMENTS)
    model: str | None = None
    """A profile's name picks its reranker. Any other gets the default profile's."""
    top_n: int | None = Field(default=None, ge=0)
    rank_fields: list[str] | None = Field(default=None, max_length=limits.METADATA_FIELDS)
    return_documents: bool | None = None


class Reranked(Reply):
    index: int
    relevance_score: float
    document: dict[str, str] | None = omitted_if_none()


class RerankReply(Reply):
    id: str
    results: list[Reranked]


def _text(document: str | dict[str, Any], fields: list[str]) -> str:
    if isinstance(document, dict):
        if document.keys().isdisjoint(fields):
            raise InvalidRequest(
                f"documents: an object needs one of the fields {', '.join(fields)}"
            )
        document = "\n".join(str(document[field]) for field in fields if field in document)
    return document.encode(errors="replace").decode()


@router.post("/v2/rerank", name="rerank_v2")
@router.post("/v1/rerank")
def rerank(service: TheService, request: RerankRequest) -> RerankReply:
    """Every document, best first, unless `top_n` says fewer."""
    profiles = {profile.name: profile for profile in service.profiles.every()}
    profile = profiles.get(request.model or "", profiles[DEFAULT_PROFILE])
    # A field that is named again would be copied again.
    fields = list(dict.fromkeys(request.rank_fields or ["text"]))
    texts = [_text(document, fields) for document in request.documents]
    reranker = service.models.reranker(profile.settings.rerank.model)
    if not all(map(reranker.card.knows, languages_of(request.query, texts))):
        second = service.models.optional_reranker(profile.settings.rerank.multilingual_model)
        reranker = second or reranker
    scores = relevance_of(request.query, texts, reranker)
    best = sorted(range(len(texts)), key=lambda index: -scores[index])[: request.top_n]
    results = [
        Reranked(
            index=index,
            relevance_score=scores[index],
            document={"text": texts[index]} if request.return_documents else None,
        )
        for index in best
    ]
    return RerankReply(id=uuid.uuid4().hex, results=results)
