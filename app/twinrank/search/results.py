"""Puts a hit in the reply's shape."""

import math

import numpy as np

from twinrank.domain.search import Explanation, Ranks, Result, SearchRequest
from twinrank.search.highlights import highlights
from twinrank.search.selection import Hit


def result_of(hit: Hit, request: SearchRequest) -> Result:
    candidates = hit.inquiry.candidates
    return Result(
        **vars(hit.passage),
        score=hit.score,
        ranks=Ranks(
            sparse=_rank(candidates.sparse.ranks[hit.index]),
            dense=_rank(candidates.dense.ranks[hit.index]),
            fused=int((hit.ranking.fused_order == hit.index).argmax()) + 1,
        ),
        queries=list(hit.queries),
        highlights=highlights(hit.inquiry.question, hit.passage) if request.highlight else None,
        explain=_explanation(hit) if request.explain else None,
    )


def _explanation(hit: Hit) -> Explanation:
    candidates, ranking, index = hit.inquiry.candidates, hit.ranking, hit.index
    return Explanation(
        sparse=_score(candidates.sparse.scores[index]),
        dense=_score(candidates.dense.scores[index]),
        fused=ranking.fused_scores[index],
        rerank=_score(ranking.logits[index]),
        identifier=candidates.lifts[index],
        coverage=hit.inquiry.evidence(ranking, np.array([index])).coverage[0],
    )


def _rank(rank: float) -> int | None:
    return int(rank) if math.isfinite(rank) else None


def _score(score: float) -> float | None:
    return None if math.isnan(score) else score
