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

    @classmethod
    def of(cls, numbers: NDArray[np.float64], rows: NDArray[np.uint32]) -> "Column":
        column = cls()
        column._numbers, column._rows = column.filled = numbers, rows
        return column

    def __len__(self) -> int:
        return len(self.filled[1])

    def among(self, live: BitMap) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
        """Copies of the numbers and rows, without the rows that are not live."""
        numbers, rows = self.filled
        kept = np.isin(rows, (bitmap_of(rows) & live).to_array())
        return numbers[kept], rows[kept]

    def count(self, low: float, high: float) -> int:
        numbers, _ = self.filled
        return int(np.count_nonzero((numbers >= low) & (numbers <= high)))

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
