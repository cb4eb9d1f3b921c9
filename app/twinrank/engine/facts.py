"""Which rows each fact is true of: the dictionary that conditions are resolved against."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, compress, islice, repeat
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
from twinrank.engine.batches import Item, batches
from twinrank.engine.columns import Column
from twinrank.engine.translations import Translations
from twinrank.load import allowance

Resolved: TypeAlias = Condition
"""A condition that names known values alone. It has no `HasSubset`, and a `HasText` only where
that matches too many values to name."""

MOST_NAMED = 1024

_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "$contains": operator.contains,
    "$prefix": str.startswith,
    "$suffix": str.endswith,
}
_NO_VALUES: dict[str, BitMap] = {}
_RANGE_ROWS_A_TERM = 16
_FACT_BYTES, _MEASURE_BYTES = 200, 12
_DEAD_SHARE = 1 / 8


class FactIndex:
    """It only grows, so snapshots share it and differ only in their live rows. Once enough of it
    is dead, later snapshots get a `compacted` copy, and it goes with the last of the earlier ones.

    One thread adds while others read. Each step that they share is one call under the GIL.
    """

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, BitMap]] = defaultdict(dict)
        self._scales: dict[str, Column] = defaultdict(Column)
        self.translations = Translations()
        self._sets_by_first_member: dict[str, list[tuple[frozenset[str], str]]] = defaultdict(list)
        self._bytes_by_document: dict[str, int] = {}
        self._bytes = self._dead_bytes = 0

    def add(
        self,
        document: Document,
        rows: range,
        facts: Collection[Fact],
        measures: Collection[Measure],
    ) -> None:
        size = sum(_FACT_BYTES + len(field) + len(value) for field, value in facts)
        size += _MEASURE_BYTES * len(measures) * len(rows)
        self._bytes_by_document[document.id] = size
        self._bytes += size
        original = self.rows_of(document.translation_of) if document.translation_of else BitMap()
        self.translations.add(document.id, document.translation_of, rows, original)
        for field, value in facts:
            values = self._rows[field]
            if value not in values:
                values[value] = BitMap()
                if field == REQUIRE_FIELD:
                    self._add_set(value)
            values[value].add_range(rows.start, rows.stop)
        for field, number in measures:
            self._scales[field].add(number, rows)

    def _add_set(self, value: str) -> None:
        members = value.split(SET_SEPARATOR)
        self._sets_by_first_member[members[0]].append((frozenset(members), value))

    def retire(self, document_ids: Iterable[str]) -> None:
        """Note that what has been added about these documents is no longer live."""
        self._dead_bytes += sum(self._bytes_by_document.pop(each, 0) for each in document_ids)

    def compacted(self, live: BitMap) -> "FactIndex":
        """One without the other rows, or this one while those are too few to pay for a copy."""
        if self._dead_bytes <= self._bytes * _DEAD_SHARE:
            return self
        index = FactIndex()
        for field, values in self._rows.items():
            # Most bitmaps have no dead row. They can be shared, since they only grow.
            if kept := {
                value: rows if rows.issubset(live) else rows & live
                for value, rows in values.items()
                if rows.intersect(live)
            }:
                index._rows[field] = kept
        for value in index.values(REQUIRE_FIELD):
            index._add_set(value)
        for field, column in self._scales.items():
            if remaining := Column.of(*column.among(live)):
                index._scales[field] = remaining
        index.translations = self.translations.among(live)
        index._bytes_by_document = self._bytes_by_document.copy()
        index._bytes = self._bytes - self._dead_bytes
        return index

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
            case HasText(field):
                known = self.values(field)
                found = list(islice(_matching(condition, known, known), MOST_NAMED + 1))
                return _any(field, found) if len(found) <= MOST_NAMED else condition
            case HasSubset(field, held):
                sets = self._sets_by_first_member
                possible = (each for first in held if first in sets for each in sets[first])
                paced = chain.from_iterable(batches(possible))
                return _any(field, (value for members, value in paced if members <= held))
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
        if not among:
            return BitMap()
        allowance().check()
        match condition:
            case HasAny(field, values):
                return _union(map(self._rows.get(field, _NO_VALUES).__getitem__, values), among)
            case HasText(field):
                # Values first: whatever is added in between comes last, and is not live here.
                texts, bitmaps = self.values(field), list(self._rows[field].values())
                return _union(_matching(condition, texts, bitmaps), among)
            case Between(field, low, high):
                return self._scales[field].between(low, high) & among
            case AllOf(parts):
                for part in parts:
                    among = self.rows(part, among)
                return among
            case AnyOf(parts):
                found = BitMap()
                for part in parts:
                    if len(found) < len(among):
                        found |= self.rows(part, among)
                return found
            case Not(part):
                return among - self.rows(part, among)
        raise TypeError(f"{type(condition).__name__} must be resolved first")

    def terms_named(self, condition: Resolved) -> float:
        """About how many terms the keyword index would look up for it."""
        match condition:
            case HasAny(_, values):
                return len(values)
            case Between(field, low, high):
                return self._scales[field].count(low, high) / _RANGE_ROWS_A_TERM
            case AllOf(parts) | AnyOf(parts):
                return sum(map(self.terms_named, parts))
            case Not(part):
                return self.terms_named(part)
        return math.inf


def _matching(condition: HasText, values: list[str], items: list[Item]) -> Iterator[Item]:
    """The items whose values, in the same places, meet the condition."""
    test, text = _TEXT_TESTS[condition.where], repeat(condition.text)
    verdicts = chain.from_iterable(map(test, some, text) for some in batches(values))
    return compress(items, verdicts)


def _union(bitmaps: Iterable[BitMap], among: BitMap) -> BitMap:
    found = BitMap()
    for batch in batches(bitmaps):
        found |= BitMap.union(BitMap(), *batch) & among
        if len(found) == len(among):
            break
    return found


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
