"""Both indexes at one moment, and the views through which they are read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from twinrank.domain.conditions import Condition, HasAny, has
from twinrank.domain.errors import Unavailable
from twinrank.domain.locales import LOCALE_FIELD, by_preference
from twinrank.domain.passages import StoredPassage
from twinrank.engine.facts import FactIndex
from twinrank.engine.local.bm25 import Scorer, Statistics
from twinrank.engine.local.keyword_search import KeywordSearcher
from twinrank.engine.local.restriction import Restriction
from twinrank.engine.local.segments import Segments
from twinrank.engine.local.tantivy_index import TantivyReader
from twinrank.engine.local.tantivy_schema import holding
from twinrank.engine.local.term_vectors import Field
from twinrank.engine.protocol import HIT, KEYS, Hits, Keywords, TermStats, Vector
from twinrank.load import allowance
from twinrank.store.collections import Generation

LANGUAGE_FIELD = "language"

_CACHED_TERMS = 1024
_RUNS = 8


@dataclass(frozen=True)
class LocalSnapshot:
    sequence: int
    generation: Generation
    live: BitMap
    facts: FactIndex
    reader: TantivyReader
    segments: Segments
    stored_passages: Callable[[Sequence[int]], dict[int, StoredPassage]] = lambda _: {}
    """From the store, for when the keyword index cannot be read."""

    def view(self, rules: Condition) -> "LocalView":
        everything = Restriction(self.facts, self.live, self.live)
        permitted = everything.where(rules)
        return LocalView(self, permitted, Statistics(self.segments, self.postings, permitted.rows))

    def is_readable(self) -> bool:
        """After a read has failed, whether the fault was only that query's."""
        if self.reader.failure:
            with suppress(Unavailable):
                self.reader.passages(list(islice(self.live, 1)))
                self.reader.failure = None
        return not self.reader.failure

    @cached_property
    def postings(self) -> Callable[[Field, str], BitMap]:
        """The rows that have a term. They are the same for every caller, so they can be kept."""
        return lru_cache(_CACHED_TERMS)(self.segments.postings)


@dataclass(frozen=True)
class LocalView:
    """See `View` for what each call promises."""

    _snapshot: LocalSnapshot
    _restriction: Restriction
    _statistics: Statistics

    @property
    def size(self) -> int:
        return len(self._rows)

    @cached_property
    def languages(self) -> list[str]:
        facts = self._snapshot.facts
        counts = {
            language: len(facts.rows(has((LANGUAGE_FIELD, language)), self._rows))
            for language in sorted(facts.values(LANGUAGE_FIELD))
        }
        return sorted(filter(counts.get, counts), key=lambda language: -counts[language])

    def where(self, condition: Condition) -> "LocalView":
        return replace(self, _restriction=self._restriction.where(condition))

    def in_locales(self, locales: Sequence[str]) -> "LocalView":
        facts = self._snapshot.facts
        suitable = by_preference(facts.values(LOCALE_FIELD), locales)
        restriction = self._restriction.where(HasAny(LOCALE_FIELD, frozenset(suitable)))
        seen, tiers = BitMap(), []
        for locale in suitable:
            tiers.append(restriction.where(has((LOCALE_FIELD, locale))).rows - seen)
            seen |= tiers[-1]
        return replace(self, _restriction=restriction.without(facts.translations.superseded(tiers)))

    def term_stats(self, terms: Iterable[str]) -> dict[str, TermStats]:
        stats = {}
        for term in terms:
            allowance().check()
            in_view = self._rows.intersect(self._snapshot.postings("body", term))
            stats[term] = TermStats(self._statistics.idf("body", term), in_view)
        return stats

    def word_counts(self, words: Iterable[str]) -> dict[str, int]:
        with _unless_tantivy_fails():
            return {word: count for word in words if (count := self._keywords.count("words", word))}
        return {}

    def holders(self, identifiers: Iterable[str], limit: int) -> dict[str, Hits]:
        with _unless_tantivy_fails():
            found = {key: self._keywords.holders("identifiers", key, limit) for key in identifiers}
            return {key: self._hits(dict.fromkeys(rows, 0)) for key, rows in found.items() if rows}
        return {}

    def search(self, query: Keywords | Vector, limit: int) -> Hits:
        if isinstance(query, Keywords):
            return self._hits(self._keywords.search(query, limit))
        return self._hits(self._snapshot.segments.nearest(query, self._rows, limit))

    def rescore(self, query: Keywords | Vector, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        segments, scores = self._snapshot.segments, np.empty(len(rows))
        if isinstance(query, Keywords):
            ascending = rows.argsort()
            scores[ascending] = Scorer(query, self._statistics, segments).scores(rows[ascending])
        else:
            scores[:] = np.einsum("ij,j->i", segments.vectors(rows, len(query)), query)
        return scores

    def matched_terms(self, terms: Collection[str], rows: Sequence[int]) -> list[set[str]]:
        postings = {term: self._snapshot.postings("body", term) for term in terms}
        return [{term for term in terms if row in postings[term]} for row in rows]

    def scan(self, sample: int | None = None) -> Hits:
        rows = self._rows
        if sample and sample < len(rows):
            starts, run = range(0, len(rows), -(-len(rows) // _RUNS)), max(sample // _RUNS, 1)
            rows = BitMap.union(BitMap(), *(rows[start : start + run] for start in starts))
        return self._with_keys(np.array(rows.to_array(), np.int64))

    def locate(self, passage_ids: Iterable[str]) -> list[int]:
        wanted = list(passage_ids)
        with _unless_tantivy_fails():
            found = (self._snapshot.reader.top(holding("id", each), 1) for each in wanted)
            return [row for rows in found for row in rows if row in self._rows]
        rows = {f"{passage:016x}": row for row, passage, *_ in self.scan().tolist()}
        return [rows[each] for each in wanted if each in rows]

    def fetch(self, rows: Sequence[int]) -> list[StoredPassage]:
        permitted = self._rechecked(rows)
        try:
            found = self._snapshot.reader.passages(permitted)
        except Unavailable:
            found = self._snapshot.stored_passages(permitted)
            if not found.keys() >= set(permitted):
                raise
        return [found[row] for row in rows]

    @property
    def _rows(self) -> BitMap:
        return self._restriction.rows

    @property
    def _keywords(self) -> KeywordSearcher:
        snapshot = self._snapshot
        return KeywordSearcher(
            snapshot.reader, snapshot.segments, self._statistics, self._restriction
        )

    def _hits(self, scores: dict[int, float]) -> Hits:
        rows = self._rechecked(scores)
        hits = self._with_keys(np.array(rows, np.int64))
        hits["score"] = [scores[row] for row in rows]
        return hits

    def _with_keys(self, rows: NDArray[np.int64]) -> Hits:
        hits = np.zeros(len(rows), HIT)
        hits[list(KEYS.names or ())] = self._snapshot.segments.keys(rows)
        return hits

    def _rechecked(self, rows: Iterable[int]) -> list[int]:
        """Both indexes filter as they search. This second check guards against a fault in one."""
        return list(filter(self._rows.__contains__, rows))


@contextmanager
def _unless_tantivy_fails() -> Iterator[None]:
    """For a lookup in the keyword index that a search by vectors can do without."""
    try:
        yield
    except Unavailable as error:
        if error.code != "index_failed":
            raise
