"""What the last load stated about each document that came from a file."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import sqlalchemy as sa

from twinrank.domain.statements import Statement
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.schema import statements


def find(
    connection: sa.Connection,
    collection: CollectionRecord,
    values: Collection[str],
    by: Literal["document_id", "translation_of"] = "document_id",
) -> dict[str, Statement]:
    select = sa.select(statements).where(statements.c.collection_id == collection.id)
    return {
        row.document_id: Statement.model_validate(row.statement)
        for some in slices(list(values))
        for row in connection.execute(select.where(statements.c[by].in_(some)))
    }


def save(
    connection: sa.Connection, collection: CollectionRecord, by_id: Mapping[str, Statement]
) -> None:
    forget(connection, collection, list(by_id))
    rows = [
        {"document_id": key, "translation_of": each.translation_of, "statement": each.model_dump()}
        for key, each in by_id.items()
    ]
    if rows:
        connection.execute(statements.insert().values(collection_id=collection.id), rows)


def forget(connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]) -> None:
    ours = statements.delete().where(statements.c.collection_id == collection.id)
    for some in slices(ids):
        connection.execute(ours.where(statements.c.document_id.in_(some)))
