"""Which file each document came from, and what each file held when it was last read."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.domain.access import Access
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.schema import documents, files, origins


class Origin(BaseModel, frozen=True):
    source: str
    file: str
    mirrored: bool


class FileState(BaseModel):
    digest: str | None = None
    documents: list[str] = []
    export: dict[str, int] | None = None
    hidden_rules: dict[str, Access] = {}
    """The rules that its documents had before a broken one hid them."""


def origins_of(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> dict[str, Origin]:
    ours = sa.select(origins).where(origins.c.collection_id == collection.id)
    return {
        row.document_id: Origin.model_validate(row, from_attributes=True)
        for some in slices(ids)
        for row in connection.execute(ours.where(origins.c.document_id.in_(some)))
    }


def claim(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str], origin: Origin
) -> None:
    release(connection, collection, ids)
    if ids:
        insert = origins.insert().values(collection_id=collection.id, **origin.model_dump())
        connection.execute(insert, [{"document_id": each} for each in ids])


def release(connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]) -> None:
    for some in slices(ids):
        ours = origins.c.collection_id == collection.id
        connection.execute(origins.delete().where(ours, origins.c.document_id.in_(some)))


def holdings(
    connection: sa.Connection, collection: CollectionRecord, source: str, file: str | None = None
) -> dict[str, tuple[str, Access]]:
    """The stored documents that came from a source, each with its file and its rule."""
    same = sa.and_(
        documents.c.collection_id == origins.c.collection_id,
        documents.c.id == origins.c.document_id,
    )
    select = sa.select(origins.c.document_id, origins.c.file, documents.c.fields).join(
        documents, same
    )
    select = select.where(origins.c.collection_id == collection.id, origins.c.source == source)
    rows = connection.execute(select if file is None else select.where(origins.c.file == file))
    return {
        row.document_id: (row.file, Access.model_construct(**row.fields["access"])) for row in rows
    }


def _of(collection: CollectionRecord, source: str) -> Any:
    return sa.and_(files.c.collection_id == collection.id, files.c.source == source)


def states(
    connection: sa.Connection,
    collection: CollectionRecord,
    source: str,
    names: Sequence[str] | None = None,
) -> dict[str, FileState]:
    select = sa.select(files).where(_of(collection, source))
    rows = connection.execute(select if names is None else select.where(files.c.name.in_(names)))
    return {row.name: FileState.model_validate(row.state) for row in rows}


def save(
    connection: sa.Connection,
    collection: CollectionRecord,
    source: str,
    by_name: dict[str, FileState],
) -> None:
    forget(connection, collection, source, by_name)
    if by_name:
        rows = [{"name": name, "state": state.model_dump()} for name, state in by_name.items()]
        connection.execute(files.insert().values(collection_id=collection.id, source=source), rows)


def forget(
    connection: sa.Connection, collection: CollectionRecord, source: str, names: Iterable[str]
) -> None:
    for some in slices(list(names)):
        connection.execute(files.delete().where(_of(collection, source), files.c.name.in_(some)))
