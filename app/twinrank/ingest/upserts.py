"""The upsert job: chunk, embed, then commit the batch as one."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from twinrank.domain.documents import Document, UpsertResult
from twinrank.domain.errors import Unavailable
from twinrank.index.indexes import Indexes
from twinrank.jobs.runner import Report
from twinrank.models.registry import Models
from twinrank.store import collections, documents, jobs, pending, sources, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.store.documents import Chunked
from twinrank.store.jobs import JobRecord
from twinrank.store.pending import Pending
from twinrank.store.sources import FileState
from twinrank.text.chunking import Chunker
from twinrank.text.detection import declared_language, language_of
from twinrank.text.markup import indexed_text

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


def _texts(each: Chunked) -> list[str]:
    text = each.document.text
    return [indexed_text(p.context, text[p.start : p.end]) for p in each.passages]


class UpsertJob:
    def __init__(self, database: Database, indexes: Indexes, models: Models) -> None:
        self._database = database
        self._indexes = indexes
        self._models = models

    def __call__(self, job: JobRecord, report: Report) -> dict[str, Any]:
        if job.result is not None:
            return job.result  # It committed just before a crash.
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
            batch = [waiting.document for waiting in pending.of_job(connection, job)]
        chunked = self._chunk(collection, batch, report)
        embedded = self._embed(collection, list(chunked.values()), report)
        while self._must_wait(job):
            report(1)
            time.sleep(_WAIT_SECONDS)
        with self._indexes.follower(collection).writing() as connection:
            collection = collections.refresh(connection, collection)
            result = _commit(connection, job, collection, chunked, embedded).model_dump()
            if "source" in job.params:
                states = {name: FileState(**state) for name, state in job.params["states"].items()}
                sources.save(connection, collection, job.params["source"], states)
                result["files"] = job.params["files"]
            jobs.settle(connection, job, result)
        return result

    def _chunk(
        self, collection: CollectionRecord, batch: Sequence[Document], report: Report
    ) -> dict[str, Chunked]:
        with self._database.read() as connection:
            stored = documents.load(connection, collection, [document.id for document in batch])
        tokenizer = self._models.tokenizer(
            collection.generation.name, collection.generation.revision
        )
        chunker = Chunker(tokenizer, collection.settings.chunking.max_tokens)
        expected = collection.settings.language
        chunked: dict[str, Chunked] = {}
        for document in batch:
            report(0)
            old = stored.get(document.id)
            if old and (old.document.title, old.document.text) == (document.title, document.text):
                same = declared_language(document) == declared_language(old.document)
                language = old.language if same else language_of(document, expected)
                chunked[document.id] = replace(old, language=language)
                continue
            new = Chunked(document, chunker.split(document), [], language_of(document, expected))
            chunked[document.id] = new
            new.hashes.extend(map(vectors.key_for, _texts(new)))
        return chunked

    def _embed(
        self, collection: CollectionRecord, batch: Sequence[Chunked], report: Report
    ) -> dict[bytes, bytes]:
        """Every vector that the batch needs, by text hash; only new text meets the model."""
        generation = collection.generation
        with self._database.read() as connection:
            hashes = {text_hash for each in batch for text_hash in each.hashes}
            embedded = vectors.known(connection, generation.id, hashes)
        missing = {
            text_hash: text
            for each in batch
            if not all(map(embedded.__contains__, each.hashes))
            for text_hash, text in zip(each.hashes, _texts(each), strict=True)
            if text_hash not in embedded
        }
        for some in slices(list(missing), _EMBED_AT_ONCE):
            embedder = self._models.embedder(generation.name, generation.revision)
            matrix = embedder.embed_passages([missing[text_hash] for text_hash in some])
            if matrix.shape[1] != generation.dimension or not np.isfinite(matrix).all():
                raise Unavailable(f"{generation.name} gave unusable vectors", code="model_failed")
            embedded.update(zip(some, map(np.ndarray.tobytes, matrix.astype("<f4")), strict=True))
            report(len(embedded) / len(hashes))
        return embedded

    def _must_wait(self, job: JobRecord) -> bool:
        with self._database.read() as connection:
            return pending.has_earlier(connection, job)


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
