"""How likely a passage is to answer, from evidence that does not depend on the other hits."""

import math
from dataclasses import dataclass

import numpy as np

from twinrank.search.candidates import Scores

# Logistic models, one for each set of evidence at hand; `docs/benchmarks.md` says how they were
# fitted. Indexed by [has a logit][has a cosine].
_WEIGHTS = np.array(
    [
        # bias, coverage, closeness, logit, haystack
        [[-4.1, 9.7, 0.0, 0.00, -0.5], [-4.6, 3.9, 5.3, 0.00, -1.4]],
        [[+3.7, 0.0, 0.0, 0.60, -1.5], [+0.2, 0.0, 3.9, 0.39, -1.8]],
    ]
)
_SMALL_SCOPE, _LARGE_SCOPE = 100, 30_000


@dataclass(frozen=True)
class Evidence:
    """About some passages. NaN marks a model that did not run, or does not know the language."""

    coverage: Scores
    closeness: Scores
    """The cosine, on a scale where an unrelated passage has 0 and a usual answer 1."""
    logits: Scores
    lifts: Scores
    passages_in_scope: int

    def relevance(self) -> Scores:
        # The more passages there are, the better the best of them looks by chance.
        size = min(max(self.passages_in_scope, _SMALL_SCOPE), _LARGE_SCOPE)
        haystack = math.log10(size / _SMALL_SCOPE)
        columns = np.broadcast_arrays(1, self.coverage, self.closeness, self.logits, haystack)
        weights = _WEIGHTS[np.isfinite(self.logits) * 1, np.isfinite(self.closeness) * 1]
        odds: Scores = np.nansum(weights * np.column_stack(columns), axis=1) + self.lifts
        return probability(odds)


def probability(log_odds: Scores) -> Scores:
    return np.exp(-np.logaddexp(0, -log_odds))
