"""What the last load stated about each document that came from a file."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import sqlalchemy as sa

from twinrank.domain.statements import Statement
from twinrank.store.collections import CollectionRecord
from twinrank.store.rows import delete_rows, insert_rows, select_rows
from twinrank.store.schema import statements


def find(
    connection: sa.Connection,
    collection: CollectionRecord,
    values: Collection[str],
    by: Literal["document_id", "translation_of"] = "document_id",
) -> dict[str, Statement]:
    rows = select_rows(connection, collection, statements.c[by], values)
    return {row.document_id: Statement.model_validate(row.statement) for row in rows}


def save(
    connection: sa.Connection, collection: CollectionRecord, by_id: Mapping[str, Statement]
) -> None:
    forget(connection, collection, list(by_id))
    rows = [
        {"document_id": key, "translation_of": each.translation_of, "statement": each.model_dump()}
        for key, each in by_id.items()
    ]
    insert_rows(connection, collection, statements, rows)


def forget(connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]) -> None:
    delete_rows(connection, collection, statements.c.document_id, ids)
