"""BM25 whose statistics count only the passages that a caller may see.

Tantivy counts every passage, hidden and deleted ones too, so its scores are never used. It only
draws candidates, with a query that gives each at least its true score.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap
from tantivy import Query

from twinrank.engine.local.segments import Segments
from twinrank.engine.local.tantivy_index import TantivyReader
from twinrank.engine.local.tantivy_schema import SCHEMA, any_of
from twinrank.engine.local.term_vectors import FIELDS, Field, term_hash
from twinrank.engine.protocol import Keywords

# These must match Tantivy's, which cannot be changed.
_K1, _B = 1.2, 0.75
_EXACT_LENGTHS, _LENGTH_BITS = 24, 4

_FIELD_WEIGHTS: dict[Field, float] = {"body": 1, "heading": 0.3}
_PHRASE_WEIGHT = 0.4
# Tantivy adds in single precision.
_ROUNDING_MARGIN = 1.0001


class Statistics:
    """Collection statistics over the permitted passages. Each request has its own."""

    def __init__(
        self, segments: Segments, postings: Callable[[Field, str], BitMap], permitted: BitMap
    ) -> None:
        self._segments, self._postings, self._permitted = segments, postings, permitted
        self._frequencies: dict[tuple[Field, str], int] = {}
        self.size = len(permitted)

    def frequency(self, field: Field, term: str) -> int:
        """How many passages have the term."""
        if (key := (field, term)) not in self._frequencies:
            self._frequencies[key] = self._permitted.intersection_cardinality(self._postings(*key))
        return self._frequencies[key]

    def idf(self, field: Field, term: str) -> float:
        """0 if no passage has the term."""
        holders = self.frequency(field, term)
        return math.log1p((self.size - holders + 0.5) / (holders + 0.5)) if holders else 0.0

    @cached_property
    def average_lengths(self) -> dict[Field, float]:
        """1 for a field that no passage has."""
        segments = self._segments.every
        totals = {f: sum(s.lengths[f].total(self._permitted) for s in segments) for f in FIELDS}
        return {field: total / self.size if total else 1 for field, total in totals.items()}


class Scorer:
    """Scores passages for one set of keywords, exactly and always by the same arithmetic."""

    def __init__(self, keywords: Keywords, statistics: Statistics, segments: Segments) -> None:
        self._statistics, self._segments = statistics, segments
        idf = statistics.idf
        self._singles = {
            (field, term): _FIELD_WEIGHTS[field] * idf(field, term)
            for field in FIELDS
            for term in keywords.terms
            if statistics.frequency("body", term) and statistics.frequency(field, term)
        }
        self._phrases = {
            (a, b, gap): _PHRASE_WEIGHT * (idf("body", a) + idf("body", b))
            for a, b, gap in keywords.pairs
            if statistics.frequency("body", a) and statistics.frequency("body", b)
        }
        terms = {term for _, term in self._singles} | {t for p in self._phrases for t in p[:2]}
        self._places = {term: place for place, term in enumerate(sorted(terms), start=1)}
        self._hashes = np.fromiter(map(term_hash, self._places), np.uint64)

    def scores(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """`rows` ascend."""
        if not (len(rows) and self._places):
            return np.zeros(len(rows))
        parts = [(segment.terms, positions) for segment, positions in self._segments.locate(rows)]
        lengths = np.concatenate([terms.lengths[positions] for terms, positions in parts])
        matches = np.concatenate([terms.matches(at, self._hashes) for terms, at in parts])
        frequencies = self._frequencies(matches, lengths)
        averages = list(self._statistics.average_lengths.values())
        norms = _K1 * (1 - _B + _B * _rounded(lengths) / averages)
        fields = [FIELDS.index(field) for field, _ in self._singles] + [0] * len(self._phrases)
        weights = np.array([*self._singles.values(), *self._phrases.values()]) * (_K1 + 1)
        gains = weights * frequencies / (frequencies + norms[:, fields])
        # A running sum adds in one order, whereas that of `sum` depends on the array's shape.
        scores: NDArray[np.float64] = gains.cumsum(axis=1)[:, -1]
        return scores

    def upper_bound(self, reader: TantivyReader) -> Query:
        """A query under which Tantivy gives no passage less than `scores` does.

        Each boost swaps Tantivy's IDF for ours. Where its average length is the shorter one, it
        marks a passage down by no more than the ratio of the two, so the boost includes that too.
        """

        def boosted(query: Query, weight: float, field: Field, *terms: str) -> Query:
            theirs = reader.field_statistics(field, terms[0])
            ratio = max(1, self._statistics.average_lengths[field] / theirs.average_length)
            idf = sum(theirs.idf(reader.frequency_of_known(field, term)) for term in terms)
            return Query.boost_query(query, _ROUNDING_MARGIN * ratio * weight / idf)

        singles = (
            boosted(Query.term_query(SCHEMA, field, term, "freq"), weight, field, term)
            for (field, term), weight in self._singles.items()
        )
        phrases = (
            boosted(Query.phrase_query(SCHEMA, "body", [a, b], gap), weight, "body", a, b)
            for (a, b, gap), weight in self._phrases.items()
        )
        return any_of([*singles, *phrases])

    def _frequencies(self, matches: np.ndarray, lengths: NDArray[np.int32]) -> np.ndarray:
        """A row for each passage, and a column for each single term and then each phrase."""
        body, heading = lengths.T
        ends, width = body.cumsum(), len(self._places) + 1
        [tokens] = (matches > 0).nonzero()
        passage = ends.searchsorted(tokens, "right")
        offset, term = tokens - (ends - body)[passage], matches[tokens]
        cell = passage * width + term
        by_field = [
            np.bincount(cells, minlength=len(body) * width).reshape(-1, width)
            for cells in (cell, cell[offset < heading[passage]])
        ]
        singles = [FIELDS.index(field) * width + self._places[t] for field, t in self._singles]
        columns = [np.hstack(by_field)[:, singles]]
        if self._phrases:
            last, last_but_one = (
                matches.take(tokens - n, mode="clip") * (offset >= n) for n in (1, 2)
            )
            # In "a b b", the second "b" makes no phrase of its own.
            last_but_one *= last != term
            a, b, gap = np.array(
                [(self._places[a], self._places[b], gap) for a, b, gap in self._phrases]
            ).T[:, :, None]
            phrase, token = (
                (term == b) & ((last == a) | (last_but_one == a * gap) & (gap > 0))
            ).nonzero()
            cells = passage[token] * len(a) + phrase
            columns.append(np.bincount(cells, minlength=len(body) * len(a)).reshape(-1, len(a)))
        return np.hstack(columns)


def _rounded(lengths: NDArray[np.int32]) -> np.ndarray:
    """As Tantivy and Lucene keep a length in one byte."""
    excess = np.maximum(lengths - _EXACT_LENGTHS, 0)
    lost_bits = np.maximum(np.frexp(excess)[1] - _LENGTH_BITS, 0)
    rounded: np.ndarray = lengths - (excess & ((1 << lost_bits) - 1))
    return rounded
