"""Both indexes at one moment, and the only way to read them: through a scope."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from twinrank.domain.conditions import NOTHING, Condition, has
from twinrank.domain.errors import Unavailable
from twinrank.domain.passages import StoredPassage
from twinrank.index import sparse_schema
from twinrank.index.bm25 import Keywords, Statistics
from twinrank.index.dense import DenseIndex
from twinrank.index.facts import FactIndex, Resolved
from twinrank.index.restriction import Restriction
from twinrank.index.sieve import Sieve
from twinrank.index.sparse import SparseReader
from twinrank.index.term_vectors import Field
from twinrank.store.collections import Generation

LANGUAGE_FIELD = "language"

_CACHED_TERMS = 1024


@dataclass(frozen=True)
class Snapshot:
    sequence: int
    generation: Generation
    live: BitMap
    facts: FactIndex
    sparse: SparseReader
    dense: DenseIndex
    stored_passages: Callable[[Sequence[int]], dict[int, StoredPassage]] = lambda _: {}
    """From the store, for when the keyword index cannot be read."""

    def is_readable(self) -> bool:
        """After a read has failed, whether the fault was only that query's."""
        if self.sparse.failure:
            with suppress(Unavailable):
                self.sparse.passages(list(islice(self.live, 1)))
                self.sparse.failure = None
        return not self.sparse.failure

    @cached_property
    def holders(self) -> Callable[[Field, str], BitMap]:
        """The rows that have a term. They are the same for every caller, so they can be kept."""
        return lru_cache(_CACHED_TERMS)(self.dense.holders)


