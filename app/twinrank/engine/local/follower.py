"""Follows the store's log to keep a snapshot current, and decides whether a search may use it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from twinrank.domain.errors import NotFound, Unavailable
from twinrank.domain.passages import StoredPassage
from twinrank.engine.local.builder import passages_of
from twinrank.engine.local.folder import IndexFolder, origin_of
from twinrank.engine.local.replay import Replayer
from twinrank.engine.local.segment import Segment
from twinrank.engine.local.snapshot import LocalSnapshot
from twinrank.engine.local.tantivy_index import is_intact
from twinrank.load import Allowance, allowance, granted
from twinrank.store import collections, documents
from twinrank.store.collections import CollectionRecord, Position
from twinrank.store.database import Database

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
        self._lock, self._bulk_lock = threading.Lock(), threading.Lock()
        self._replayer = Replayer(self._folder)
        self._published: tuple[CollectionRecord, LocalSnapshot] | None = None
        self._unacknowledged: tuple[Position, Position] | None = None
        self._catching_up: Future[LocalSnapshot] | None = None
        self._evicted_at: CollectionRecord | None = None
        self._replay_failure: str | None = None
        # Indexing makes way for searches, unless a search or a revocation is waiting for it.
        self._pace = Allowance()
        self.last_use = 0.0

    @property
    def failure(self) -> str | None:
        """Why the indexes cannot be read or brought up to date, for as long as that lasts."""
        published = self._published
        return self._replay_failure or (published[1].reader.failure if published else None)

    @property
    def open_rows(self) -> int | None:
        published = self._published
        return len(published[1].live) if published else None

    def snapshot(self, now: CollectionRecord) -> LocalSnapshot:
        """One that has every acknowledged update and delete, given the collection as just read."""
        self.last_use = start = time.monotonic()
        if current := self._snapshot_at(now):
            if not self._has_same_origin(now):
                self.follow(now)
            return current
        while True:
            # A snapshot that seems ahead was either made since the caller read the collection, or
            # holds writes that the store has lost. Only the store can tell which.
            now, confirmed = self._confirmed(now)
            if confirmed and confirmed.sequence >= now.head:
                return confirmed
            self._pace.is_bulk = False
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
            behind = not self._has_same_origin(now) or published[0].position != now.position
        else:
            behind = now != self._evicted_at
        if behind or self.failure:
            if published and published[0].position == now.position and not self._lock.locked():
                self._pace.is_bulk = True  # A rebuild, while the old snapshot serves.
            self._in_background()

    def catch_up(self) -> LocalSnapshot:
        with self._lock:
            return self._catch_up()

    @contextmanager
    def applying(self) -> Iterator[Callable[[Position, Position], None]]:
        """Surrounds a write, whose changes are searchable here once the block ends."""

        def announce(before: Position, after: Position) -> None:
            self._unacknowledged = before, after

        self.last_use = time.monotonic()
        with self._turn(is_bulk=allowance().is_bulk):
            # A revocation must reach the store even while the index is failing.
            with suppress(Unavailable):
                self._catch_up()
            try:
                yield announce
                try:
                    self._catch_up()
                except Unavailable as error:
                    told = f"the change is stored, but not yet searchable: {error.detail}"
                    raise Unavailable(told, code=error.code) from error
            finally:
                self._unacknowledged = None

    def maintain(self) -> bool:
        """Close an idle writer, and make one merge if any is due. Returns whether it made one."""
        if time.monotonic() - self._replayer.last_write > _WRITER_IDLE_SECONDS:
            self.close_writer()
        if not (published := self._published):
            return False
        live = published[1].live
        if not (parts := published[1].segments.worth_merging(live)):
            return False
        survivors = any(part.rows.intersect(live) for part in parts)
        merged = (Segment.seal(self._folder.dense, parts, live),) if survivors else ()
        with self._lock:
            if not self._published or parts[0] not in self._published[1].segments.sealed:
                parts = merged  # The index was opened anew meanwhile.
            else:
                collection, current = self._published
                segments = current.segments.replacing(parts, merged)
                self._publish(collection, replace(current, segments=segments))
            for part in parts:
                self._folder.discard(part)
        return True

    def evict(self) -> None:
        """Close both indexes until the next search or change, unless they are being written."""
        with self._if_idle() as idle:
            if idle and self._published:
                self._evicted_at = self._published[0]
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
    def _turn(self, *, is_bulk: bool) -> Iterator[None]:
        """Holds the lock. A write that is not bulk goes ahead of those that are."""
        self._pace.is_bulk &= is_bulk
        with self._bulk_lock if is_bulk else nullcontext(), self._lock:
            self._pace.is_bulk = is_bulk
            try:
                yield
            finally:
                self._pace.is_bulk = False

    @contextmanager
    def _if_idle(self) -> Iterator[bool]:
        """Holds the lock, if that takes no waiting."""
        taken = self._lock.acquire(blocking=False)
        try:
            yield taken
        finally:
            if taken:
                self._lock.release()

    def _has_same_origin(self, now: CollectionRecord) -> bool:
        """Whether the log alone would bring the snapshot up to date."""
        published = self._published
        then = published and published[0]
        return bool(
            then and (origin_of(then), then.generation.id) == (origin_of(now), now.generation.id)
        )

    def _snapshot_at(self, now: CollectionRecord) -> LocalSnapshot | None:
        """The published snapshot, if it is of exactly this state. It needs no query."""
        # Read in this order. A write of our own that is still being indexed has not been
        # acknowledged, so a search need not wait for it.
        ours, published = self._unacknowledged, self._published
        if not published or published[0].epoch != now.epoch:
            return None
        position = published[0].position
        return (
            published[1] if position == now.position or ours == (position, now.position) else None
        )

    def _confirmed(self, asked: CollectionRecord) -> tuple[CollectionRecord, LocalSnapshot | None]:
        """The state to catch up with, and the snapshot unless it holds writes that were lost."""
        published = self._published
        with self._database.read() as connection:
            now = collections.refresh(connection, self._collection)

            def is_in_store(state: CollectionRecord) -> bool:
                same_epoch = state.epoch == now.epoch
                return same_epoch and collections.has_passed(connection, now, state.position)

            # Keeping to the caller's state lets a search finish while writes go on.
            target = asked if is_in_store(asked) else now
            return target, published[1] if published and is_in_store(published[0]) else None

    def _in_background(self) -> Future[LocalSnapshot]:
        attempt = self._catching_up
        if attempt is None or attempt.done():
            attempt = self._catching_up = self._helpers.submit(self.catch_up)
        return attempt

    def _catch_up(self) -> LocalSnapshot:
        try:
            # Other writes and searches depend on it, whatever becomes of the one that began it.
            with granted(self._pace):
                snapshot = self._replay()
        except NotFound:
            raise
        except Exception as error:
            failure = _as_failure(error)
            if failure.detail != self._replay_failure:
                log.exception(
                    "The indexes of %s have failed: %s", self._collection.name, failure.detail
                )
            self._replay_failure = failure.detail
            raise failure from error
        if self._replay_failure:
            log.warning("The indexes of %s are up to date again", self._collection.name)
        self._replay_failure = None
        return snapshot

    def _replay(self) -> LocalSnapshot:
        with self._database.read() as connection:
            now = collections.refresh(connection, self._collection)
            if not collections.has_passed(connection, now, self._folder.reached):
                self._published = None
            if not (
                self._published
                and self._has_same_origin(now)
                and self._is_usable(self._published[1])
            ):
                snapshot = self._replayer.open(connection, now)
            elif (snapshot := self._published[1]).sequence < now.head:
                snapshot = self._replayer.advance(connection, now, snapshot)
            else:
                return snapshot
        return self._publish(now, snapshot)

    def _is_usable(self, snapshot: LocalSnapshot) -> bool:
        """After a failure, the files are checked, and built anew if they are damaged."""
        return not self.failure or (is_intact(self._folder.sparse) and snapshot.is_readable())

    def _publish(self, collection: CollectionRecord, snapshot: LocalSnapshot) -> LocalSnapshot:
        self._folder.save(origin_of(collection), snapshot)
        snapshot = replace(snapshot, stored_passages=self._stored_passages)
        self._published = collection, snapshot
        return snapshot

    def _stored_passages(self, rows: Sequence[int]) -> dict[int, StoredPassage]:
        with self._database.read() as connection:
            stored = documents.holding_rows(connection, self._collection, rows)
        return {row: passage for each in stored for row, passage in passages_of(each)}


def _as_failure(error: Exception) -> Unavailable:
    if isinstance(error, Unavailable):
        return Unavailable(error.detail, code=error.code)
    cause = error.strerror if isinstance(error, OSError) else None
    return Unavailable(f"the index failed: {cause or type(error).__name__}", code="index_failed")
