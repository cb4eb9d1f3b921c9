"""Makes one list of the two retrievers' findings."""

import numpy as np

from twinrank.domain.profiles import FusionSettings
from twinrank.search.candidates import Candidates, Indices, Scores, best_first
from twinrank.search.identifier_rule import DECISIVE_LIFT

_MOST_PROMOTED = 10


def reciprocal_rank_fusion(candidates: Candidates, settings: FusionSettings) -> Scores:
    """Cormack, Clarke and Buettcher, SIGIR 2009."""
    sparse = settings.sparse_weight / (settings.k + candidates.sparse.ranks)
    return sparse + settings.dense_weight / (settings.k + candidates.dense.ranks)


def weighted_scores(candidates: Candidates, settings: FusionSettings) -> Scores:
    dense, sparse = candidates.dense, candidates.sparse
    # A side that found nothing, or did not run, leaves the whole say to the other.
    alpha = settings.alpha if dense.found.any() and sparse.found.any() else float(dense.found.any())
    return alpha * dense.scaled() + (1 - alpha) * sparse.scaled()


def fuse(candidates: Candidates, settings: FusionSettings) -> tuple[Scores, Indices]:
    """Each candidate's fused score, and their order with holders of rare identifiers promoted."""
    scores = reciprocal_rank_fusion(candidates, settings)
    order = best_first(scores)
    if not candidates.lifts.any():
        return scores, order
    lifted = scores / (scores.max() or 1) / DECISIVE_LIFT + candidates.lifts
    holders = [index for index in best_first(lifted) if candidates.lifts[index]]
    unpromoted = holders[_MOST_PROMOTED:]
    lifted[unpromoted] -= candidates.lifts[unpromoted]
    return scores, np.lexsort((np.arange(len(scores)), -lifted))
