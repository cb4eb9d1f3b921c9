"""What the service asks of an engine. `tests/test_engine.py` holds each engine to it.

The SQL store is the truth, and an engine keeps indexes of it. A passage is named by its *row*, a
number that the store gives to each version of it, so a row means the same on every replica.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from twinrank.domain.conditions import Condition
from twinrank.domain.passages import StoredPassage
from twinrank.store import collections
from twinrank.store.collections import CollectionRecord, Generation, Position
from twinrank.store.database import Database
from twinrank.store.documents import Stored

KEYS = np.dtype([("row", np.int64), ("passage", np.uint64), ("document", np.int64)])
"""A passage's row, its id as a number, and the first row of its document."""
HIT = np.dtype([*KEYS.descr, ("score", np.float64)])

Hits: TypeAlias = NDArray[np.void]
"""An array of `HIT`."""
Vector: TypeAlias = NDArray[np.float32]
VectorSource: TypeAlias = Callable[[Set[bytes]], Mapping[bytes, bytes]]
"""Gives the stored vectors for some hashes of text."""


@dataclass(frozen=True)
class Keywords:
    """What BM25 looks for. Terms are never parsed, so no text is syntax."""

    terms: Sequence[str]
    pairs: Sequence[tuple[str, str, int]] = ()
    """Terms that follow each other in the query, and how many words may lie between them."""


class TermStats(NamedTuple):
    idf: float
    """Over the passages that the view's rules permit, or 0 if none of them has the term."""
    in_view: bool


class View(Protocol):
    """The passages that meet some conditions. No answer depends on any other passage.

    A call that takes rows expects them to have come from this view.
    """

    @property
    def size(self) -> int: ...

    @property
    def languages(self) -> list[str]:
        """Those of its passages, the commonest first."""

    def where(self, condition: Condition) -> "View":
        """A narrower view. BM25's statistics stay those of the view that it was made from."""

    def in_locales(self, locales: Sequence[str]) -> "View":
        """A narrower view, with only the best translation of each article."""

    def term_stats(self, terms: Iterable[str]) -> dict[str, TermStats]: ...

    def word_counts(self, words: Iterable[str]) -> dict[str, int]:
        """How many passages have each spelling, for those that some passage has."""

    def holders(self, identifiers: Iterable[str], limit: int) -> dict[str, Hits]:
        """Up to `limit` passages for each identifier that some passage has."""

    def search(self, query: Keywords | Vector, limit: int) -> Hits:
        """The best passages by BM25 or by cosine, best first. Ties go by passage id."""

    def rescore(self, query: Keywords | Vector, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """The scores that `search` would give these passages."""

    def matched_terms(self, terms: Collection[str], rows: Sequence[int]) -> list[set[str]]:
        """Which of the terms each passage has."""

    def scan(self, sample: int | None = None) -> Hits:
        """Every passage in order of rows, or about `sample` of them in a few evenly spread runs."""

    def locate(self, passage_ids: Iterable[str]) -> list[int]:
        """The rows of those passages that are in the view."""

    def fetch(self, rows: Sequence[int]) -> list[StoredPassage]: ...


class Snapshot(Protocol):
    """A collection at one moment. Later writes do not change it."""

    @property
    def generation(self) -> Generation: ...

    def view(self, rules: Condition) -> View:
        """The only way to read passages. BM25's statistics count those that `rules` permit."""


class Engine(Protocol):
    def snapshot(self, collection: CollectionRecord) -> Snapshot:
        """One with every acknowledged update and delete. Raises `Unavailable` if that is slow."""

    def catch_up(self, collection: CollectionRecord) -> Snapshot:
        """The latest snapshot, however long that takes."""

    def applying(
        self, collection: CollectionRecord
    ) -> AbstractContextManager[Callable[[Position, Position], None]]:
        """Surrounds a write, and indexes it before the block ends. See `write_through`."""

    def preview(
        self, generation: Generation, pages: Iterable[list[Stored]], vectors: VectorSource
    ) -> AbstractContextManager[Snapshot]:
        """A temporary snapshot of documents that are not in the store in this form."""

    def drop(self, collection_id: str) -> None: ...

    def failure_of(self, collection: CollectionRecord) -> str | None:
        """Why its indexes cannot be read or updated, for as long as that lasts."""

    def require_room(self, more_bytes: int = 0) -> None:
        """Raises `Unavailable` if new content would leave no room to index a revocation."""


@contextmanager
def write_through(
    database: Database, engine: Engine, collection: CollectionRecord
) -> Iterator[sa.Connection]:
    """A transaction whose changes are searchable once the block ends."""
    with engine.applying(collection) as announce, database.write() as connection:
        before = collections.refresh(connection, collection).position
        yield connection
        # Until it is acknowledged, searches need not wait for this write to be indexed.
        announce(before, collections.refresh(connection, collection).position)
