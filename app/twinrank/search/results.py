"""Selects the results, and puts them in the reply's shape."""

import math

import numpy as np

from twinrank.domain.search import Explanation, Ranks, Result, SearchRequest
from twinrank.search.candidates import Scores
from twinrank.search.inquiry import Inquiry
from twinrank.search.ranking import Ranking


def select(
    inquiry: Inquiry, ranking: Ranking, scores: Scores, request: SearchRequest
) -> list[Result]:
    top = ranking.order[: len(scores)]
    fused_ranks = {index: rank for rank, index in enumerate(ranking.fused_order.tolist(), 1)}
    sparse, dense = inquiry.candidates.sparse, inquiry.candidates.dense
    return [
        Result(
            **vars(passage),
            score=score,
            ranks=Ranks(
                sparse=_rank(sparse.ranks[index]),
                dense=_rank(dense.ranks[index]),
                fused=fused_ranks[index],
            ),
            explain=_explanation(inquiry, ranking, index) if request.explain else None,
        )
        for index, passage, score in zip(top, inquiry.passages(top), scores.tolist(), strict=True)
        if score >= (request.min_score or 0)
    ]


def _explanation(inquiry: Inquiry, ranking: Ranking, index: int) -> Explanation:
    candidates = inquiry.candidates
    return Explanation(
        sparse=_score(candidates.sparse.scores[index]),
        dense=_score(candidates.dense.scores[index]),
        fused=ranking.fused_scores[index],
        rerank=_score(ranking.logits[index]),
        identifier=candidates.lifts[index],
        coverage=inquiry.evidence(ranking, np.array([index])).coverage[0],
    )


def _rank(rank: float) -> int | None:
    return int(rank) if math.isfinite(rank) else None


def _score(score: float) -> float | None:
    return None if math.isnan(score) else score
