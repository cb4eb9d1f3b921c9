"""Upserts that were accepted but are not embedded yet.

Later writes to the same document amend or remove its entry, and later upserts wait for it. That
is how writes take effect in the order they were accepted, without a revocation having to queue.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from twinrank.domain.documents import Document, DocumentPatch
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.jobs import JobRecord
from twinrank.store.schema import pending_documents as pending


@dataclass(frozen=True)
class Pending:
    document: Document
    amendments: list[DocumentPatch]

    def amended(self, document: Document) -> Document:
        """A version of the document, with the patches that were sent while it waited."""
        for patch in self.amendments:
            document = patch.apply(document)
        return document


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


def _amendment(patch: DocumentPatch) -> dict[str, Any]:
    return patch.model_dump(mode="json", exclude_unset=True)


def add(
    connection: sa.Connection,
    job: JobRecord,
    documents: Sequence[Document],
    patches: Mapping[str, DocumentPatch],
) -> None:
    """`patches` are the first amendments of some of the documents."""
    rows = [
        {
            "document_id": each.id,
            "document": each.model_dump(mode="json"),
            "amendments": [_amendment(patches[each.id])] if each.id in patches else [],
        }
        for each in documents
    ]
    if rows:
        ours = {"job_id": job.id, "collection_id": job.collection_id, "ticket": job.ticket}
        connection.execute(pending.insert().values(ours), rows)


def of_job(connection: sa.Connection, job: JobRecord) -> list[Pending]:
    return _read(connection, pending.c.job_id == job.id)


def of_documents(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> list[Pending]:
    ours = pending.c.collection_id == collection.id
    return [
        waiting
        for some in slices(ids)
        for waiting in _read(connection, sa.and_(ours, pending.c.document_id.in_(some)))
    ]


def amend(
    connection: sa.Connection, collection: CollectionRecord, document_id: str, patch: DocumentPatch
) -> None:
    this = _of_document(collection, document_id)
    amendment = _amendment(patch)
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
