"""Product quantization to 4-bit codes, which FAISS's FastScan reads far faster than vectors."""

from typing import Self

import faiss
import numpy as np
from numpy.typing import NDArray

_FEWEST_CODES = 96
_MOST_VALUES_A_CODE = 4
_TRAINING_ROWS = 2048
_TRAINING_ROUNDS = 10


class QuantizedVectors:
    """Its scores are approximate, so it only shortlists the vectors to score exactly."""

    def __init__(self, index: faiss.Index) -> None:
        self._index = index

    @classmethod
    def of(cls, vectors: NDArray[np.float32]) -> Self:
        count, dimension = vectors.shape
        widest = min(max(dimension // _FEWEST_CODES, 1), _MOST_VALUES_A_CODE)
        width = max(each for each in range(1, widest + 1) if dimension % each == 0)
        # On unit vectors, L2 distance ranks as the cosine does. Its quantization error is smaller
        # for vectors near the query, so it needs half as many codes as the inner product.
        index = faiss.IndexPQFastScan(dimension, dimension // width, 4, faiss.METRIC_L2)
        index.pq.cp.niter = _TRAINING_ROUNDS
        index.pq.cp.min_points_per_centroid = 1
        faiss.omp_set_num_threads(1)
        index.train(vectors[:: max(1, count // _TRAINING_ROWS)])
        index.add(vectors)
        return cls(index)

    @classmethod
    def from_bytes(cls, saved: NDArray[np.uint8]) -> Self:
        return cls(faiss.deserialize_index(saved))

    def to_bytes(self) -> NDArray[np.uint8]:
        saved: NDArray[np.uint8] = faiss.serialize_index(self._index)
        return saved

    def shortlist(
        self, query: NDArray[np.float32], among: NDArray[np.int32] | None, limit: int
    ) -> NDArray[np.int32]:
        """Positions, ascending. `among` is those to choose from, if not all."""
        selector = None
        if among is not None:
            mask = np.zeros(self._index.ntotal, dtype=bool)
            mask[among] = True
            selector = faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))
        parameters = faiss.SearchParameters(sel=selector)
        _, [found] = self._index.search(query[None], limit, params=parameters)
        positions: NDArray[np.int32] = np.sort(found[found >= 0]).astype(np.int32)
        return positions
