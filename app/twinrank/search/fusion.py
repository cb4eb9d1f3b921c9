"""Makes one list of the two retrievers' findings, in one of four ways."""

import numpy as np

from twinrank.domain.profiles import FusionSettings, Normalisation
from twinrank.search.candidates import Candidates, Indices, Scores, best_first

_MOST_PROMOTED = 10
_RANK_FEATURE_K = 10


def reciprocal_rank_fusion(candidates: Candidates, settings: FusionSettings) -> Scores:
    """Cormack, Clarke and Buettcher, SIGIR 2009."""
    dense_weight = settings.dense_weight * candidates.dense_trust
    sparse = settings.sparse_weight / (settings.k + candidates.sparse.ranks)
    return sparse + dense_weight / (settings.k + candidates.dense.ranks)


def weighted_sum(candidates: Candidates, alpha: float, normalisation: Normalisation) -> Scores:
    trusted = alpha * candidates.dense_trust
    share = trusted / (trusted + 1 - alpha)
    if not (candidates.dense.found.any() and candidates.sparse.found.any()):
        share = float(candidates.dense.found.any())
    sparse, dense = (side.scaled(normalisation) for side in (candidates.sparse, candidates.dense))
    return (1 - share) * sparse + share * dense


def weighted(candidates: Candidates, settings: FusionSettings) -> Scores:
    return weighted_sum(candidates, settings.alpha, settings.normalisation)


def cascade(candidates: Candidates, settings: FusionSettings) -> Scores:
    """The first side's pool in the second's order, then whatever else the second found."""
    first, second = candidates.sparse, candidates.dense
    if settings.first == "dense":
        first, second = second, first
    order = np.lexsort((first.ranks, -np.nan_to_num(second.scores, nan=-1), ~first.found))
    scores: Scores = 1 / (1 + order.argsort())
    return scores


def features(candidates: Candidates) -> Scores:
    """A row a candidate, a column for each of `LearnedWeights`."""
    sparse, dense, k = candidates.sparse, candidates.dense, _RANK_FEATURE_K
    trust = candidates.dense_trust
    return np.column_stack(
        [
            sparse.scaled(),
            dense.scaled() * trust,
            k / (k + sparse.ranks),
            k / (k + dense.ranks) * trust,
            sparse.found & dense.found,
        ]
    )


def learned(candidates: Candidates, settings: FusionSettings) -> Scores:
    scores: Scores = features(candidates) @ np.array([weight for _, weight in settings.learned])
    return scores


_METHODS = {
    "rrf": reciprocal_rank_fusion,
    "weighted": weighted,
    "cascade": cascade,
    "learned": learned,
}


def fuse(candidates: Candidates, settings: FusionSettings) -> tuple[Scores, Indices]:
    """Each candidate's fused score, and their order."""
    both = candidates.sparse.found.any() and candidates.dense.found.any()
    # With one list there is nothing to fuse, and no setting may disturb its order.
    scores = (
        _METHODS[settings.method](candidates, settings)
        if both
        else (reciprocal_rank_fusion(candidates, FusionSettings(k=settings.k)))
    )
    return scores, promoted_order(candidates, scores)


def promoted_order(candidates: Candidates, scores: Scores) -> Indices:
    """Best first, but for a few holders of rare identifiers, which are lifted."""
    if candidates.lifts.any():
        scores = (scores - scores.min()) / (np.ptp(scores) or 1)
        holders = best_first(np.where(candidates.lifts > 0, scores + candidates.lifts, -np.inf))
        scores[holders[:_MOST_PROMOTED]] += candidates.lifts[holders[:_MOST_PROMOTED]]
    order = best_first(scores)
    return order[candidates.found[order]]
