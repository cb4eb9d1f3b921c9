"""Brings a collection's index files up to date with the store."""

import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial

import sqlalchemy as sa

from twinrank.domain.errors import Unavailable
from twinrank.engine.local.builder import Builder
from twinrank.engine.local.folder import IndexFolder
from twinrank.engine.local.snapshot import LocalSnapshot
from twinrank.engine.local.tantivy_index import TantivyIndex
from twinrank.store import documents, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.documents import Stored

log = logging.getLogger(__name__)


class Replayer:
    """Not for use by two threads at once."""

    def __init__(self, folder: IndexFolder) -> None:
        self._folder = folder
        self._tantivy: TantivyIndex | None = None
        self.last_write = 0.0

    def open(self, connection: sa.Connection, now: CollectionRecord) -> LocalSnapshot:
        """From the files and the log since their checkpoint; failing that, from nothing."""
        try:
            self.close()
            return self._reopen(connection, now)
        except (ValueError, LookupError, EOFError, OSError, Unavailable) as cause:
            if now.head:
                log.warning("Rebuilding the indexes of %s: %s", now.name, cause)
        self._tantivy = None
        self._folder.reset()
        return self._apply(connection, now, self._builder(connection, now), 0)

    def advance(
        self, connection: sa.Connection, now: CollectionRecord, start: LocalSnapshot
    ) -> LocalSnapshot:
        return self._apply(connection, now, self._builder(connection, now, start), start.sequence)

    def close_writer(self) -> None:
        if self._tantivy:
            self._tantivy.close_writer()

    def close(self) -> None:
        self.close_writer()
        self._tantivy = None

    def _reopen(self, connection: sa.Connection, now: CollectionRecord) -> LocalSnapshot:
        builder = self._builder(connection, now)
        sequence, builder.segments = self._folder.restore(connection, now)
        self._tantivy = TantivyIndex(self._folder.sparse)
        unsealed = {}
        for document, language, rows in documents.outlines(connection, now, sequence):
            builder.add_facts(document, language, rows)
            if rows.start > builder.segments.last_row:
                unsealed[document.id] = rows.start
        for page in _pages(connection, now, sorted(unsealed, key=unsealed.__getitem__)):
            builder.add_vectors(page)
        snapshot = self._apply(connection, now, builder, sequence)
        if snapshot.reader.size != len(snapshot.live):
            self._tantivy.close_writer()
            raise ValueError("the keyword index does not match the store")
        return snapshot

    def _builder(
        self, connection: sa.Connection, now: CollectionRecord, start: LocalSnapshot | None = None
    ) -> Builder:
        stored_vectors = partial(vectors.known, connection, now.generation.id)
        return Builder(now.generation, stored_vectors, self._folder.dense, start)

    def _apply(
        self, connection: sa.Connection, now: CollectionRecord, builder: Builder, since: int
    ) -> LocalSnapshot:
        self._folder.begin_update(now.position)
        self._tantivy = self._tantivy or TantivyIndex(self._folder.sparse)
        if changed := documents.changed_since(connection, now, since):
            builder.replace(self._tantivy, changed, _pages(connection, now, changed))
            self.last_write = time.monotonic()
        return builder.snapshot(now.head, self._tantivy)


def _pages(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> Iterator[list[Stored]]:
    for page in documents.pages(connection, collection, ids):
        yield sorted(page, key=lambda each: each.first_row)
