"""A view's rows: as a bitmap, and as whichever Tantivy query names the fewest terms."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from pyroaring import BitMap
from tantivy import Query

from twinrank.domain.conditions import AllOf, Condition
from twinrank.engine.batches import batches
from twinrank.engine.facts import FactIndex, Resolved
from twinrank.engine.local.tantivy_schema import all_of, any_of, none_of, of_rows, to_query

FEW_TERMS = 256
"""Conditions that name no more than this are always used as they are."""


@dataclass(frozen=True)
class Restriction:
    """`rows` are those of `live` that meet the conditions and are not among `dropped`."""

    facts: FactIndex
    live: BitMap
    rows: BitMap
    conditions: tuple[Resolved, ...] = ()
    dropped: BitMap = field(default_factory=BitMap)

    def where(self, condition: Condition) -> "Restriction":
        resolved = self.facts.resolve(condition)
        rows = self.facts.rows(resolved, self.rows)
        if len(rows) == len(self.rows):
            return self
        return replace(self, rows=rows, conditions=(*self.conditions, resolved))

    def without(self, rows: BitMap) -> "Restriction":
        return replace(self, rows=self.rows - rows, dropped=self.dropped | rows)

    @property
    def cost(self) -> float:
        """About how many terms Tantivy looks up each time that it runs the query."""
        return min(self._cost_by_conditions, self._cost_by_rows)

    @cached_property
    def query(self) -> Query:
        if self._cost_by_conditions <= max(FEW_TERMS, self._cost_by_rows):
            parts = list(map(to_query, self.conditions))
            return all_of([*parts, none_of(_listed(self.dropped))] if self.dropped else parts)
        if len(self.rows) == self._cost_by_rows:
            return _listed(self.rows)
        return none_of(_listed(self.live - self.rows))

    @cached_property
    def _cost_by_conditions(self) -> float:
        return self.facts.terms_named(AllOf(self.conditions)) + len(self.dropped)

    @property
    def _cost_by_rows(self) -> int:
        return min(len(self.rows), len(self.live) - len(self.rows))


def _listed(rows: BitMap) -> Query:
    return any_of(map(of_rows, batches(rows)))
