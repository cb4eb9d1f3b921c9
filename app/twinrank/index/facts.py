"""Which rows each fact is true of: the dictionary that conditions are resolved against."""

import operator
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from pyroaring import BitMap

from twinrank.domain.access import REQUIRE_FIELD
from twinrank.domain.conditions import (
    EVERYTHING,
    SET_SEPARATOR,
    AllOf,
    AnyOf,
    Between,
    Condition,
    Fact,
    HasAny,
    HasSubset,
    HasText,
    Measure,
    Not,
)
from twinrank.domain.documents import Document

Resolved: TypeAlias = Condition
"""A condition of `HasAny`, `Between`, `AllOf`, `AnyOf` and `Not` alone, naming known values."""

_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "$contains": operator.contains,
    "$prefix": str.startswith,
    "$suffix": str.endswith,
}
_NO_VALUES: dict[str, BitMap] = {}


def bitmap_of(rows: np.ndarray) -> BitMap:
    return BitMap(array("I", rows.astype(np.uint32).tobytes()))


class _Scale:
    """One field's numbers beside their rows, in a buffer that doubles as it fills."""

    def __init__(self) -> None:
        self._buffer = np.empty((2, 0))
        self._filled = self._buffer

    def add(self, number: float, rows: range) -> None:
        used = self._filled.shape[1]
        if (needed := used + len(rows)) > self._buffer.shape[1]:
            self._buffer = np.concatenate([self._filled, np.empty((2, needed))], axis=1)
        self._buffer[0, used:needed] = number
        self._buffer[1, used:needed] = rows
        self._filled = self._buffer[:, :needed]

    def between(self, low: float, high: float) -> BitMap:
        numbers, rows = self._filled
        return bitmap_of(rows[(numbers >= low) & (numbers <= high)])


class FactIndex:
    """It only grows, so every snapshot shares it and differs only in its live rows.

    One thread adds while others read. Each step that they share is one call under the GIL.
    """

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, BitMap]] = defaultdict(dict)
        self._scales: dict[str, _Scale] = defaultdict(_Scale)
        self._sets_by_first_member: dict[str, list[tuple[frozenset[str], str]]] = defaultdict(list)

    def add(self, rows: range, facts: Iterable[Fact], measures: Iterable[Measure]) -> None:
        for field, value in facts:
            values = self._rows[field]
            if value not in values:
                values[value] = BitMap()
                if field == REQUIRE_FIELD:
                    members = value.split(SET_SEPARATOR)
                    self._sets_by_first_member[members[0]].append((frozenset(members), value))
            values[value].add_range(rows.start, rows.stop)
        for field, number in measures:
            self._scales[field].add(number, rows)

    def values(self, field: str) -> list[str]:
        return list(self._rows.get(field, _NO_VALUES))

    def resolve(self, condition: Condition) -> Resolved:
        match condition:
            case HasAny(field, values):
                known = self._rows.get(field, _NO_VALUES)
                return HasAny(field, frozenset(filter(known.__contains__, values)))
            case HasText(field, where, text):
                test = _TEXT_TESTS[where]
                return HasAny(field, frozenset(v for v in self.values(field) if test(v, text)))
            case HasSubset(field, held):
                sets = self._sets_by_first_member
                possible = (each for first in held if first in sets for each in sets[first])
                return HasAny(field, frozenset(v for members, v in possible if members <= held))
            case AllOf(parts) | AnyOf(parts):
                resolved = tuple(map(self.resolve, parts))
                return resolved[0] if len(resolved) == 1 else type(condition)(resolved)
            case Not(part):
                return Not(self.resolve(part))
            case Between():
                return condition

    def rows(self, condition: Resolved, among: BitMap) -> BitMap:
        match condition:
            case HasAny(field, values):
                known = self._rows.get(field, _NO_VALUES)
                return BitMap.union(BitMap(), *map(known.__getitem__, values)) & among
            case Between(field, low, high):
                scale = self._scales.get(field)
                return scale.between(low, high) & among if scale else BitMap()
            case AllOf(parts):
                for part in parts:
                    among = self.rows(part, among)
                return among
            case AnyOf(parts):
                return BitMap.union(BitMap(), *(self.rows(part, among) for part in parts))
            case Not(part):
                return among - self.rows(part, among)
        raise TypeError(f"{type(condition).__name__} must be resolved first")


def meets(document: Document, condition: Condition) -> bool:
    """A condition on one document, with the very meaning that it has in a search."""
    if condition == EVERYTHING:
        return True
    index = FactIndex()
    index.add(range(1), *document.describe())
    return bool(index.rows(index.resolve(condition), BitMap([0])))
