"""Each passage's vector and terms: sealed segments that snapshots share, and a small tail."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from twinrank.engine.columns import bitmap_of
from twinrank.engine.local.segment import Segment
from twinrank.engine.local.term_vectors import Field, TermVectors, term_hash
from twinrank.engine.protocol import KEYS

TAIL_ROWS = 2048
EXACT_ROWS = 4096
"""A view of this many rows, or fewer, is scanned exactly, however many others there are."""

_MERGE_WIDTH = 4
_LARGEST_MERGE = 300_000


@dataclass(frozen=True)
class Segments:
    """Immutable: each change returns a new index that shares the old one's segments."""

    sealed: tuple[Segment, ...] = ()
    tail: Segment | None = None

    @property
    def every(self) -> tuple[Segment, ...]:
        return self.sealed if self.tail is None else (*self.sealed, self.tail)

    @property
    def last_row(self) -> int:
        return self.every[-1].last_row if self.every else -1

    def nearest(
        self, query: NDArray[np.float32], permitted: BitMap, limit: int
    ) -> dict[int, float]:
        """Cosines by row, best first."""
        if not self.every:
            return {}
        # The quantizer is trained on hidden vectors too, so they affect what its shortlist misses.
        wanted = len(permitted) if len(permitted) <= EXACT_ROWS else limit
        found = [segment.nearest(query, permitted, wanted) for segment in self.every]
        rows, cosines = map(np.concatenate, zip(*found, strict=True))
        return self.best(rows, cosines, limit)

    def best(self, rows: NDArray[np.int64], scores: np.ndarray, limit: int) -> dict[int, float]:
        """Scores by row, best first. Ties go by passage id, which no other document affects."""
        if len(rows) > limit:
            [contenders] = (scores >= np.partition(scores, -limit)[-limit]).nonzero()
            rows, scores = rows[contenders], scores[contenders]
        order = np.argsort(-scores)
        if (np.diff(scores[order]) == 0).any():
            order = np.lexsort((self.keys(rows)["passage"], -scores))
        return dict(zip(rows[order[:limit]].tolist(), scores[order[:limit]].tolist(), strict=True))

    def postings(self, field: Field, term: str) -> BitMap:
        """The rows that have a term, hidden and dead ones included."""
        hashed = np.uint64(term_hash(term))
        found = [segment.postings(field, hashed) for segment in self.every]
        return bitmap_of(np.concatenate(found)) if found else BitMap()

    def locate(self, rows: NDArray[np.int64]) -> Iterator[tuple[Segment, NDArray[np.int32]]]:
        """The segments that hold some ascending rows, each with their positions in it."""
        ends = rows.searchsorted([segment.last_row for segment in self.every], "right").tolist()
        for segment, start, end in zip(self.every, [0, *ends], ends, strict=False):
            if start < end:
                yield segment, segment.positions(rows[start:end])

    def keys(self, rows: NDArray[np.int64]) -> np.ndarray:
        return self._gather(rows, "keys", np.empty(len(rows), KEYS))

    def vectors(self, rows: NDArray[np.int64], dimension: int) -> NDArray[np.float32]:
        return self._gather(rows, "vectors", np.empty((len(rows), dimension), np.float32))

    def _gather(self, rows: NDArray[np.int64], column: str, out: np.ndarray) -> np.ndarray:
        for segment in self.every:
            inside = (rows >= segment.first_row) & (rows <= segment.last_row)
            out[inside] = getattr(segment, column).take(segment.positions(rows[inside]), axis=0)
        return out

    def extended(
        self,
        keys: np.ndarray,
        vectors: NDArray[np.float32],
        terms: TermVectors,
        live: BitMap,
        folder: Path,
    ) -> "Segments":
        """With rows added at the end. The tail loses its dead rows, and is sealed when full."""
        if self.tail is not None:
            kept = self.tail.positions_of(live)
            added = np.arange(len(keys), dtype=np.int32)
            terms = TermVectors.joined([(self.tail.terms, kept), (terms, added)])
            keys = np.concatenate([self.tail.keys[kept], keys])
            vectors = np.concatenate([self.tail.vectors[kept], vectors])
        tail = Segment(keys, vectors, terms) if len(keys) else None
        if tail is None or len(tail) < TAIL_ROWS:
            return Segments(self.sealed, tail)
        return Segments((*self.sealed, Segment.seal(folder, [tail], live)))

    def worth_merging(self, live: BitMap) -> tuple[Segment, ...]:
        """Neighbours to rewrite as one: a segment that is a third dead, or several of a size."""
        for segment in self.sealed:
            if segment.rows.intersection_cardinality(live) * 3 < len(segment) * 2:
                return (segment,)
        for start in range(len(self.sealed) - _MERGE_WIDTH + 1):
            run = self.sealed[start : start + _MERGE_WIDTH]
            sizes = [len(segment) for segment in run]
            if max(sizes) * 2 <= sum(sizes) <= _LARGEST_MERGE:
                return run
        return ()

    def replacing(self, parts: tuple[Segment, ...], merged: tuple[Segment, ...]) -> "Segments":
        start = self.sealed.index(parts[0])
        sealed = (*self.sealed[:start], *merged, *self.sealed[start + len(parts) :])
        return Segments(sealed, self.tail)
