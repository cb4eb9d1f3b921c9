"""What the retrievers found. Every later stage is a pure function of it and the logits."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Scores: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]


def best_first(scores: Scores) -> Indices:
    """Candidates are kept in order of passage id, so a stable sort breaks ties by it."""
    return np.argsort(-scores, kind="stable")


@dataclass(frozen=True)
class Side:
    """One retriever's view of every candidate."""

    ranks: Scores
    """From 1; infinite where it did not find the candidate."""
    scores: Scores
    """NaN where it did not score the candidate."""

    @property
    def found(self) -> NDArray[np.bool_]:
        return np.isfinite(self.ranks)

    def scaled(self) -> Scores:
        """Its best hit is 1; its worst, and all that it missed, 0."""
        hits = self.scores[self.found]
        if not len(hits) or hits.max() == hits.min():
            return self.found.astype(np.float64)
        return np.where(self.found, (self.scores - hits.min()) / (hits.max() - hits.min()), 0.0)


@dataclass(frozen=True)
class Candidates:
    rows: Indices
    documents: Indices
    sparse: Side
    dense: Side
    lifts: Scores
    """What each gains for holding rare identifiers of the query."""

    def __len__(self) -> int:
        return len(self.rows)
