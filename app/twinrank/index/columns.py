"""Numbers beside rows."""

from array import array
from collections.abc import Sequence

import numpy as np
from pyroaring import BitMap


def bitmap_of(rows: np.ndarray) -> BitMap:
    return BitMap(array("I", rows.astype(np.uint32).tobytes()))


class Column:
    """An append-only buffer that doubles as it fills. Readers take `filled`, in one step."""

    def __init__(self) -> None:
        self._buffer = np.empty((2, 0))
        self.filled = self._buffer

    def add(self, number: float, rows: Sequence[int]) -> None:
        used = self.filled.shape[1]
        if (needed := used + len(rows)) > self._buffer.shape[1]:
            self._buffer = np.concatenate([self.filled, np.empty((2, needed))], axis=1)
        self._buffer[0, used:needed] = number
        self._buffer[1, used:needed] = rows
        self.filled = self._buffer[:, :needed]

    def between(self, low: float, high: float) -> BitMap:
        numbers, rows = self.filled
        return bitmap_of(rows[(numbers >= low) & (numbers <= high)])
