"""What the retrievers found. Every later stage is a pure function of it and the logits."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from twinrank.domain.profiles import Normalisation

Scores: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

# The best of a hundred hits lies about this many standard deviations above the worst.
_SPREAD = 5


def best_first(scores: Scores) -> Indices:
    """Candidates are kept in order of passage id, so a stable sort breaks ties by it."""
    return np.argsort(-scores, kind="stable")


def within_cap(documents: Iterable[Hashable], per_document: int | None) -> list[bool]:
    """For each passage in order, whether its document still has room for it."""
    taken: Counter[Hashable] = Counter()
    fits = []
    for document in documents:
        taken[document] += 1
        fits.append(per_document is None or taken[document] <= per_document)
    return fits


@dataclass(frozen=True)
class Quota:
    limit: int
    per_document: int | None = None


@dataclass(frozen=True)
class Side:
    """One retriever's view of every candidate."""

    ranks: Scores
    """From 1; infinite where it did not find the candidate."""
    scores: Scores
    """NaN where it did not score the candidate."""
    zero: float = 0.0
    unit: float = 1.0
    """With `zero`, a scale on which a usual answer has about 1, whatever else was found."""

    @property
    def found(self) -> NDArray[np.bool_]:
        return np.isfinite(self.ranks)

    @property
    def absolute(self) -> Scores:
        return (self.scores - self.zero) / self.unit

    def scaled(self, normalisation: Normalisation = "minmax") -> Scores:
        """Unless absolute, its worst hit and all that it missed are 0, and its best about 1."""
        if normalisation == "absolute":
            return np.nan_to_num(self.absolute)
        found = self.found
        hits = self.scores[found]
        if not len(hits) or hits.max() == hits.min():
            return found.astype(np.float64)
        unit = hits.max() - hits.min() if normalisation == "minmax" else _SPREAD * hits.std()
        return np.where(found, (self.scores - hits.min()) / unit, 0.0)

    def within(self, depth: int) -> "Side":
        return replace(self, ranks=np.where(self.ranks <= depth, self.ranks, np.inf))


@dataclass(frozen=True)
class Candidates:
    rows: Indices
    documents: Indices
    sparse: Side
    dense: Side
    lifts: Scores
    """What each gains for holding rare identifiers of the query."""
    dense_trust: float = 1.0
    """Less than 1 where the embedder is weak in the question's language."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def found(self) -> NDArray[np.bool_]:
        return self.sparse.found | self.dense.found | (self.lifts > 0)

    def within(self, sparse_depth: int, dense_depth: int) -> "Candidates":
        """What a shallower search would have found; a depth of 0 leaves a side out."""
        return replace(
            self,
            sparse=self.sparse.within(sparse_depth),
            dense=self.dense.within(dense_depth),
            lifts=self.lifts if sparse_depth else np.zeros(len(self)),
        )

    def capped(self, order: Indices, per_document: int | None) -> Indices:
        if per_document is None:
            return order
        return order.compress(within_cap(self.documents[order].tolist(), per_document))
