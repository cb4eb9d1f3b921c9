"""An immutable run of passages: their vectors, which FAISS searches, and their terms."""

import uuid
import zlib
from collections.abc import Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Self

import faiss
import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from twinrank.engine.columns import bitmap_of
from twinrank.engine.local.quantization import QuantizedVectors
from twinrank.engine.local.term_vectors import FIELDS, Field, Lengths, Postings, TermVectors

QUANTIZED_ROWS = 2048
"""A sealed segment this long also gets product-quantized codes."""

# Reading one vector takes as long as scanning this many codes.
_CODES_A_VECTOR = 64
_POST_FILTER_SHARE = 1 / 4
_RESCORED_PER_HIT = 6
_FEWEST_RESCORED = 600
_COPY_ROWS = 16_384
_NO_CODES = np.empty(0, np.uint8)
_NO_ROWS = np.empty(0, np.uint32)
# A sealed segment has a file for each of these arrays. The large ones are mapped.
_ARRAYS = "keys", "vectors", "codes", "vocabulary", "tokens", "lengths", "starts", "holders"
_MAPPED = "vectors", "tokens", "holders"


class Segment:
    """Rows ascend. A sealed segment has a `name`, and maps its large arrays from files."""

    def __init__(
        self,
        keys: np.ndarray,
        vectors: NDArray[np.float32],
        terms: TermVectors,
        name: str = "",
        codes: NDArray[np.uint8] = _NO_CODES,
        postings: Postings | None = None,
    ) -> None:
        self.keys, self.vectors, self.terms, self.name = keys, vectors, terms, name
        self._postings = postings
        self._quantized = QuantizedVectors.from_bytes(codes) if len(codes) else None
        self.rows = bitmap_of(keys["row"])
        self.first_row, self.last_row = int(keys["row"][0]), int(keys["row"][-1])
        self._position = np.zeros(self.last_row - self.first_row + 1, dtype=np.int32)
        self._position[keys["row"] - self.first_row] = np.arange(len(keys))

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def open(cls, folder: Path, name: str) -> Self:
        """Raises `ValueError`, `EOFError` or `OSError` if the files are damaged."""
        arrays = [_load(folder, name, array) for array in _ARRAYS]
        if not name.endswith(_checksum(*arrays)):
            raise ValueError(f"segment {name} does not match its checksum")
        keys, vectors, codes, vocabulary, tokens, lengths, starts, holders = arrays
        terms = TermVectors(vocabulary, tokens, lengths)
        return cls(keys, vectors, terms, name, codes, Postings(starts, holders))

    @classmethod
    def seal(cls, folder: Path, parts: Sequence["Segment"], live: BitMap) -> Self:
        """Write the live rows of `parts` as one segment, without holding all their vectors."""
        kept = [(part, part.positions_of(live)) for part in parts]
        keys = np.concatenate([part.keys[positions] for part, positions in kept])
        draft = folder / f"{uuid.uuid4().hex}.draft"
        shape = len(keys), parts[0].vectors.shape[1]
        with draft.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for part, positions in kept:
                for start in range(0, len(positions), _COPY_ROWS):
                    file.write(part.vectors[positions[start : start + _COPY_ROWS]].tobytes())
        vectors = np.load(draft, mmap_mode="r")
        codes = (
            QuantizedVectors.of(vectors).to_bytes() if len(keys) >= QUANTIZED_ROWS else _NO_CODES
        )
        terms = TermVectors.joined([(part.terms, positions) for part, positions in kept])
        postings = Postings.of(terms, keys["row"])
        arrays: tuple[np.ndarray, ...] = (
            keys,
            vectors,
            codes,
            terms.vocabulary,
            terms.tokens,
            terms.lengths,
            postings.starts,
            postings.rows,
        )
        name = f"{draft.stem}-{_checksum(*arrays)}"
        for array, content in zip(_ARRAYS, arrays, strict=True):
            if content is not vectors:
                np.save(folder / f"{name}.{array}.npy", content)
        draft.rename(folder / f"{name}.vectors.npy")
        return cls.open(folder, name)

    @cached_property
    def lengths(self) -> dict[Field, Lengths]:
        columns = zip(FIELDS, self.terms.lengths.T, strict=True)
        return {field: Lengths(self.keys["row"], column) for field, column in columns}

    def postings(self, field: Field, hashed: np.uint64) -> NDArray[np.uint32]:
        """The rows that have the term with this hash."""
        number = self.terms.number_of(hashed)
        if number is None:
            return _NO_ROWS
        # The tail changes with every write, so its postings wait until a search needs them.
        self._postings = self._postings or Postings.of(self.terms, self.keys["row"])
        return self._postings.of_term(field, number)

    def positions(self, rows: np.ndarray) -> NDArray[np.int32]:
        """Where `rows` are, all of which this segment holds."""
        positions: NDArray[np.int32] = self._position[rows - self.first_row]
        return positions

    def positions_of(self, rows: BitMap) -> NDArray[np.int32]:
        return self.positions(np.asarray((rows & self.rows).to_array()))

    def nearest(
        self, query: NDArray[np.float32], permitted: BitMap, limit: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Permitted rows among which are the best `limit`, and their cosines."""
        count = self.rows.intersection_cardinality(permitted)
        # The setting is per thread, and searches bring their own parallelism.
        faiss.omp_set_num_threads(1)
        positions = self._shortlist(query, permitted, count, limit).astype(np.int64)
        cosines = np.empty(len(positions), np.float32)
        # This works out each cosine alone, so its last digits do not depend on the other rows.
        pointer = faiss.swig_ptr
        faiss.fvec_inner_products_by_idx(
            pointer(cosines), pointer(query), pointer(self.vectors), pointer(positions),
            len(query), 1, len(positions),
        )  # fmt: skip
        return self.keys["row"][positions], cosines

    def _shortlist(
        self, query: NDArray[np.float32], permitted: BitMap, count: int, limit: int
    ) -> NDArray[np.int32]:
        """The positions to score exactly, of the `count` permitted."""
        wanted, share = max(limit * _RESCORED_PER_HIT, _FEWEST_RESCORED), count / len(self)
        if not self._quantized or count <= wanted + len(self) / _CODES_A_VECTOR:
            return np.arange(count, dtype=np.int32) if share == 1 else self.positions_of(permitted)
        if share == 1:
            return self._quantized.shortlist(query, None, wanted)
        if share >= _POST_FILTER_SHARE:
            # A mask takes as long to make as the scan, so first try filtering after the scan.
            best = self._quantized.shortlist(query, None, int(1.5 * wanted / share))
            kept = self.positions_of(permitted & bitmap_of(self.keys["row"][best]))
            if len(kept) >= wanted:
                return kept
        return self._quantized.shortlist(query, self.positions_of(permitted), wanted)


def _load(folder: Path, name: str, array: str) -> np.ndarray:
    path = folder / f"{name}.{array}.npy"
    return np.asarray(np.load(path, mmap_mode="r" if array in _MAPPED else None))


def _checksum(*arrays: np.ndarray) -> str:
    return f"{reduce(lambda crc, array: zlib.crc32(array.data, crc), arrays, 0):08x}"
