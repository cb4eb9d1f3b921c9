"""Keyword search within a set of rows, by whichever way costs least."""

from collections.abc import Callable
from functools import cache

from pyroaring import BitMap
from tantivy import Query

from twinrank.index.keywords import Keywords
from twinrank.index.sparse import SparseReader
from twinrank.index.sparse_schema import TermField, holding, within

SIFTED_SHARE = 1 / 8
"""A scope with this share of the rows, or more, first sifts the best hits of all."""
MOST_WORK = 500_000
"""In postings, a few milliseconds' worth. A dearer query is scored in full on a draft alone."""

_POSTINGS_A_PHRASE_CHECK = 10
_DRAFTED_PER_HIT = 3
_COMMON_SHARE = 1 / 3
_FEWEST_SIFTED = 64


class Sieve:
    def __init__(
        self, reader: SparseReader, permitted: BitMap, restriction: Callable[[], Query]
    ) -> None:
        """`restriction` builds the query that matches exactly the permitted rows."""
        self._reader = reader
        self._permitted = permitted
        self._share = len(permitted) / (reader.size or 1)
        self._restriction = cache(restriction)

    def search(self, keywords: Keywords, limit: int) -> dict[int, float]:
        """BM25 scores by row, best first."""
        holders = {term: self._reader.frequency("body", term) for term in keywords.terms}
        # A phrase is checked wherever its rarer term occurs.
        checks = sum(min(holders.get(a, 0), holders.get(b, 0)) for a, b, _ in keywords.pairs)
        if sum(holders.values()) + checks * _POSTINGS_A_PHRASE_CHECK <= MOST_WORK:
            return self._top(keywords.query, limit)
        draft = self._draft(holders, limit * _DRAFTED_PER_HIT)
        return self._reader.top(keywords.scoring(draft), limit)

    def holders(self, field: TermField, term: str, limit: int) -> list[int]:
        known = self._reader.frequency(field, term)
        return list(self._top(holding(field, term), limit)) if known else []

    def count(self, field: TermField, term: str) -> int:
        known = self._reader.frequency(field, term)
        return self._reader.count(self._restricted(holding(field, term))) if known else 0

    def _draft(self, holders: dict[str, int], limit: int) -> list[int]:
        """The best rows by single terms. The commonest have most postings and least weight."""
        most = self._reader.size * _COMMON_SHARE
        telling = [term for term, count in holders.items() if 0 < count <= most]
        if 1 < len(telling) < len(holders):
            rows = self._top(Keywords(telling).query, limit)
            if len(rows) == limit:
                return list(rows)
        return list(self._top(Keywords(list(holders)).query, limit))

    def _top(self, query: Query, limit: int) -> dict[int, float]:
        if SIFTED_SHARE <= self._share < 1:
            # A broad restriction is slow to build, and stops Tantivy skipping blocks. If the best
            # of all rows hold enough permitted ones, those are exactly what it would have found.
            asked = max(int(2 * limit / self._share), _FEWEST_SIFTED)
            hits = self._reader.top(query, asked)
            kept = [hit for hit in hits.items() if hit[0] in self._permitted]
            if len(kept) >= limit or len(hits) < asked:
                return dict(kept[:limit])
        return self._reader.top(self._restricted(query), limit)

    def _restricted(self, query: Query) -> Query:
        return query if self._share == 1 else within(query, self._restriction())
