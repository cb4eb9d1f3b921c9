"""Applies a collection's change log to both indexes, and publishes them as one snapshot."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from twinrank.domain.errors import Unavailable
from twinrank.index.builder import Builder
from twinrank.index.folder import IndexFolder, origin_of
from twinrank.index.segment import Segment
from twinrank.index.snapshot import Snapshot
from twinrank.index.sparse import SparseIndex
from twinrank.store import collections, documents, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.store.documents import Stored

_PAGE_DOCUMENTS = 1000
_WRITER_IDLE_SECONDS = 2
_CATCH_UP_SECONDS = 1
_FIRST_LOAD_SECONDS = 30

log = logging.getLogger(__name__)


class Follower:
    def __init__(
        self, database: Database, collection: CollectionRecord, path: Path, helpers: Executor
    ) -> None:
        self._database = database
        self._collection = collection
        self._folder = IndexFolder(path)
        self._helpers = helpers
        self._lock = threading.Lock()
        self._sparse: SparseIndex | None = None
        self._published: tuple[CollectionRecord, Snapshot] | None = None
        self._unacknowledged = range(0)
        self._catching_up: Future[Snapshot] | None = None
        self._last_write = 0.0
        self._rested_at: CollectionRecord | None = None
        self.last_use = 0.0

    @property
    def open_rows(self) -> int | None:
        published = self._published
        return len(published[1].live) if published else None

    def snapshot(self, now: CollectionRecord) -> Snapshot:
        """One that has every acknowledged update and delete, given the collection as just read."""
        self.last_use = time.monotonic()
        deadline = self.last_use + (_CATCH_UP_SECONDS if self._published else _FIRST_LOAD_SECONDS)
        while True:
            # Read in this order. A write of our own that is still being indexed has not been
            # acknowledged, so a search need not wait for it.
            ours, published = self._unacknowledged, self._published
            safe = None
            if published and published[0].epoch == now.epoch:
                sequence = published[1].sequence
                if sequence >= now.head or (
                    ours and sequence + 1 >= ours.start and now.head in ours
                ):
                    if not self._is_like(now):
                        self.follow(now)
                    return published[1]
                safe = published[1] if sequence >= now.last_revision else None
            attempt = self._in_background()
            finished = wait([attempt], max(0, deadline - time.monotonic())).done
            if finished and not attempt.exception():
                continue
            # Only new documents would be missing from it.
            if safe:
                return safe
            raise (finished and attempt.exception()) or Unavailable(
                "the index is catching up; try again", code="index_behind"
            )

    def follow(self, now: CollectionRecord) -> None:
        """Start catching up, if there is anything to catch up with."""
        if published := self._published:
            behind = not self._is_like(now) or published[1].sequence < now.head
        else:
            behind = now != self._rested_at
        if behind:
            self._in_background()

    def catch_up(self) -> Snapshot:
        with self._lock:
            return self._catch_up()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction whose changes are searchable here once the block ends."""
        self.last_use = time.monotonic()
        with self._lock:
            self._catch_up()
            try:
                with self._database.write() as connection:
                    first = collections.refresh(connection, self._collection).head + 1
                    yield connection
                    self._unacknowledged = range(
                        first, collections.refresh(connection, self._collection).head + 1
                    )
                self._catch_up()
            finally:
                self._unacknowledged = range(0)

    def maintain(self) -> bool:
        """Close an idle writer, and make one merge if any is due. Returns whether it made one."""
        if time.monotonic() - self._last_write > _WRITER_IDLE_SECONDS:
            self.close_writer()
        if not (published := self._published):
            return False
        live = published[1].live
        if not (parts := published[1].dense.worth_merging(live)):
            return False
        survivors = any(part.rows.intersect(live) for part in parts)
        merged = (Segment.seal(self._folder.dense, parts, live),) if survivors else ()
        with self._lock:
            if not self._published or parts[0] not in self._published[1].dense.sealed:
                parts = merged  # The index was opened anew meanwhile.
            else:
                collection, current = self._published
                dense = current.dense.replacing(parts, merged)
                self._publish(collection, replace(current, dense=dense))
            for part in parts:
                self._folder.discard(part)
        return True

    def rest(self) -> None:
        """Let go of both indexes until the next search or change, unless they are being written."""
        if self._lock.acquire(blocking=False):
            try:
                if self._published and self._sparse:
                    self._sparse.close_writer()
                    self._rested_at = self._published[0]
                    self._published = self._sparse = self._catching_up = None
            finally:
                self._lock.release()

    def close_writer(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                if self._sparse:
                    self._sparse.close_writer()
            finally:
                self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._published = None
        self.close_writer()

    def _is_like(self, now: CollectionRecord) -> bool:
        """Whether the log alone would bring the snapshot up to date."""
        published = self._published
        then = published and published[0]
        return bool(
            then and (origin_of(then), then.generation.id) == (origin_of(now), now.generation.id)
        )

    def _in_background(self) -> Future[Snapshot]:
        attempt = self._catching_up
        if attempt is None or attempt.done():
            attempt = self._catching_up = self._helpers.submit(self.catch_up)
        return attempt

    def _catch_up(self) -> Snapshot:
        try:
            with self._database.read() as connection:
                now = collections.refresh(connection, self._collection)
                if not (self._published and self._is_like(now)):
                    snapshot = self._open(connection, now)
                elif (snapshot := self._published[1]).sequence < now.head:
                    builder = self._builder(connection, now, snapshot)
                    snapshot = self._apply(connection, now, builder, snapshot.sequence)
                else:
                    return snapshot
            self._publish(now, snapshot)
        except OSError as error:
            raise Unavailable(f"the index failed: {error.strerror}", code="index_failed") from error
        return snapshot

    def _publish(self, collection: CollectionRecord, snapshot: Snapshot) -> None:
        self._folder.save(origin_of(collection), snapshot)
        self._published = collection, snapshot

    def _open(self, connection: sa.Connection, now: CollectionRecord) -> Snapshot:
        try:
            if self._sparse:
                self._sparse.close_writer()
            return self._reopen(connection, now)
        except (ValueError, LookupError, EOFError, OSError, Unavailable) as cause:
            if now.head:
                log.warning("Rebuilding the indexes of %s: %s", now.name, cause)
        self._sparse = None
        self._folder.reset()
        return self._apply(connection, now, self._builder(connection, now), 0)

    def _reopen(self, connection: sa.Connection, now: CollectionRecord) -> Snapshot:
        builder = self._builder(connection, now)
        sequence, builder.dense = self._folder.restore(now)
        self._sparse = SparseIndex(self._folder.sparse)
        unsealed = {}
        for document, language, rows in documents.outlines(connection, now, sequence):
            builder.add_facts(document, language, rows)
            if rows.start > builder.dense.last_row:
                unsealed[document.id] = rows.start
        for page in _pages(connection, now, sorted(unsealed, key=unsealed.__getitem__)):
            builder.add_vectors(page)
        snapshot = self._apply(connection, now, builder, sequence)
        if snapshot.sparse.size != len(snapshot.live):
            self._sparse.close_writer()
            raise ValueError("the keyword index does not match the store")
        return snapshot

    def _builder(
        self, connection: sa.Connection, now: CollectionRecord, start: Snapshot | None = None
    ) -> Builder:
        stored_vectors = partial(vectors.known, connection, now.generation.id)
        return Builder(now.generation, stored_vectors, self._folder.dense, start)

    def _apply(
        self, connection: sa.Connection, now: CollectionRecord, builder: Builder, since: int
    ) -> Snapshot:
        self._sparse = self._sparse or SparseIndex(self._folder.sparse)
        if changed := documents.changed_since(connection, now, since):
            builder.replace(self._sparse, changed, _pages(connection, now, changed))
            self._last_write = time.monotonic()
        return builder.snapshot(now.head, self._sparse)


def _pages(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> Iterator[list[Stored]]:
    for some in slices(ids, _PAGE_DOCUMENTS):
        yield sorted(
            documents.load(connection, collection, some).values(), key=lambda each: each.first_row
        )
