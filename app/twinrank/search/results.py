"""Selects the results, and puts them in the reply's shape."""

import math

import numpy as np

from twinrank.domain.search import Explanation, Ranks, Result, SearchRequest
from twinrank.search.inquiry import Inquiry
from twinrank.search.ranking import Ranking

_SCORED_TOGETHER = 5


def select(inquiry: Inquiry, ranking: Ranking, request: SearchRequest) -> list[Result]:
    top = ranking.order[: max(request.limit, _SCORED_TOGETHER)]
    # The order draws on evidence that the estimates may not, so the two can disagree a little.
    # The leaders share out their estimates best first, and no later score rises above them.
    scores = inquiry.relevance(ranking, top)
    scores[:_SCORED_TOGETHER] = np.sort(scores[:_SCORED_TOGETHER])[::-1]
    for place in range(_SCORED_TOGETHER, len(scores)):
        scores[place] = min(scores[place], scores[place - 1] * 0.999)
    fused_ranks = ranking.fused_order.argsort() + 1
    sparse, dense = inquiry.candidates.sparse, inquiry.candidates.dense
    return [
        Result(
            **vars(passage),
            score=score,
            ranks=Ranks(
                sparse=_rank(sparse.ranks[index]),
                dense=_rank(dense.ranks[index]),
                fused=int(fused_ranks[index]),
            ),
            explain=_explanation(inquiry, ranking, index) if request.explain else None,
        )
        for index, passage, score in zip(top, inquiry.passages(top), scores.tolist(), strict=True)
        if score >= (request.min_score or 0)
    ][: request.limit]


def _explanation(inquiry: Inquiry, ranking: Ranking, index: int) -> Explanation:
    candidates = inquiry.candidates
    return Explanation(
        sparse=_score(candidates.sparse.scores[index]),
        dense=_score(candidates.dense.scores[index]),
        fused=ranking.fused_scores[index],
        rerank=_score(ranking.logits[index]),
        identifier=candidates.lifts[index],
        coverage=inquiry.coverage(np.array([index]))[0],
    )


def _rank(rank: float) -> int | None:
    return int(rank) if math.isfinite(rank) else None


def _score(score: float) -> float | None:
    return None if math.isnan(score) else score