class Scope:
    """The passages of a snapshot that meet a condition. No other passage leaves it."""

    def __init__(
        self,
        snapshot: Snapshot,
        permitted: BitMap,
        conditions: tuple[Resolved, ...],
        dropped: BitMap,
        statistics: Statistics,
    ) -> None:
        self._snapshot = snapshot
        self._permitted = permitted
        self._conditions = conditions
        self._dropped = dropped
        self._statistics = statistics
        self._before_exclusion: Scope | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, rules: Condition) -> "Scope":
        """All that `rules` permit. BM25's statistics count just that, however it is narrowed."""
        resolved = snapshot.facts.resolve(rules)
        rows = snapshot.facts.rows(resolved, snapshot.live)
        conditions = (resolved,) if len(rows) < len(snapshot.live) else ()
        statistics = Statistics(snapshot.dense, snapshot.holders, rows)
        return cls(snapshot, rows, conditions, BitMap(), statistics)

    def where(self, condition: Condition) -> "Scope":
        """A scope can be narrowed, and never widened."""
        facts = self._snapshot.facts
        resolved = facts.resolve(condition)
        rows = facts.rows(resolved, self._permitted)
        if len(rows) == len(self._permitted):
            return self
        return Scope(
            self._snapshot, rows, (*self._conditions, resolved), self._dropped, self._statistics
        )

    def without_passages(self, passage_ids: Iterable[str]) -> "Scope":
        rows = (row for row in map(self.row_of_passage, passage_ids) if row is not None)
        scope = self._without(BitMap(rows))
        if scope is not self:
            scope._before_exclusion = self.before_exclusion
        return scope

    @property
    def before_exclusion(self) -> "Scope":
        """With the passages that `without_passages` took out. Queries are read against it, so that
        a second page is scored like the first."""
        return self if self._before_exclusion is None else self._before_exclusion

    def excludes_holder(self, identifier: str) -> bool:
        """Whether a passage that `without_passages` took out has the identifier."""
        if self._before_exclusion is None:
            return False
        excluded = sparse_schema.of_rows(list(self._before_exclusion._permitted - self._permitted))
        holders = sparse_schema.holding("identifiers", identifier)
        with _dispensable():
            return bool(self._snapshot.sparse.count(sparse_schema.within(holders, excluded)))
        return False

    def for_reading(self, rows: Iterable[int]) -> "Scope":
        """A small one to keep for long, which reads these passages and is not for searching."""
        snapshot, kept = self._snapshot, self._permitted & BitMap(rows)
        statistics = Statistics(snapshot.dense, snapshot.holders, kept)
        return Scope(snapshot, kept, (NOTHING,), BitMap(), statistics)

    def best_translations(self, tiers: Sequence[Condition]) -> "Scope":
        """Of each article, only what is in the first tier that has any of it."""
        seen, rows = BitMap(), []
        for tier in tiers:
            rows.append(self.where(tier)._permitted - seen)
            seen |= rows[-1]
        return self._without(self._snapshot.facts.translations.superseded(rows))

    def _without(self, rows: BitMap) -> "Scope":
        if not rows:
            return self
        return Scope(
            self._snapshot,
            self._permitted - rows,
            self._conditions,
            self._dropped | rows,
            self._statistics,
        )

    def values(self, field: str) -> list[str]:
        """Every value of a field, in this scope or not."""
        return self._snapshot.facts.values(field)

    @property
    def generation(self) -> Generation:
        return self._snapshot.generation

    def __len__(self) -> int:
        return len(self._permitted)

    def __contains__(self, row: int) -> bool:
        return row in self._permitted

    def count_documents(self) -> int:
        return len(np.unique(self._all_keys()["document"]))

    @cached_property
    def languages(self) -> list[str]:
        """Those of its passages, the commonest first."""
        facts = self._snapshot.facts
        counts = {
            language: len(facts.rows(has((LANGUAGE_FIELD, language)), self._permitted))
            for language in sorted(facts.values(LANGUAGE_FIELD))
        }
        return sorted(filter(counts.get, counts), key=lambda language: -counts[language])

    def idf(self, term: str) -> float:
        """BM25's weight for a term, or 0 if no permitted passage has it."""
        return self._statistics.idf("body", term)

    def language_of(self, row: int) -> str:
        facts, just_it = self._snapshot.facts, BitMap([row])
        return next(x for x in self.languages if facts.rows(has((LANGUAGE_FIELD, x)), just_it))

    def has_term(self, term: str) -> bool:
        return self._permitted.intersect(self._snapshot.holders("body", term))

    def terms_held(self, rows: Sequence[int], terms: Iterable[str]) -> list[set[str]]:
        """Which of the terms each passage has. `rows` must have come from this scope."""
        holders = {term: self._snapshot.holders("body", term) for term in terms}
        return [{term for term in holders if row in holders[term]} for row in rows]

    def word_counts(self, words: Iterable[str]) -> dict[str, int]:
        """How many passages spell each word, for those that some do."""
        with _dispensable():
            return {word: count for word in words if (count := self._sieve.count("words", word))}
        return {}

    def row_of_passage(self, passage_id: str) -> int | None:
        with _dispensable():
            rows = self._snapshot.sparse.top(sparse_schema.holding("id", passage_id), 1)
            return next(iter(self._rechecked(rows)), None)
        return self._rows_by_passage.get(passage_id)

    @cached_property
    def _rows_by_passage(self) -> dict[str, int]:
        keys = self._all_keys()
        return dict(
            zip(map("{:016x}".format, keys["passage"].tolist()), keys["row"].tolist(), strict=True)
        )

    def _all_keys(self) -> np.ndarray:
        return self.keys(np.array(self._permitted.to_array(), np.int64))

    def rows_of(self, document_id: str) -> list[int]:
        return list(self._document_rows(document_id) & self._permitted)

    def hides(self, document_id: str) -> bool:
        """Whether the document exists, but outside this scope. For reviewers' eyes only."""
        return bool(self._document_rows(document_id) - self._permitted)

    def _document_rows(self, document_id: str) -> BitMap:
        return self._snapshot.facts.rows_of(document_id) & self._snapshot.live

    def keyword_scores(self, keywords: Keywords, rows: list[int]) -> dict[int, float]:
        """BM25 for rows that came from this scope."""
        return self._sieve.scores(keywords, rows)

    def keyword_search(self, keywords: Keywords, limit: int) -> dict[int, float]:
        return self._rechecked(self._sieve.search(keywords, limit))

    def vector_search(self, vector: NDArray[np.float32], limit: int) -> dict[int, float]:
        return self._rechecked(self._snapshot.dense.nearest(vector, self._permitted, limit))

    def holders(self, identifier: str, limit: int) -> list[int]:
        with _dispensable():
            rows = self._sieve.holders("identifiers", identifier, limit)
            return list(self._rechecked(dict.fromkeys(rows, 0.0)))
        return []

    def keys(self, rows: NDArray[np.int64]) -> np.ndarray:
        return self._snapshot.dense.keys(rows)

    def cosines(self, rows: NDArray[np.int64], vector: NDArray[np.float32]) -> NDArray[np.float32]:
        cosines: NDArray[np.float32] = np.einsum(
            "ij,j->i", self._snapshot.dense.vectors(rows, len(vector)), vector
        )
        return cosines

    def passages(self, rows: Sequence[int]) -> list[StoredPassage]:
        """The passages at `rows`, which must have come from this scope."""
        permitted = list(self._rechecked(dict.fromkeys(rows, 0.0)))
        try:
            found = self._snapshot.sparse.passages(permitted)
        except Unavailable:
            found = self._snapshot.stored_passages(permitted)
            if not found.keys() >= set(permitted):
                raise
        return [found[row] for row in rows]

    @cached_property
    def _sieve(self) -> Sieve:
        snapshot = self._snapshot
        restriction = Restriction(
            snapshot.facts, snapshot.live, self._permitted, self._conditions, self._dropped
        )
        return Sieve(snapshot.sparse, snapshot.dense, self._statistics, restriction)

    def _rechecked(self, hits: dict[int, float]) -> dict[int, float]:
        """Both engines have filtered already. This is the second lock on the door."""
        return {row: score for row, score in hits.items() if row in self._permitted}


@contextmanager
def _dispensable() -> Iterator[None]:
    """A lookup in the keyword index that a search by vectors can do without."""
    try:
        yield
    except Unavailable as error:
        if error.code != "index_failed":
            raise
