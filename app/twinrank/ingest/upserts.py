"""The upsert job: chunk, embed, then commit the batch as one."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from twinrank.domain.documents import Document, UpsertResult
from twinrank.index.indexes import Indexes
from twinrank.ingest.preparation import Preparer
from twinrank.jobs.runner import Report
from twinrank.models.registry import Models
from twinrank.store import collections, documents, jobs, pending, sources, vectors
from twinrank.store.collections import CollectionRecord, Generation
from twinrank.store.database import Database
from twinrank.store.documents import Chunked
from twinrank.store.jobs import JobRecord
from twinrank.store.pending import Pending
from twinrank.store.sources import FileState
from twinrank.text.detection import declared_language

UPSERT = "upsert"

_EMBED_AT_ONCE = 128
_WAIT_SECONDS = 0.02


def as_written(waiting: Pending, stored: Document | None, collection: CollectionRecord) -> Document:
    """A waiting document as it will be stored: with a rule, and with the patches sent since."""
    document = waiting.document
    if document.access is None:
        inherited = stored.access if stored else collection.settings.default_access
        document = document.model_copy(update={"access": inherited})
    for patch in waiting.amendments:
        document = patch.apply(document)
    return document


class UpsertJob:
    def __init__(self, database: Database, indexes: Indexes, models: Models) -> None:
        self._database = database
        self._indexes = indexes
        self._models = models

    def __call__(self, job: JobRecord, report: Report) -> dict[str, Any]:
        while True:
            generation, chunked, embedded = self._prepare(job, report)
            collection = self._wait_for_turn(job, report)
            self._indexes.require_room()
            with self._indexes.writing(collection) as connection:
                collection = collections.refresh(connection, collection)
                # If a reindex has switched meanwhile, these vectors are of the wrong model.
                if collection.generation.id == generation.id:
                    result = _commit(connection, job, collection, chunked, embedded).model_dump()
                    if "source" in job.params:
                        states = {
                            k: FileState(**state) for k, state in job.params["states"].items()
                        }
                        sources.save(connection, collection, job.params["source"], states)
                        result["files"] = job.params["files"]
                    jobs.settle(connection, job, result)
                    return result

    def _prepare(
        self, job: JobRecord, report: Report
    ) -> tuple[Generation, dict[str, Chunked], dict[bytes, bytes]]:
        """The passages by document, and all their vectors. Only new text meets the model."""
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
            batch = [waiting.document for waiting in pending.of_job(connection, job)]
            stored = documents.load(connection, collection, [document.id for document in batch])
        preparer, chunked = Preparer(self._models, collection.generation), {}
        for document in batch:
            report(0)
            chunked[document.id] = preparer.chunk(document, stored.get(document.id))
        hashes = {text_hash for each in chunked.values() for text_hash in each.hashes}
        with self._database.read() as connection:
            embedded = vectors.known(connection, collection.generation.id, hashes)
        for made in preparer.embed_missing(chunked.values(), embedded, _EMBED_AT_ONCE):
            embedded |= made
            report(len(embedded) / len(hashes))
        return collection.generation, chunked, embedded

    def _wait_for_turn(self, job: JobRecord, report: Report) -> CollectionRecord:
        while True:
            with self._database.read() as connection:
                if not connection.scalar(sa.select(jobs.waits_for_earlier(job.id))):
                    return collections.get(connection, job.collection)
            report(1)
            time.sleep(_WAIT_SECONDS)


def _commit(
    connection: sa.Connection,
    job: JobRecord,
    collection: CollectionRecord,
    chunked: dict[str, Chunked],
    embedded: dict[bytes, bytes],
) -> UpsertResult:
    # Read again: a document may have been patched or deleted while it was being embedded.
    batch = pending.of_job(connection, job)
    stored = documents.load(connection, collection, [waiting.document.id for waiting in batch])
    counts: Counter[str] = Counter()
    changed = []
    for waiting in batch:
        old, parts = stored.get(waiting.document.id), chunked[waiting.document.id]
        document = as_written(waiting, old.document if old else None, collection)
        outcome = "unchanged" if old and document.same_as(old.document) else "updated"
        counts[outcome if old else "created"] += 1
        counts["passages"] += len(parts.passages)
        counts["restricted"] += bool(document.access and document.access.is_restricted)
        if outcome != "unchanged":
            language = declared_language(document) or parts.language
            changed.append(replace(parts, document=document, language=language))
    needed = {text_hash: embedded[text_hash] for each in changed for text_hash in each.hashes}
    vectors.add(connection, collection.generation.id, needed)
    documents.put(connection, collection, changed, job.params["actor"])
    return UpsertResult(**counts)
