"""Keeps a collection's snapshot up to date, and decides whether a search may use it."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from twinrank.domain.errors import Unavailable
from twinrank.index.folder import IndexFolder, origin_of
from twinrank.index.replay import Replayer
from twinrank.index.segment import Segment
from twinrank.index.snapshot import Snapshot
from twinrank.store import collections
from twinrank.store.collections import CollectionRecord, Position
from twinrank.store.database import Database

_WRITER_IDLE_SECONDS = 2
_CATCH_UP_SECONDS = 1
_FIRST_LOAD_SECONDS = 30


class Follower:
    def __init__(
        self, database: Database, collection: CollectionRecord, path: Path, helpers: Executor
    ) -> None:
        self._database = database
        self._collection = collection
        self._folder = IndexFolder(path)
        self._helpers = helpers
        self._lock = threading.Lock()
        self._replayer = Replayer(self._folder)
        self._published: tuple[CollectionRecord, Snapshot] | None = None
        self._unacknowledged: tuple[Position, Position] | None = None
        self._catching_up: Future[Snapshot] | None = None
        self._rested_at: CollectionRecord | None = None
        self.last_use = 0.0

    @property
    def open_rows(self) -> int | None:
        published = self._published
        return len(published[1].live) if published else None

    def snapshot(self, now: CollectionRecord) -> Snapshot:
        """One that has every acknowledged update and delete, given the collection as just read."""
        self.last_use = start = time.monotonic()
        if current := self._holding(now):
            if not self._is_like(now):
                self.follow(now)
            return current
        while True:
            # A snapshot that seems ahead was either made since the caller read the collection, or
            # holds writes that the store has lost. Only the store can tell which.
            now, confirmed = self._confirmed(now)
            if confirmed and confirmed.sequence >= now.head:
                return confirmed
            attempt = self._in_background()
            deadline = start + (_CATCH_UP_SECONDS if confirmed else _FIRST_LOAD_SECONDS)
            finished = wait([attempt], max(0, deadline - time.monotonic())).done
            if finished and not attempt.exception():
                continue
            # Only new documents would be missing from it.
            if confirmed and confirmed.sequence >= now.last_revision:
                return confirmed
            raise (finished and attempt.exception()) or Unavailable(
                "the index is catching up; try again", code="index_behind"
            )

    def follow(self, now: CollectionRecord) -> None:
        """Start catching up, if there is anything to catch up with."""
        if published := self._published:
            behind = not self._is_like(now) or published[0].position != now.position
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
                    before = collections.refresh(connection, self._collection).position
                    yield connection
                    after = collections.refresh(connection, self._collection).position
                    self._unacknowledged = before, after
                self._catch_up()
            finally:
                self._unacknowledged = None

    def maintain(self) -> bool:
        """Close an idle writer, and make one merge if any is due. Returns whether it made one."""
        if time.monotonic() - self._replayer.last_write > _WRITER_IDLE_SECONDS:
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
        with self._if_idle() as idle:
            if idle and self._published:
                self._rested_at = self._published[0]
                self._published = self._catching_up = None
                self._replayer.close()

    def close_writer(self) -> None:
        with self._if_idle() as idle:
            if idle:
                self._replayer.close_writer()

    def close(self) -> None:
        with self._lock:
            self._published = None
            self._replayer.close()

    @contextmanager
    def _if_idle(self) -> Iterator[bool]:
        """Holds the lock, if that takes no waiting."""
        taken = self._lock.acquire(blocking=False)
        try:
            yield taken
        finally:
            if taken:
                self._lock.release()

    def _is_like(self, now: CollectionRecord) -> bool:
        """Whether the log alone would bring the snapshot up to date."""
        published = self._published
        then = published and published[0]
        return bool(
            then and (origin_of(then), then.generation.id) == (origin_of(now), now.generation.id)
        )

    def _holding(self, now: CollectionRecord) -> Snapshot | None:
        """The snapshot, if it is of just this state of the store. That takes no read."""
        # Read in this order. A write of our own that is still being indexed has not been
        # acknowledged, so a search need not wait for it.
        ours, published = self._unacknowledged, self._published
        if not published or published[0].epoch != now.epoch:
            return None
        position = published[0].position
        return (
            published[1] if position == now.position or ours == (position, now.position) else None
        )

    def _confirmed(self, asked: CollectionRecord) -> tuple[CollectionRecord, Snapshot | None]:
        """The state to catch up with, and the snapshot unless it holds writes that were lost."""
        published = self._published
        with self._database.read() as connection:
            now = collections.refresh(connection, self._collection)

            def stands(state: CollectionRecord) -> bool:
                same_epoch = state.epoch == now.epoch
                return same_epoch and collections.has_passed(connection, now, state.position)

            # Keeping to the caller's state lets a search finish while writes go on.
            target = asked if stands(asked) else now
            return target, published[1] if published and stands(published[0]) else None

    def _in_background(self) -> Future[Snapshot]:
        attempt = self._catching_up
        if attempt is None or attempt.done():
            attempt = self._catching_up = self._helpers.submit(self.catch_up)
        return attempt

    def _catch_up(self) -> Snapshot:
        try:
            with self._database.read() as connection:
                now = collections.refresh(connection, self._collection)
                if not collections.has_passed(connection, now, self._folder.reached):
                    self._published = None
                if not (self._published and self._is_like(now)):
                    snapshot = self._replayer.open(connection, now)
                elif (snapshot := self._published[1]).sequence < now.head:
                    snapshot = self._replayer.advance(connection, now, snapshot)
                else:
                    return snapshot
            self._publish(now, snapshot)
        except OSError as error:
            raise Unavailable(f"the index failed: {error.strerror}", code="index_failed") from error
        return snapshot

    def _publish(self, collection: CollectionRecord, snapshot: Snapshot) -> None:
        self._folder.save(origin_of(collection), snapshot)
        self._published = collection, snapshot
