"""How likely a passage is to answer, from evidence that does not depend on the other hits."""

from dataclasses import dataclass

import numpy as np

from twinrank.search.candidates import Scores


@dataclass(frozen=True)
class Evidence:
    """About some passages. NaN marks a model that did not run, or does not know the language."""

    coverage: Scores
    closeness: Scores
    """The cosine, on a scale where an unrelated passage has 0 and a usual answer 1."""
    logits: Scores
    lifts: Scores

    def relevance(self) -> Scores:
        votes = np.array(
            [6 * (self.coverage - 0.5), 7 * (self.closeness - 0.6), (self.logits + 4) / 2.5]
        )
        odds: Scores = np.nanmean(votes, axis=0) + self.lifts
        return np.exp(-np.logaddexp(0, -odds))
