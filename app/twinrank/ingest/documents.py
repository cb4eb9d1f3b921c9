"""Writes and reads a collection's documents."""

import base64
from collections.abc import Sequence

import sqlalchemy as sa

from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.documents import Document, DocumentPage, DocumentPatch, UpsertResult
from twinrank.domain.errors import Forbidden, InvalidRequest, NotFound
from twinrank.engine.facts import meets
from twinrank.engine.protocol import Engine, write_through
from twinrank.ingest.writes import Writer, as_written, following_translations
from twinrank.jobs.runner import JobRunner
from twinrank.store import documents, pending
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.documents import Stored
from twinrank.store.jobs import JobRecord


def _missing(document_id: str) -> NotFound:
    return NotFound(f"there is no document {document_id!r}", code="document_not_found")


class Documents:
    def __init__(self, database: Database, engine: Engine, runner: JobRunner) -> None:
        self._database = database
        self._engine = engine
        self._runner = runner

    def upsert(
        self, caller: Caller, collection: CollectionRecord, batch: Sequence[Document]
    ) -> UpsertResult:
        """Returns once the batch is durable and searchable."""
        job = self.accept(caller, collection, batch, is_awaited=True)
        return UpsertResult.model_validate(self._runner.run_for_caller(job))

    def get(self, caller: Caller, collection: CollectionRecord, document_id: str) -> Stored:
        with self._database.read() as connection:
            if stored := _stored_within_filter(connection, caller, collection, document_id):
                return stored
        raise _missing(document_id)

    def page(
        self, caller: Caller, collection: CollectionRecord, cursor: str | None, limit: int
    ) -> DocumentPage:
        try:
            after = base64.b64decode(cursor or "", altchars="-_", validate=True).decode()
        except ValueError:
            raise InvalidRequest("cursor: send the next_cursor of the page before") from None
        page: list[Document] = []
        size = 0
        with self._database.read() as connection:
            confinement = caller.confinement
            for document in documents.following(connection, collection, after):
                if not meets(document, confinement):
                    continue
                if len(page) == limit or size > limits.BODY_BYTES:
                    cursor = base64.urlsafe_b64encode(page[-1].id.encode()).decode()
                    return DocumentPage(documents=page, next_cursor=cursor)
                page.append(document)
                size += len(document.text)
        return DocumentPage(documents=page, next_cursor=None)

    def patch(
        self, caller: Caller, collection: CollectionRecord, document_id: str, patch: DocumentPatch
    ) -> Document:
        with write_through(self._database, self._engine, collection) as connection:
            stored = _stored_within_filter(connection, caller, collection, document_id)
            writer = Writer(connection, collection, caller.actor)
            if (latest := writer.amend(document_id, patch)) is None:
                raise _missing(document_id)
            _require_within_filter(caller, [latest])
            before = {document_id: stored.document} if stored else {}
            changes = following_translations(writer, {document_id: latest}, before)
            writer.set_rules(c for c in changes if meets(c[0].document, caller.confinement))
        return latest

    def delete(self, caller: Caller, collection: CollectionRecord, document_id: str) -> None:
        with write_through(self._database, self._engine, collection) as connection:
            _stored_within_filter(connection, caller, collection, document_id)
            if not Writer(connection, collection, caller.actor).erase([document_id]):
                raise _missing(document_id)

    def accept(
        self,
        caller: Caller,
        collection: CollectionRecord,
        batch: Sequence[Document],
        is_awaited: bool,
    ) -> JobRecord:
        """Returns once the batch is durable. If `is_awaited`, the caller must run the job."""
        self._engine.require_room()
        with self._database.write() as connection:
            if caller.grant.filter:
                _require_within_filter(caller, batch)
                for document in batch:
                    _require_within_filter(
                        caller, _versions(connection, collection, document.id)[1]
                    )
            ruleless = [each.id for each in batch if each.access is None]
            writer = Writer(connection, collection, caller.actor)
            job = writer.enqueue(batch, ruleless, is_awaited, filter=caller.grant.filter)
        if not is_awaited:
            self._runner.wake()
        return job


def _versions(
    connection: sa.Connection, collection: CollectionRecord, document_id: str
) -> tuple[Stored | None, list[Document]]:
    """The stored version, and every version: that one and those waiting to be stored."""
    stored = documents.load(connection, collection, [document_id]).get(document_id)
    waiting = pending.of_documents(connection, collection, [document_id])
    versions = [as_written(each, None, collection) for each in waiting]
    return stored, [stored.document, *versions] if stored else versions


def _stored_within_filter(
    connection: sa.Connection, caller: Caller, collection: CollectionRecord, document_id: str
) -> Stored | None:
    """The stored version. A document outside the key's fixed filter looks absent."""
    stored, versions = _versions(connection, collection, document_id)
    if not all(meets(version, caller.confinement) for version in versions):
        raise _missing(document_id)
    return stored


def _require_within_filter(caller: Caller, written: Sequence[Document]) -> None:
    confinement = caller.confinement
    for document in written:
        if not meets(document, confinement):
            raise Forbidden(f"the document {document.id!r} is outside this key's filter")
