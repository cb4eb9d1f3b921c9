"""Numbers beside rows."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap


def bitmap_of(rows: np.ndarray) -> BitMap:
    return BitMap(array("I", rows.astype(np.uint32, copy=False).tobytes()))


class Column:
    """Append-only buffers that double as they fill. Readers take `filled`, in one step."""

    def __init__(self) -> None:
        self._numbers: NDArray[np.float64] = np.empty(0)
        self._rows: NDArray[np.uint32] = np.empty(0, np.uint32)
        self.filled = self._numbers, self._rows

    def add(self, number: float, rows: Sequence[int]) -> None:
        used = len(self.filled[0])
        if (needed := used + len(rows)) > len(self._rows):
            self._numbers = np.resize(self._numbers, used + needed)
            self._rows = np.resize(self._rows, used + needed)
        self._numbers[used:needed] = number
        self._rows[used:needed] = rows
        self.filled = self._numbers[:needed], self._rows[:needed]

    def between(self, low: float, high: float) -> BitMap:
        numbers, rows = self.filled
        return bitmap_of(rows.compress((numbers >= low) & (numbers <= high)))
