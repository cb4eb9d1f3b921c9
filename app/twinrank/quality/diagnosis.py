"""Runs a search, and says which rule, filter or stage decided one document's fate."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from twinrank.auth.caller import Caller
from twinrank.domain.access import Access, visible_to
from twinrank.domain.diagnosis import Cause, Diagnosis, DiagnosisRequest
from twinrank.domain.documents import Document
from twinrank.domain.evaluation import Run
from twinrank.domain.filters import parse_filter
from twinrank.domain.validity import valid_at
from twinrank.index.facts import meets
from twinrank.quality.trials import ranking_outcome
from twinrank.search.candidates import Indices, best_first
from twinrank.search.pipeline import Pipeline, Search
from twinrank.store.collections import CollectionRecord


def diagnose(
    pipeline: Pipeline,
    caller: Caller,
    collection: CollectionRecord,
    request: DiagnosisRequest,
    document: Document | None,
) -> Diagnosis:
    if document is None or not document.text.strip():
        detail = "The collection has no document with this id, or it has no text."
        return Diagnosis(cause="not_in_corpus", detail=detail)
    principals = caller.principals(request.principals)
    if document.access and not meets(document, visible_to(principals)):
        return Diagnosis(cause="access", detail=_broken_rule(document.access, principals))
    if not meets(document, valid_at(datetime.now(UTC))):
        period = (
            f"{document.valid_from or 'the start'} until {document.valid_until or 'further notice'}"
        )
        return Diagnosis(cause="validity", detail=f"It is valid from {period}.")
    if clause := _failed_clause(document, request.filter or {}):
        return Diagnosis(cause="filter", detail=f"It does not match {json.dumps(clause)}.")
    search = pipeline.run(caller, collection, request)
    if not search.inquiry.scope.rows_of(document.id):
        unexcluded = pipeline.run(caller, collection, request.model_copy(update={"exclude": []}))
        if unexcluded.inquiry.scope.rows_of(document.id):
            return Diagnosis(cause="not_selected", detail="All its passages are in `exclude`.")
        return Diagnosis(
            cause="locale", detail="Its locale was not asked for, or a translation suits better."
        )
    ranks = _ranks(search, document.id)
    cause, detail = _stage(search, request, ranks)
    return Diagnosis(cause=cause, detail=detail, ranks=ranks)


def _broken_rule(access: Access, principals: frozenset[str]) -> str:
    if denied := principals.intersection(access.deny or ()):
        return f"Its deny rule names {', '.join(sorted(denied))}."
    if missing := set(access.require or ()) - principals:
        return f"Its require rule needs {', '.join(sorted(missing))}, which the search lacks."
    if access.allow is not None:
        return f"Its allow rule admits only {', '.join(access.allow) or 'nobody'}."
    return "It has a rule, so a search without principals cannot see it."


def _failed_clause(document: Document, source: Mapping[str, Any]) -> dict[str, Any] | None:
    for key, value in source.items():
        if key == "$and":
            if clause := next(
                filter(None, (_failed_clause(document, part) for part in value)), None
            ):
                return clause
        elif not meets(document, parse_filter({key: value})):
            return {key: value}
    return None


def _ranks(search: Search, document_id: str) -> dict[Run, int | None]:
    candidates = search.inquiry.candidates
    is_its = np.isin(candidates.rows, search.inquiry.scope.rows_of(document_id))

    def first(order: Indices) -> int | None:
        return next((int(place) + 1 for place in np.flatnonzero(is_its[order])), None)

    sparse, dense = (
        best_first(-s.ranks)[: s.found.sum()] for s in (candidates.sparse, candidates.dense)
    )
    return {
        "sparse": first(sparse),
        "dense": first(dense),
        "fused": first(search.ranking.fused_order),
        "reranked": first(search.ranking.order),
    }


def _stage(
    search: Search, request: DiagnosisRequest, ranks: Mapping[Run, int | None]
) -> tuple[Cause, str]:
    for place, result in enumerate(search.reply.results, start=1):
        if result.document_id == request.document_id:
            return "returned", f"It is result {place}, with a score of {result.score:.2f}."
    final = ranks["reranked"]
    places = f"Fusion put it at {ranks['fused']} and the final order at {final}"
    match ranking_outcome(final, request.limit, search.ranking.shortlisted):
        case "missed_by_both":
            depth = search.settings.retrieval.depth
            return "missed_by_both", f"It is permitted, but in no retriever's best {depth}."
        case "found":
            return (
                "not_selected",
                f"{places}, but min_score, max_tokens or another query left it out.",
            )
        case "lost_in_rerank":
            return "lost_in_rerank", f"{places}: shortlisted, but past the limit."
    return "lost_in_fusion", f"{places}: too low to be shortlisted or returned."
