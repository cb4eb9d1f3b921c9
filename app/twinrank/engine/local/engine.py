"""The local engine: one follower of the store's log for each collection."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from operator import attrgetter
from pathlib import Path

from twinrank.domain import limits
from twinrank.domain.errors import Unavailable
from twinrank.engine.local.builder import Builder
from twinrank.engine.local.follower import Follower
from twinrank.engine.local.snapshot import LocalSnapshot
from twinrank.engine.local.tantivy_index import TantivyIndex
from twinrank.engine.protocol import VectorSource
from twinrank.store import collections
from twinrank.store.collections import CollectionRecord, Generation, Position
from twinrank.store.database import Database
from twinrank.store.documents import Stored

_HELPERS = 4
# Each open writer has six threads and a heap of its own.
_OPEN_WRITERS = 4
# Tantivy watches each open index from a thread of its own. A small one opens in a moment.
OPEN_SMALL_INDEXES = 64
_SMALL_ROWS = 25_000
_SPARE_BYTES = 128 * limits.MIB


class LocalEngine:
    """See `Engine` for what each of its calls promises. The rest is upkeep."""

    def __init__(self, database: Database, root: Path, *, serving: bool) -> None:
        """A process that is not `serving` builds an index only if a job searches it."""
        self._database = database
        self._root = root
        self._serving = serving
        self._followers: dict[str, Follower] = {}
        self._lately_written: dict[str, Follower] = {}
        self._helpers = ThreadPoolExecutor(_HELPERS, "catch-up")
        root.mkdir(exist_ok=True)

    def snapshot(self, collection: CollectionRecord) -> LocalSnapshot:
        return self._follower(collection).snapshot(collection)

    def failure_of(self, collection: CollectionRecord) -> str | None:
        return self._follower(collection).failure

    def failures(self) -> list[str]:
        return [each.failure for each in list(self._followers.values()) if each.failure]

    def catch_up(self, collection: CollectionRecord) -> LocalSnapshot:
        return self._follower(collection).catch_up()

    @contextmanager
    def applying(
        self, collection: CollectionRecord
    ) -> Iterator[Callable[[Position, Position], None]]:
        follower = self._follower(collection)
        with follower.applying() if self._serving else nullcontext(lambda *_: None) as announce:
            yield announce
        self._lately_written.pop(collection.id, None)
        self._lately_written[collection.id] = follower
        for collection_id in list(self._lately_written)[:-_OPEN_WRITERS]:
            self._lately_written.pop(collection_id, follower).close_writer()

    @contextmanager
    def preview(
        self, generation: Generation, pages: Iterable[list[Stored]], vectors: VectorSource
    ) -> Iterator[LocalSnapshot]:
        with tempfile.TemporaryDirectory() as scratch:
            builder = Builder(generation, vectors, Path(scratch))
            index = TantivyIndex(Path(scratch, "sparse"))
            builder.replace(index, [], pages)
            index.close_writer()
            yield builder.snapshot(0, index)

    def require_room(self, more_bytes: int = 0) -> None:
        if shutil.disk_usage(self._root).free < _SPARE_BYTES + more_bytes:
            raise Unavailable(
                "the disk is nearly full; free some space", code="disk_full", retry_after=60
            )

    def drop(self, collection_id: str) -> None:
        if follower := self._followers.pop(collection_id, None):
            follower.close()
        shutil.rmtree(self._root / collection_id, ignore_errors=True)

    def follow(self) -> None:
        """Keep up with what other servers write, create and delete."""
        # Listed first, so that a collection made meanwhile is not taken for a deleted one.
        folders = {folder.name for folder in self._root.iterdir()}
        with self._database.read() as connection:
            current = collections.every(connection)
        for collection_id in folders - {collection.id for collection in current}:
            self.drop(collection_id)
        for collection in current if self._serving else ():
            self._follower(collection).follow(collection)

    def maintain(self) -> bool:
        """One round of upkeep. Returns whether there may be more to do."""
        merged = [follower.maintain() for follower in list(self._followers.values())]
        return any(merged)

    def evict_least_used(self) -> None:
        small = [
            follower
            for follower in list(self._followers.values())
            if (rows := follower.open_rows) is not None and rows <= _SMALL_ROWS
        ]
        for follower in sorted(small, key=attrgetter("last_use"))[:-OPEN_SMALL_INDEXES]:
            follower.evict()

    def close(self) -> None:
        self._helpers.shutdown(cancel_futures=True)
        for follower in self._followers.values():
            follower.close()

    def _follower(self, collection: CollectionRecord) -> Follower:
        return self._followers.get(collection.id) or self._followers.setdefault(
            collection.id,
            Follower(self._database, collection, self._root / collection.id, self._helpers),
        )
