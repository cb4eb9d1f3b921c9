"""The final order: the reranker's verdict, blended with the first stage's."""

from dataclasses import dataclass

import numpy as np

from twinrank.domain.profiles import RankingSettings
from twinrank.search.candidates import Candidates, Indices, Scores
from twinrank.search.fusion import weighted_scores

# The reranker's logits span about -12 to 12.
_LOGIT_SCALE = 12


@dataclass(frozen=True)
class Ranking:
    fused_scores: Scores
    fused_order: Indices
    logits: Scores
    """NaN for candidates that the reranker did not read."""
    order: Indices


def blend(
    candidates: Candidates, shortlist: Indices, logits: Scores, settings: RankingSettings
) -> Indices:
    """The shortlist, reordered. Alone the reranker spoils good lists, so the retrievers vote."""
    weight = settings.rerank.weight
    keys = weight * np.nan_to_num(logits / _LOGIT_SCALE).clip(-1, 1) + candidates.lifts
    keys += (1 - weight) * weighted_scores(candidates, settings.fusion)
    return shortlist[np.lexsort((shortlist, -keys[shortlist]))]
