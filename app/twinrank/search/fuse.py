"""Fuse: makes one order of the two retrievers' hits, in one of four ways."""

import numpy as np

from twinrank.domain.profiles import FusionSettings, Normalisation
from twinrank.search.ranked_list import Indices, RankedList, Scores

_MOST_BOOSTED = 10
_RANK_FEATURE_K = 10
# The best of a hundred hits lies about this many standard deviations above the worst.
_SPREAD = 5


def fuse(candidates: RankedList, settings: FusionSettings) -> RankedList:
    if not (_has_hits(candidates, "sparse") and _has_hits(candidates, "dense")):
        # With one list there is nothing to fuse, and no setting may disturb its order.
        settings = FusionSettings(k=settings.k)
    scores = _METHODS[settings.method](candidates, settings)
    order = boosted_order(candidates, scores)
    return candidates.take(order).assign(
        fused_score=scores[order], fused_rank=np.arange(1, len(order) + 1)
    )


def boosted_order(candidates: RankedList, scores: Scores) -> Indices:
    """Best first, after the few best of the passages that have a boost have been given it."""
    boosts = candidates["identifier_boost"] + candidates["new_subject_boost"]
    if boosts.any():
        scores = (scores - scores.min()) / (np.ptp(scores) or 1)
        holders = candidates.order_by(np.where(boosts > 0, scores + boosts, -np.inf))
        scores[holders[:_MOST_BOOSTED]] += boosts[holders[:_MOST_BOOSTED]]
    return candidates.order_by(scores)


def reciprocal_rank_fusion(candidates: RankedList, settings: FusionSettings) -> Scores:
    """Cormack, Clarke and Buettcher, SIGIR 2009."""
    dense_weight = settings.dense_weight * candidates.query.dense_weight
    sparse: Scores = settings.sparse_weight / (settings.k + candidates["sparse_rank"])
    dense: Scores = dense_weight / (settings.k + candidates["dense_rank"])
    return sparse + dense


def weighted_sum(candidates: RankedList, alpha: float, normalisation: Normalisation) -> Scores:
    dense_weight = alpha * candidates.query.dense_weight
    share = dense_weight / (dense_weight + 1 - alpha)
    if not (_has_hits(candidates, "sparse") and _has_hits(candidates, "dense")):
        share = float(_has_hits(candidates, "dense"))
    sparse, dense = (_normalised(candidates, side, normalisation) for side in ("sparse", "dense"))
    return (1 - share) * sparse + share * dense


def weighted(candidates: RankedList, settings: FusionSettings) -> Scores:
    return weighted_sum(candidates, settings.alpha, settings.normalisation)


def cascade(candidates: RankedList, settings: FusionSettings) -> Scores:
    """The first retriever's hits in the second's order, then whatever else the second found."""
    second = "dense" if settings.first == "sparse" else "sparse"
    ranks = candidates[f"{settings.first}_rank"]
    rescored = np.nan_to_num(candidates[f"{second}_score"], nan=-1)
    order = np.lexsort((candidates["passage"], ranks, -rescored, np.isinf(ranks)))
    scores: Scores = 1 / (1 + order.argsort())
    return scores


def features(candidates: RankedList) -> Scores:
    """A row for each candidate, and a column for each of `LearnedWeights`."""
    sparse_rank, dense_rank = candidates["sparse_rank"], candidates["dense_rank"]
    weight, k = candidates.query.dense_weight, _RANK_FEATURE_K
    return np.column_stack(
        [
            _normalised(candidates, "sparse", "minmax"),
            _normalised(candidates, "dense", "minmax") * weight,
            k / (k + sparse_rank),
            k / (k + dense_rank) * weight,
            np.isfinite(sparse_rank) & np.isfinite(dense_rank),
        ]
    )


def learned(candidates: RankedList, settings: FusionSettings) -> Scores:
    scores: Scores = features(candidates) @ np.array([weight for _, weight in settings.learned])
    return scores


_METHODS = {
    "rrf": reciprocal_rank_fusion,
    "weighted": weighted,
    "cascade": cascade,
    "learned": learned,
}


def _has_hits(candidates: RankedList, side: str) -> bool:
    return bool(np.isfinite(candidates[f"{side}_rank"]).any())


def _normalised(candidates: RankedList, side: str, normalisation: Normalisation) -> Scores:
    """Unless absolute, a retriever's best hit has about 1, and its worst and its misses have 0."""
    if normalisation == "absolute":
        absolute: Scores = np.nan_to_num(candidates[f"{side}_absolute"])
        return absolute
    scores, found = candidates[f"{side}_score"], np.isfinite(candidates[f"{side}_rank"])
    hits = scores[found]
    if not len(hits) or hits.max() == hits.min():
        return np.where(found, 1.0, 0.0)
    unit = hits.max() - hits.min() if normalisation == "minmax" else _SPREAD * hits.std()
    return np.where(found, (scores - hits.min()) / unit, 0.0)
