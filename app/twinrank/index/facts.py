"""Which rows each fact is true of: the dictionary that conditions are resolved against."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeAlias

from pyroaring import BitMap

from twinrank.domain.access import REQUIRE_FIELD
from twinrank.domain.conditions import (
    EVERYTHING,
    NOTHING,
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
from twinrank.domain.metadata import DOCUMENT_ID_FIELD, text_field
from twinrank.index.columns import Column
from twinrank.index.translations import Translations

Resolved: TypeAlias = Condition
"""A condition of `HasAny`, `Between`, `AllOf`, `AnyOf` and `Not` alone, naming known values."""

_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "$contains": operator.contains,
    "$prefix": str.startswith,
    "$suffix": str.endswith,
}
_NO_VALUES: dict[str, BitMap] = {}


class FactIndex:
    """It only grows, so every snapshot shares it and differs only in its live rows.

    One thread adds while others read. Each step that they share is one call under the GIL.
    """

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, BitMap]] = defaultdict(dict)
        self._scales: dict[str, Column] = defaultdict(Column)
        self.translations = Translations()
        self._sets_by_first_member: dict[str, list[tuple[frozenset[str], str]]] = defaultdict(list)

    def add(
        self, document: Document, rows: range, facts: Iterable[Fact], measures: Iterable[Measure]
    ) -> None:
        original = self.rows_of(document.translation_of) if document.translation_of else BitMap()
        self.translations.add(document.id, document.translation_of, rows, original)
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

    def rows_of(self, document_id: str) -> BitMap:
        """Those of every version of the document, live or not."""
        return self._rows.get(text_field(DOCUMENT_ID_FIELD), _NO_VALUES).get(document_id, BitMap())

    def resolve(self, condition: Condition) -> Resolved:
        """Parts that no document could meet, or fail, are folded away."""
        match condition:
            case HasAny(field, values):
                return _any(field, filter(self._rows.get(field, _NO_VALUES).__contains__, values))
            case HasText(field, where, text):
                test = _TEXT_TESTS[where]
                return _any(field, (value for value in self.values(field) if test(value, text)))
            case HasSubset(field, held):
                sets = self._sets_by_first_member
                possible = (each for first in held if first in sets for each in sets[first])
                return _any(field, (value for members, value in possible if members <= held))
            case AllOf(parts) | AnyOf(parts):
                neutral = type(condition)(())
                resolved = tuple(part for part in map(self.resolve, parts) if part != neutral)
                if (decisive := _negated(neutral)) in resolved:
                    return decisive
                return resolved[0] if len(resolved) == 1 else type(condition)(resolved)
            case Not(part):
                return _negated(self.resolve(part))
            case Between(field):
                return condition if field in self._scales else NOTHING

    def rows(self, condition: Resolved, among: BitMap) -> BitMap:
        match condition:
            case HasAny(field, values):
                known = self._rows.get(field, _NO_VALUES)
                return BitMap.union(BitMap(), *map(known.__getitem__, values)) & among
            case Between(field, low, high):
                return self._scales[field].between(low, high) & among
            case AllOf(parts):
                for part in parts:
                    among = self.rows(part, among)
                return among
            case AnyOf(parts):
                return BitMap.union(BitMap(), *(self.rows(part, among) for part in parts))
            case Not(part):
                return among - self.rows(part, among)
        raise TypeError(f"{type(condition).__name__} must be resolved first")


def _any(field: str, values: Iterable[str]) -> Resolved:
    known = frozenset(values)
    return HasAny(field, known) if known else NOTHING


def _negated(condition: Resolved) -> Resolved:
    if condition == EVERYTHING:
        return NOTHING
    return EVERYTHING if condition == NOTHING else Not(condition)


def meets(document: Document, condition: Condition) -> bool:
    """A condition on one document, with the very meaning that it has in a search."""
    if condition == EVERYTHING:
        return True
    index = FactIndex()
    index.add(document, range(1), *document.describe())
    return bool(index.rows(index.resolve(condition), BitMap([0])))
