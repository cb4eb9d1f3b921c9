"""Finds the sets that are alike, without comparing every pair."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from twinrank.load import allowance
from twinrank.text.fingerprints import short_hash

Hashes = NDArray[np.uint32]
"""A set of strings, as their hashes in order."""

_BANDS, _BAND_HASHES = 30, 4
# A template that is everywhere would otherwise take quadratic time.
_MOST_NEIGHBOURS = 50


def hashes_of(members: Iterable[str]) -> Hashes:
    return np.unique(np.fromiter(map(short_hash, members), np.uint32))


def jaccard_of_hashes(first: Hashes, second: Hashes) -> float:
    """Jaccard's similarity, in time that follows the smaller set."""
    few, many = sorted((first, second), key=len)
    if not len(few):
        return 0.0
    shared = int(np.count_nonzero(many.take(many.searchsorted(few), mode="clip") == few))
    return shared / (len(few) + len(many) - shared)


class LshIndex:
    """Locality-sensitive hashing, in arrays: a few hundred bytes for a set of any size."""

    def __init__(self) -> None:
        self._keys = array("I")

    def add(self, members: Iterable[str]) -> None:
        sketch = RMinHash(_BANDS * _BAND_HASHES, 0)
        sketch.update(list(members))
        bands = zip(*[iter(sketch.digest())] * _BAND_HASHES, strict=True)
        self._keys.extend(hash(band) & 0xFFFFFFFF for band in bands)

    def pairs(self) -> Iterator[tuple[int, int]]:
        """Candidate pairs of set numbers, the earlier set first."""
        keys = np.asarray(self._keys).reshape(-1, _BANDS).T
        # In each band: the sets in the order of their keys, and where each one's bucket starts.
        orders, starts = np.empty_like(keys), np.empty_like(keys)
        earlier = np.empty_like(keys, np.uint8)
        for band, row in enumerate(keys):
            orders[band] = order = row.argsort(kind="stable")
            starts[band, order] = start = row[order].searchsorted(row[order])
            earlier[band, order] = (np.arange(len(row)) - start).clip(max=_MOST_NEIGHBOURS)
        for later in np.flatnonzero(earlier.any(axis=0)).tolist():
            allowance().check()
            buckets = zip(
                orders, starts[:, later].tolist(), earlier[:, later].tolist(), strict=True
            )
            found = np.concatenate([order[at : at + count] for order, at, count in buckets])
            for first in np.unique(found)[:_MOST_NEIGHBOURS].tolist():
                yield first, later
