"""Puts the selected hits in the reply's shape, with the verdict."""

import math
import uuid
from collections.abc import Sequence

from twinrank.domain.search import (
    Context,
    Explanation,
    Ranks,
    Result,
    SearchReply,
    Timings,
)
from twinrank.search.context import SearchContext
from twinrank.search.highlights import highlights
from twinrank.search.identifiers import unmatched
from twinrank.search.ranked_list import Hit, RankedList
from twinrank.search.verdict import answers_of, overall_reason


def reply(
    context: SearchContext, lists: Sequence[RankedList], selection: tuple[list[Hit], Context | None]
) -> SearchReply:
    hits, prompt_text = selection
    answers = answers_of(context, lists, hits)
    queries = [ranked.query for ranked in lists]
    mentions = [mention for query in queries for mention in query.mentions]
    codes = unmatched(mentions, [hit.passage for hit in hits])
    return SearchReply(
        results=[_result(context, hit) for hit in hits],
        answerable=any(answer.answerable for answer in answers),
        reason=overall_reason(answers),
        confidence=max(answer.confidence for answer in answers),
        judged=any(answer.judged for answer in answers),
        answers=answers if len(answers) > 1 else None,
        context=prompt_text,
        unmatched_identifiers=list(dict.fromkeys(codes)),
        corrections={typed: read for each in queries for typed, read in each.corrections.items()},
        degraded=sorted(context.degradation.stages),
        warnings=context.warnings,
        search_id=uuid.uuid4().hex,
        profile=context.profile,
        took_ms=Timings(**context.timer.milliseconds()),
    )


def _result(context: SearchContext, hit: Hit) -> Result:
    columns, request = hit.columns, context.request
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
        explain=_explanation(context, hit) if request.explain else None,
    )


def _explanation(context: SearchContext, hit: Hit) -> Explanation:
    columns, words = hit.columns, hit.query.words
    [held] = context.view.matched_terms(hit.query.keywords.terms, [hit.row])
    return Explanation(
        sparse=_score(columns["sparse_score"]),
        dense=_score(columns["dense_score"]),
        fused=columns["fused_score"],
        rerank=_score(columns["logit"]),
        identifier=columns["identifier_boost"],
        coverage=sum(bool(word.terms & held) for word in words) / (len(words) or 1),
    )


def _rank(rank: float) -> int | None:
    return int(rank) if math.isfinite(rank) else None


def _score(score: float) -> float | None:
    return None if math.isnan(score) else score
