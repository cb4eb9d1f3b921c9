"""Removes every trace of deleted and replaced text from the store and the index files."""

from typing import Any

from twinrank.index.indexes import Indexes
from twinrank.jobs.runner import Report
from twinrank.quality.audit.job import AUDIT
from twinrank.store import collections, jobs
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord

COMPACTION = "compaction"


class CompactionJob:
    def __init__(self, database: Database, indexes: Indexes) -> None:
        self._database = database
        self._indexes = indexes

    def __call__(self, job: JobRecord, _report: Report) -> dict[str, Any]:
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
        self._indexes.require_room()
        with self._indexes.writing(collection) as connection:
            # Tantivy cannot be told to merge, so every follower that sees this builds anew.
            collections.reserve(connection, collection, "compactions", 1)
            # An audit's result quotes documents.
            jobs.forget_results(connection, collection, AUDIT)
        self._database.scrub()
        return {}
