"""Puts the selected hits in the reply's shape, with the verdict on whether they answer."""

import math
import uuid
from collections.abc import Sequence

import numpy as np

from twinrank.domain.search import (
    Answer,
    Context,
    Explanation,
    Ranks,
    Result,
    SearchReply,
    SearchRequest,
    Timings,
)
from twinrank.search.context import SearchContext
from twinrank.search.highlights import highlights
from twinrank.search.identifiers import unmatched
from twinrank.search.ranked_list import Hit, RankedList
from twinrank.search.score import confidence


def reply(
    context: SearchContext, lists: Sequence[RankedList], selection: tuple[list[Hit], Context | None]
) -> SearchReply:
    request, (hits, prompt_text) = context.request, selection
    answers = [
        _answer(context, text, ranked, hits)
        for text, ranked in zip((request.query, *request.queries), lists, strict=True)
    ]
    queries = [ranked.query for ranked in lists]
    mentions = [mention for query in queries for mention in query.mentions]
    codes = unmatched(mentions, [hit.passage for hit in hits])
    return SearchReply(
        results=[_result(hit, request) for hit in hits],
        answerable=any(answer.answerable for answer in answers),
        reason=None if any(answer.answerable for answer in answers) else answers[0].reason,
        confidence=max(answer.confidence for answer in answers),
        judged=any(answer.judged for answer in answers),
        answers=answers if request.queries else None,
        context=prompt_text,
        unmatched_identifiers=list(dict.fromkeys(codes)),
        corrections={typed: read for each in queries for typed, read in each.corrections.items()},
        degraded=sorted(context.degradation.stages),
        warnings=context.warnings,
        search_id=uuid.uuid4().hex,
        profile=context.profile,
        took_ms=Timings(**context.timer.milliseconds()),
    )


def _answer(context: SearchContext, text: str, ranked: RankedList, hits: list[Hit]) -> Answer:
    """The verdict is on what is returned, and not on what was found and then left out."""
    leading, returned = ranked.head(context.choices), {hit.row for hit in hits}
    best = confidence(leading.where([row in returned for row in leading["row"].tolist()]))
    answerable = bool(hits) and best >= context.settings.abstention.threshold
    return Answer(
        query=text,
        answerable=answerable,
        reason=None if answerable else "not_covered",
        confidence=best,
        judged=bool(leading["judged"].any()),
    )


def _result(hit: Hit, request: SearchRequest) -> Result:
    columns = hit.columns
    return Result(
        **vars(hit.passage),
        score=hit.score,
        ranks=Ranks(
            sparse=_rank(columns["sparse_rank"]),
            dense=_rank(columns["dense_rank"]),
            fused=int(columns["fused_rank"]),
        ),
        queries=list(hit.queries),
        highlights=highlights(hit.query, hit.passage) if request.highlight else None,
        explain=_explanation(columns) if request.explain else None,
    )


def _explanation(columns: np.void) -> Explanation:
    return Explanation(
        sparse=_score(columns["sparse_score"]),
        dense=_score(columns["dense_score"]),
        fused=columns["fused_score"],
        rerank=_score(columns["logit"]),
        identifier=columns["identifier_boost"],
        coverage=columns["coverage"],
    )


def _rank(rank: float) -> int | None:
    return int(rank) if math.isfinite(rank) else None


def _score(score: float) -> float | None:
    return None if math.isnan(score) else score
