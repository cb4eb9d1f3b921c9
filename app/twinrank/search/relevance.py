"""How likely a passage is to answer, from evidence that does not depend on the other hits."""

import numpy as np

from twinrank.search.candidates import Scores


def estimate(coverage: Scores, closeness: Scores, logits: Scores, lifts: Scores) -> Scores:
    """`closeness` is the cosine on a scale where unrelated is 0 and a usual answer 1."""
    votes = np.array([6 * (coverage - 0.5), 7 * (closeness - 0.6), (logits + 4) / 2.5])
    odds: Scores = np.nanmean(votes, axis=0) + lifts
    return np.exp(-np.logaddexp(0, -odds))
