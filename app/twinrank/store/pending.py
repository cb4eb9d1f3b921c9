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
from twinrank.store.rows import delete_rows
from twinrank.store.schema import pending_documents as pending

_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Pending:
    document: Document
    amendments: list[DocumentPatch]

    def amended(self, document: Document) -> Document:
        """A version of the document, with the patches that were sent while it waited."""
        for patch in self.amendments:
            document = patch.apply(document)
        return document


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
    ours = {"job_id": job.id, "collection_id": job.collection_id, "ticket": job.ticket}
    text = sa.bindparam("json", type_=sa.Text)
    # SQLite keeps JSON as text, and would cast it to a number.
    as_json = text if connection.dialect.name == "sqlite" else sa.cast(text, sa.JSON)
    insert = pending.insert().values(ours | {"amendments": [], "document": as_json})
    for some in slices(documents, _ROWS_AT_ONCE):
        connection.execute(
            insert, [{"document_id": d.id, "json": d.model_dump_json()} for d in some]
        )
    for key, patch in patches.items():
        this = pending.update().where(pending.c.job_id == job.id, pending.c.document_id == key)
        connection.execute(this.values(amendments=[_amendment(patch)]))


def sizes(connection: sa.Connection, job: JobRecord) -> dict[str, int]:
    """The characters of each of the job's documents that is still waiting."""
    size = sa.func.length(sa.cast(pending.c.document, sa.Text))
    select = sa.select(pending.c.document_id, size).where(pending.c.job_id == job.id)
    return dict(connection.execute(select).all())


def of_job(connection: sa.Connection, job: JobRecord, ids: Sequence[str]) -> list[Pending]:
    """Those of the documents that are still waiting, in the order of `ids`."""
    found = _read(connection, sa.and_(pending.c.job_id == job.id, pending.c.document_id.in_(ids)))
    by_id = {each.document.id: each for each in found}
    return [by_id[key] for key in ids if key in by_id]


def release(connection: sa.Connection, job: JobRecord, ids: Sequence[str]) -> None:
    connection.execute(
        pending.delete().where(pending.c.job_id == job.id, pending.c.document_id.in_(ids))
    )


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
    this = sa.and_(pending.c.collection_id == collection.id, pending.c.document_id == document_id)
    amendment = _amendment(patch)
    for row in connection.execute(
        sa.select(pending.c.job_id, pending.c.amendments).where(this)
    ).all():
        update = pending.update().where(this, pending.c.job_id == row.job_id)
        connection.execute(update.values(amendments=[*row.amendments, amendment]))


def withdraw(connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]) -> int:
    """Returns how many upserts of the documents were waiting."""
    return delete_rows(connection, collection, pending.c.document_id, ids)
