"""Upserts that were accepted but are not embedded yet.

Later writes to the same document amend or remove its entry, and later upserts wait for it. That
is how writes take effect in the order they were accepted, without a revocation having to queue.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from twinrank.domain.documents import Document, DocumentPatch
from twinrank.store.collections import CollectionRecord
from twinrank.store.jobs import JobRecord
from twinrank.store.schema import pending_documents as pending


@dataclass(frozen=True)
class Pending:
    document: Document
    amendments: list[DocumentPatch]


def _of_document(collection: CollectionRecord, document_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(pending.c.collection_id == collection.id, pending.c.document_id == document_id)


def _read(connection: sa.Connection, where: sa.ColumnElement[bool]) -> list[Pending]:
    return [
        Pending(
            Document.model_validate(row.document),
            [DocumentPatch.model_validate(patch) for patch in row.amendments],
        )
        for row in connection.execute(sa.select(pending).where(where).order_by(pending.c.ticket))
    ]


def add(connection: sa.Connection, job: JobRecord, documents: Sequence[Document]) -> None:
    if documents:
        connection.execute(
            pending.insert().values(
                job_id=job.id, collection_id=job.collection_id, ticket=job.ticket, amendments=[]
            ),
            [{"document_id": d.id, "document": d.model_dump(mode="json")} for d in documents],
        )


def of_job(connection: sa.Connection, job: JobRecord) -> list[Pending]:
    return _read(connection, pending.c.job_id == job.id)


def of_document(
    connection: sa.Connection, collection: CollectionRecord, document_id: str
) -> list[Pending]:
    return _read(connection, _of_document(collection, document_id))


def amend(
    connection: sa.Connection, collection: CollectionRecord, document_id: str, patch: DocumentPatch
) -> None:
    this = _of_document(collection, document_id)
    amendment = patch.model_dump(mode="json", exclude_unset=True)
    for row in connection.execute(
        sa.select(pending.c.job_id, pending.c.amendments).where(this)
    ).all():
        update = pending.update().where(this, pending.c.job_id == row.job_id)
        connection.execute(update.values(amendments=[*row.amendments, amendment]))


def withdraw(connection: sa.Connection, collection: CollectionRecord, document_id: str) -> bool:
    """Returns whether any upsert of the document was waiting."""
    return (
        connection.execute(pending.delete().where(_of_document(collection, document_id))).rowcount
        > 0
    )
