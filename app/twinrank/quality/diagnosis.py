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
from twinrank.domain.evaluation import Outcome, Run
from twinrank.domain.filters import parse_filter
from twinrank.domain.validity import valid_at
from twinrank.engine.facts import meets
from twinrank.quality.trials import first_rank, ranking_outcome
from twinrank.search import pipeline
from twinrank.search.context import SearchContext
from twinrank.search.fuse import fuse
from twinrank.search.ranked_list import RankedList
from twinrank.search.scope import rows_of
from twinrank.search.score import score
from twinrank.search.searcher import Searcher
from twinrank.search.select import select
from twinrank.store.collections import CollectionRecord


def diagnose(
    searcher: Searcher,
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
    context = searcher.prepare(caller, collection, request)
    if not (rows := set(rows_of(context.view, document.id))):
        return Diagnosis(
            cause="locale", detail="Its locale was not asked for, or a translation suits better."
        )
    if rows <= context.excluded:
        return Diagnosis(cause="not_selected", detail="All its passages are in `exclude`.")
    return _by_stage(context, rows)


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


def _by_stage(context: SearchContext, rows: set[int]) -> Diagnosis:
    candidates = pipeline.find_candidates(context)
    ranked = [score(context, pipeline.rank(context, each)) for each in candidates]
    final, (hits, _) = ranked[0], select(context, ranked)
    ranks: dict[Run, int | None] = {
        "sparse": _best_rank(candidates[0], "sparse_rank", rows),
        "dense": _best_rank(candidates[0], "dense_rank", rows),
        "fused": first_rank(fuse(candidates[0], context.settings.fusion), rows),
        "reranked": first_rank(final, rows),
    }
    for place, hit in enumerate(hits, start=1):
        if hit.row in rows:
            detail = f"It is result {place}, with a score of {hit.score:.2f}."
            return Diagnosis(cause="returned", detail=detail, ranks=ranks)
    places = f"Fusion put it at {ranks['fused']} and the final order at {ranks['reranked']}"
    depth = context.settings.retrieval.depth
    causes: dict[Outcome, tuple[Cause, str]] = {
        "missed_by_both": (
            "missed_by_both",
            f"It is permitted, but in no retriever's best {depth}.",
        ),
        "found": (
            "not_selected",
            f"{places}, but min_score, max_tokens or another query left it out.",
        ),
        "lost_in_rerank": ("lost_in_rerank", f"{places}: shortlisted, but past the limit."),
        "lost_in_fusion": ("lost_in_fusion", f"{places}: too low to be shortlisted or returned."),
    }
    cause, detail = causes[ranking_outcome(final, ranks["reranked"], context.request.limit)]
    return Diagnosis(cause=cause, detail=detail, ranks=ranks)


def _best_rank(candidates: RankedList, column: str, rows: set[int]) -> int | None:
    best = candidates[column][np.isin(candidates["row"], list(rows))].min(initial=np.inf)
    return int(best) if np.isfinite(best) else None
