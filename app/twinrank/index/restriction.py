"""A scope's rows as a Tantivy query, in whichever form names the fewest terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pyroaring import BitMap
from tantivy import Query

from twinrank.domain.conditions import AllOf
from twinrank.index.batches import batches
from twinrank.index.facts import FactIndex, Resolved
from twinrank.index.sparse_schema import all_of, any_of, lower, none_of, of_rows

FEW_TERMS = 256
"""Conditions that name no more than this are always used as they are."""


@dataclass(frozen=True)
class Restriction:
    """`rows` are those of `live` that meet the conditions and are not among `dropped`."""

    facts: FactIndex
    live: BitMap
    rows: BitMap
    conditions: Sequence[Resolved]
    dropped: BitMap

    @property
    def cost(self) -> float:
        """About how many terms Tantivy looks up each time that it runs the query."""
        return min(self._cost_by_conditions, self._cost_by_rows)

    @cached_property
    def query(self) -> Query:
        if self._cost_by_conditions <= max(FEW_TERMS, self._cost_by_rows):
            parts = list(map(lower, self.conditions))
            return all_of([*parts, none_of(_listed(self.dropped))] if self.dropped else parts)
        if len(self.rows) == self._cost_by_rows:
            return _listed(self.rows)
        return none_of(_listed(self.live - self.rows))

    @cached_property
    def _cost_by_conditions(self) -> float:
        return self.facts.terms_named(AllOf(tuple(self.conditions))) + len(self.dropped)

    @property
    def _cost_by_rows(self) -> int:
        return min(len(self.rows), len(self.live) - len(self.rows))


def _listed(rows: BitMap) -> Query:
    return any_of(map(of_rows, batches(rows)))
