"""An immutable run of vectors, searched by FAISS."""

import uuid
import zlib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Self

import faiss
import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from twinrank.index.columns import bitmap_of
from twinrank.index.sketch import Sketch

KEYS = np.dtype([("row", np.int64), ("passage", np.uint64), ("document", np.int64)])
"""What ranking needs to know of a passage: its row, its id, and its document's first row."""

SKETCH_ROWS = 2048
"""A sealed segment this long gets a sketch."""

# Reading one vector takes as long as scanning this many codes.
_CODES_A_VECTOR = 64
_SIFTED_SHARE = 1 / 4
_RESCORED_PER_HIT = 6
_FEWEST_RESCORED = 600
_COPY_ROWS = 16_384
_NO_CODES = np.empty(0, np.uint8)


class Segment:
    """Rows ascend. A sealed segment has a `name`, and its vectors are mapped from its files."""

    def __init__(
        self,
        keys: np.ndarray,
        vectors: NDArray[np.float32],
        name: str = "",
        codes: NDArray[np.uint8] = _NO_CODES,
    ) -> None:
        self.keys, self.vectors, self.name = keys, vectors, name
        self._sketch = Sketch.from_bytes(codes) if len(codes) else None
        self.rows = bitmap_of(keys["row"])
        self.first_row, self.last_row = int(keys["row"][0]), int(keys["row"][-1])
        self._position = np.zeros(self.last_row - self.first_row + 1, dtype=np.int32)
        self._position[keys["row"] - self.first_row] = np.arange(len(keys))

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def open(cls, folder: Path, name: str) -> Self:
        """Raises `ValueError`, `EOFError` or `OSError` if the files are damaged."""
        keys = np.load(folder / f"{name}.keys.npy")
        vectors = np.load(folder / f"{name}.vectors.npy", mmap_mode="r")
        codes = np.load(folder / f"{name}.codes.npy")
        if not name.endswith(_checksum(keys, vectors, codes)):
            raise ValueError(f"segment {name} does not match its checksum")
        return cls(keys, np.asarray(vectors), name, codes)

    @classmethod
    def seal(cls, folder: Path, parts: Sequence["Segment"], live: BitMap) -> Self:
        """Write the live rows of `parts` as one segment, without holding them all in memory."""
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
        codes = Sketch.of(vectors).to_bytes() if len(keys) >= SKETCH_ROWS else _NO_CODES
        name = f"{draft.stem}-{_checksum(keys, vectors, codes)}"
        np.save(folder / f"{name}.codes.npy", codes)
        np.save(folder / f"{name}.keys.npy", keys)
        draft.rename(folder / f"{name}.vectors.npy")
        return cls(keys, np.asarray(vectors), name, codes)

    def positions(self, rows: np.ndarray) -> NDArray[np.int32]:
        """Where `rows` are, all of which this segment holds."""
        positions: NDArray[np.int32] = self._position[rows - self.first_row]
        return positions

    def positions_of(self, rows: BitMap) -> NDArray[np.int32]:
        return self.positions(np.asarray((rows & self.rows).to_array()))

    def nearest(
        self, query: NDArray[np.float32], permitted: BitMap, limit: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The best permitted rows, and their cosines."""
        count = self.rows.intersection_cardinality(permitted)
        limit = min(limit, count)
        cosines, found = np.empty(limit, np.float32), np.empty(limit, np.int64)
        if limit:
            # The setting is per thread, and searches bring their own parallelism.
            faiss.omp_set_num_threads(1)
            among = self._shortlist(query, permitted, count, limit)
            selector = None if among is None else faiss.IDSelectorArray(among)
            pointer = faiss.swig_ptr
            faiss.knn_inner_product(
                pointer(query), pointer(self.vectors), len(query), 1, len(self), limit,
                pointer(cosines), pointer(found), selector,
            )  # fmt: skip
        # FAISS pads with -1, which as an index would name the last row.
        real = found >= 0
        return self.keys["row"][found[real]], cosines[real]

    def _shortlist(
        self, query: NDArray[np.float32], permitted: BitMap, count: int, limit: int
    ) -> NDArray[np.int32] | None:
        """The positions that deserve an exact look, of the `count` permitted; `None` for all."""
        wanted, share = max(limit * _RESCORED_PER_HIT, _FEWEST_RESCORED), count / len(self)
        if not self._sketch or count <= wanted + len(self) / _CODES_A_VECTOR:
            return None if share == 1 else self.positions_of(permitted)
        if share == 1:
            return self._sketch.likeliest(query, None, wanted)
        if share >= _SIFTED_SHARE:
            # A mask takes as long to make as the scan. The best of all usually hold enough.
            best = self._sketch.likeliest(query, None, int(1.5 * wanted / share))
            kept = self.positions_of(permitted & bitmap_of(self.keys["row"][best]))
            if len(kept) >= wanted:
                return kept
        return self._sketch.likeliest(query, self.positions_of(permitted), wanted)


def _checksum(*arrays: np.ndarray) -> str:
    return f"{reduce(lambda crc, array: zlib.crc32(array.data, crc), arrays, 0):08x}"
