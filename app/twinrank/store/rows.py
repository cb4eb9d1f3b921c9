"""Reads and writes a collection's rows in any table, for lists of keys of any length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices


def select_rows(
    connection: sa.Connection,
    collection: CollectionRecord,
    key: sa.Column[Any],
    values: Iterable[object],
    *columns: sa.Column[Any],
) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    """The rows whose `key` is one of the values, with all columns unless some are given."""
    select = sa.select(*columns or key.table.c).where(key.table.c.collection_id == collection.id)
    for some in slices(list(values)):
        yield from connection.execute(select.where(key.in_(some)))


def delete_rows(
    connection: sa.Connection, collection: CollectionRecord, key: sa.Column[Any], ids: Iterable[str]
) -> int:
    """Returns the number of rows deleted."""
    delete = key.table.delete().where(key.table.c.collection_id == collection.id)
    return sum(connection.execute(delete.where(key.in_(s))).rowcount for s in slices(list(ids)))


def insert_rows(
    connection: sa.Connection, collection: CollectionRecord, table: sa.Table, rows: Sequence[Any]
) -> None:
    if rows:
        connection.execute(table.insert().values(collection_id=collection.id), rows)
