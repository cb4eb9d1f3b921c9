"""What the audit has worked out about each article, kept on disk until it is compared."""

import pickle
from array import array
from functools import lru_cache
from typing import IO, Generic, TypeVar

Item = TypeVar("Item")

# Enough for an item and all of its neighbours.
_CACHED = 64


class ScratchList(Generic[Item]):
    """Items in a temporary file, which several lists may share."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q")
        self._cached = lru_cache(_CACHED)(self._read)

    def append(self, item: Item) -> None:
        self._offsets.append(self._file.seek(0, 2))
        pickle.dump(item, self._file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: int) -> Item:
        return self._cached(number)

    def _read(self, number: int) -> Item:
        self._file.seek(self._offsets[number])
        item: Item = pickle.load(self._file)
        return item
