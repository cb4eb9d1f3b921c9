"""Writes and reads a collection's documents."""

import base64
from collections.abc import Sequence
from dataclasses import replace

from twinrank.domain import limits
from twinrank.domain.documents import Document, DocumentPage, DocumentPatch, UpsertResult
from twinrank.domain.errors import InvalidRequest, NotFound
from twinrank.domain.jobs import JobStatus
from twinrank.index.indexes import Indexes
from twinrank.ingest.upserts import UPSERT, as_written
from twinrank.jobs.runner import JobRunner
from twinrank.store import documents, jobs, pending
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord
from twinrank.text.detection import language_of


def _missing(document_id: str) -> NotFound:
    return NotFound(f"there is no document {document_id!r}", code="document_not_found")


class Documents:
    def __init__(self, database: Database, indexes: Indexes, runner: JobRunner) -> None:
        self._database = database
        self._indexes = indexes
        self._runner = runner

    def upsert(self, collection: CollectionRecord, batch: Sequence[Document]) -> UpsertResult:
        """Returns once the batch is durable and searchable."""
        job = self._accept(collection, batch, "running")
        return UpsertResult.model_validate(self._runner.run_for_caller(job))

    def enqueue(self, collection: CollectionRecord, batch: Sequence[Document]) -> JobRecord:
        """Returns once the batch is durable."""
        job = self._accept(collection, batch, "queued")
        self._runner.wake(UPSERT)
        return job

    def get(self, collection: CollectionRecord, document_id: str) -> Document:
        with self._database.read() as connection:
            if stored := documents.load(connection, collection, [document_id]):
                return stored[document_id].document
        raise _missing(document_id)

    def page(self, collection: CollectionRecord, cursor: str | None, limit: int) -> DocumentPage:
        try:
            after = base64.b64decode(cursor or "", altchars="-_", validate=True).decode()
        except ValueError:
            raise InvalidRequest("cursor: send the next_cursor of the page before") from None
        page: list[Document] = []
        size = 0
        with self._database.read() as connection:
            for document in documents.page(connection, collection, after, limit + 1):
                if len(page) == limit or size > limits.BODY_BYTES:
                    cursor = base64.urlsafe_b64encode(page[-1].id.encode()).decode()
                    return DocumentPage(documents=page, next_cursor=cursor)
                page.append(document)
                size += len(document.text)
        return DocumentPage(documents=page, next_cursor=None)

    def patch(
        self, collection: CollectionRecord, document_id: str, patch: DocumentPatch
    ) -> Document:
        """Change the stored version, and every version that is still waiting to be stored."""
        with self._indexes.follower(collection).writing() as connection:
            latest = None
            if stored := documents.load(connection, collection, [document_id]).get(document_id):
                latest = patch.apply(stored.document)
                if not latest.same_as(stored.document):
                    language = language_of(latest, collection.settings.language)
                    patched = replace(stored, document=latest, language=language)
                    documents.put(connection, collection, [patched])
            pending.amend(connection, collection, document_id, patch)
            for waiting in pending.of_document(connection, collection, document_id):
                latest = as_written(waiting, latest, collection)
            if latest is None:
                raise _missing(document_id)
        return latest

    def delete(self, collection: CollectionRecord, document_id: str) -> None:
        with self._indexes.follower(collection).writing() as connection:
            was_waiting = pending.withdraw(connection, collection, document_id)
            if documents.load(connection, collection, [document_id]):
                documents.delete(connection, collection, [document_id])
            elif not was_waiting:
                raise _missing(document_id)

    def _accept(
        self, collection: CollectionRecord, batch: Sequence[Document], status: JobStatus
    ) -> JobRecord:
        with self._database.write() as connection:
            job = jobs.create(connection, collection, UPSERT, {}, status)
            pending.add(connection, job, batch)
        return job
