"""Keyword search within a set of rows, by whichever way costs least."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from tantivy import Query

from twinrank.engine.local.bm25 import Scorer, Statistics
from twinrank.engine.local.restriction import FEW_TERMS, Restriction
from twinrank.engine.local.segments import Segments
from twinrank.engine.local.tantivy_index import TantivyReader
from twinrank.engine.local.tantivy_schema import TermField, holding, within
from twinrank.engine.protocol import Keywords
from twinrank.load import allowance

POST_FILTER_SHARE = 1 / 8
"""A view with at least this share of the rows first tries filtering the unrestricted hits."""
ONE_PASS_POSTINGS = 500_000
"""A query that would read more permitted postings than this is scored in two passes."""

_POSTINGS_A_PHRASE_CHECK = 10
_FIRST_PASS_PER_HIT = 3
_COMMON_SHARE = 1 / 3
_FEWEST_POST_FILTERED = 64
_CANDIDATES_PER_HIT = 1.3
_SCORED_AT_ONCE = 4096


class KeywordSearcher:
    """Its results depend on `statistics` and the restriction. Other rows affect only its speed."""

    def __init__(
        self,
        reader: TantivyReader,
        segments: Segments,
        statistics: Statistics,
        restriction: Restriction,
    ) -> None:
        self._reader, self._segments, self._statistics = reader, segments, statistics
        self._restriction, self._rows = restriction, restriction.rows
        self._share = len(self._rows) / (reader.size or 1)

    def search(self, keywords: Keywords, limit: int) -> dict[int, float]:
        """BM25 scores by row, best first."""
        holders = {term: self._statistics.frequency("body", term) for term in keywords.terms}
        # A phrase is checked wherever its rarer term occurs.
        checks = sum(min(holders.get(a, 0), holders.get(b, 0)) for a, b, _ in keywords.pairs)
        if sum(holders.values()) + checks * _POSTINGS_A_PHRASE_CHECK <= ONE_PASS_POSTINGS:
            return self._best(keywords, limit)
        rows = np.array(sorted(self._first_pass(holders, limit * _FIRST_PASS_PER_HIT)), np.int64)
        return self._segments.best(rows, self._scorer(keywords).scores(rows), limit)

    def holders(self, field: TermField, term: str, limit: int) -> list[int]:
        if not (known := self._reader.frequency(field, term)):
            return []
        if self._should_post_filter(known):
            return self._post_filtered(field, term, known)[:limit]
        return list(self._top(holding(field, term), limit))

    def count(self, field: TermField, term: str) -> int:
        if not (known := self._reader.frequency(field, term)):
            return 0
        if self._should_post_filter(known):
            return len(self._post_filtered(field, term, known))
        return self._reader.count(self._restricted(holding(field, term)))

    def _should_post_filter(self, holders: int) -> bool:
        """A query can look up hundreds of terms, and each would pay for the restriction again."""
        allowance().check()
        return self._restriction.cost > max(holders, FEW_TERMS)

    def _post_filtered(self, field: TermField, term: str, holders: int) -> list[int]:
        return [row for row in self._reader.top(holding(field, term), holders) if row in self._rows]

    def _scorer(self, keywords: Keywords) -> Scorer:
        return Scorer(keywords, self._statistics, self._segments)

    def _first_pass(self, holders: dict[str, int], limit: int) -> list[int]:
        """The best rows by single terms, leaving out the commonest, which cost most for least."""
        most = self._statistics.size * _COMMON_SHARE
        rarer = [term for term, count in holders.items() if 0 < count <= most]
        if 1 < len(rarer) < len(holders):
            rows = self._best(Keywords(rarer), limit)
            if len(rows) == limit:
                return list(rows)
        return list(self._best(Keywords(list(holders)), limit))

    def _best(self, keywords: Keywords, limit: int) -> dict[int, float]:
        """Draws candidates until no other row could reach, or tie with, the last of the best."""
        scorer = self._scorer(keywords)
        query = scorer.upper_bound(self._reader)
        asked = math.ceil(limit * _CANDIDATES_PER_HIT)
        while True:
            allowance().check()
            bounds = self._top(query, asked)
            rows = np.sort(np.fromiter(bounds, np.int64))
            scores = np.concatenate([scorer.scores(block) for block in _blocks(rows)])
            best = self._segments.best(rows[scores > 0], scores[scores > 0], limit)
            if len(bounds) < asked or (
                len(best) == limit and min(best.values()) > min(bounds.values())
            ):
                return best
            asked *= 3

    def _top(self, query: Query, limit: int) -> dict[int, float]:
        if POST_FILTER_SHARE <= self._share < 1:
            # A broad restriction is slow to build, and stops Tantivy skipping blocks. If the best
            # of all rows hold enough permitted ones, those are exactly what it would have found.
            asked = max(int(2 * limit / self._share), _FEWEST_POST_FILTERED)
            hits = self._reader.top(query, asked)
            kept = [hit for hit in hits.items() if hit[0] in self._rows]
            if len(kept) >= limit or len(hits) < asked:
                return dict(kept[:limit])
        return self._reader.top(self._restricted(query), limit)

    def _restricted(self, query: Query) -> Query:
        return query if self._share == 1 else within(query, self._restriction.query)


def _blocks(rows: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    for block in np.split(rows, range(_SCORED_AT_ONCE, len(rows), _SCORED_AT_ONCE)):
        allowance().check()
        yield block
