"""What every stage takes and returns: one query's passages, in order, with columns of scores."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from twinrank.domain.passages import StoredPassage
from twinrank.engine.protocol import KEYS
from twinrank.search.understand import Query

Scores: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

# Each column, with its value until a stage has set it.
_UNSET = {
    # Retrieve. A rank counts from 1, and is infinite if that retriever missed the passage.
    "sparse_rank": np.inf,
    "dense_rank": np.inf,
    "sparse_score": np.nan,  # BM25.
    "dense_score": np.nan,  # The cosine.
    # The same two on absolute scales, where an unrelated passage has 0 and a usual answer 1.
    "sparse_absolute": np.nan,
    "dense_absolute": np.nan,
    "identifier_boost": 0.0,
    "new_subject_boost": 0.0,
    # Fuse.
    "fused_score": np.nan,
    "fused_rank": np.inf,
    # Rerank. It may find no need to read all of its shortlist.
    "shortlisted": False,
    "logit": np.nan,
    "logit_absolute": np.nan,
    # Score, which looks at the leading passages alone.
    "score": np.nan,  # The probability that it answers.
    # Judge, which may reorder the leading passages and set their scores anew.
    "judged": False,
}
_COLUMNS = np.dtype([*KEYS.descr, *((name, type(value)) for name, value in _UNSET.items())])
_BLANK = np.array((0, 0, 0, *_UNSET.values()), _COLUMNS)


@dataclass(frozen=True, eq=False)
class RankedList:
    """Immutable: each method returns a new list."""

    query: Query
    table: NDArray[np.void]

    def __post_init__(self) -> None:
        self.table.flags.writeable = False

    @classmethod
    def of(cls, query: Query, keys: NDArray[np.void]) -> "RankedList":
        """With no scores yet. `keys` has the columns of `KEYS`."""
        blank = cls(query, _BLANK.repeat(len(keys)))
        return blank.assign(row=keys["row"], passage=keys["passage"], document=keys["document"])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.table[column]

    def assign(self, **columns: ArrayLike) -> "RankedList":
        table = self.table.take(np.arange(len(self)))  # Several times as fast as `copy`.
        for name, values in columns.items():
            table[name] = values
        return RankedList(self.query, table)

    def take(self, indices: Indices) -> "RankedList":
        return RankedList(self.query, self.table.take(indices))

    def where(self, mask: ArrayLike) -> "RankedList":
        return self.take(np.flatnonzero(mask))

    def head(self, count: int) -> "RankedList":
        return RankedList(self.query, self.table[:count])

    def order_by(self, scores: Scores) -> Indices:
        """Highest first. Ties go by passage id, which no other document affects."""
        return np.lexsort((self["passage"], -scores))

    def capped(self, per_document: int | None) -> "RankedList":
        """Without the passages that follow the first `per_document` of their document."""
        if per_document is None:
            return self
        return self.where(within_cap(self["document"].tolist(), per_document))

    def retrieved_to(self, sparse_depth: int, dense_depth: int) -> "RankedList":
        """The candidates of a shallower retrieval. A depth of 0 leaves a retriever out."""
        sparse = np.where(self["sparse_rank"] <= sparse_depth, self["sparse_rank"], np.inf)
        dense = np.where(self["dense_rank"] <= dense_depth, self["dense_rank"], np.inf)
        boosts = self["identifier_boost"] * bool(sparse_depth)
        shallower = self.assign(sparse_rank=sparse, dense_rank=dense, identifier_boost=boosts)
        return shallower.where(np.isfinite(sparse) | np.isfinite(dense) | (boosts > 0))


@dataclass(frozen=True, eq=False)
class Hit:
    """One line of a ranked list that may be returned, with its text."""

    query: Query
    columns: np.void
    passage: StoredPassage
    score: float
    queries: tuple[int, ...]
    """The numbers of the request's queries that found it."""

    @property
    def row(self) -> int:
        return int(self.columns["row"])


def interleaved(lists: Sequence[RankedList]) -> RankedList:
    """The lists of a message's several questions as one, for measuring: each takes a turn."""
    if len(lists) == 1:
        return lists[0]
    places = np.concatenate([np.arange(len(each)) for each in lists])
    table = np.concatenate([each.table for each in lists]).take(places.argsort(kind="stable"))
    _, first = np.unique(table["row"], return_index=True)
    return RankedList(lists[0].query, table.take(np.sort(first)))


def within_cap(documents: Iterable[Hashable], per_document: int | None) -> list[bool]:
    """For each passage in order, whether its document still has room for it."""
    taken: Counter[Hashable] = Counter()
    fits = []
    for document in documents:
        taken[document] += 1
        fits.append(per_document is None or taken[document] <= per_document)
    return fits
