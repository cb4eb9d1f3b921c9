"""The followers of all collections."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from twinrank.index.follower import Follower
from twinrank.index.snapshot import Snapshot
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database


class Indexes:
    def __init__(self, database: Database, root: Path) -> None:
        self._database = database
        self._root = root
        self._followers: dict[str, Follower] = {}

    def follower(self, collection: CollectionRecord) -> Follower:
        return self._followers.get(collection.id) or self._followers.setdefault(
            collection.id, Follower(self._database, collection, self._root / collection.id)
        )

    def snapshot(self, collection: CollectionRecord) -> Snapshot:
        return self.follower(collection).snapshot(collection.head)

    def drop(self, collection_id: str) -> None:
        if follower := self._followers.pop(collection_id, None):
            follower.close()
        shutil.rmtree(self._root / collection_id, ignore_errors=True)

    def keep_only(self, collections: Iterable[CollectionRecord]) -> None:
        """Remove the files that a crash left behind a deleted collection."""
        folders = {folder.name for folder in self._root.glob("*")}
        for collection_id in folders - {collection.id for collection in collections}:
            self.drop(collection_id)

    def maintain(self) -> None:
        for follower in list(self._followers.values()):
            follower.maintain()

    def close(self) -> None:
        for follower in self._followers.values():
            follower.close()
