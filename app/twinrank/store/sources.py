"""Sources, their files as they were last read, and which file each document came from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.domain.access import Access
from twinrank.domain.errors import Unavailable
from twinrank.domain.files import ReadOptions
from twinrank.domain.sources import Source
from twinrank.domain.statements import Statement
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.rows import delete_rows, insert_rows, select_rows
from twinrank.store.schema import documents, files, origins, sources, statements


class Origin(BaseModel, frozen=True):
    source: str
    file: str
    mirrored: bool = False

    def is_file(self, other: "Origin") -> bool:
        return (self.source, self.file) == (other.source, other.file)


class FileState(BaseModel):
    digest: str | None = None
    documents: list[str] = []
    withheld: int = 0
    options: ReadOptions = ReadOptions()
    """The options that the file was uploaded with."""
    export: dict[str, Any] | None = None
    is_correction: bool = False
    """It was uploaded in the place of a source's file."""
    withholds_folder: str | None = None
    hidden_rules: dict[str, Access] = {}
    """The rules that its documents had before an invalid rule in the file hid them."""


class FileDocument(NamedTuple):
    file: str
    rule: Access


def every(connection: sa.Connection, collection: CollectionRecord) -> dict[str, Source]:
    select = sa.select(sources).where(sources.c.collection_id == collection.id)
    rows = connection.execute(select.order_by(sources.c.name))
    return {row.name: Source.model_validate(row, from_attributes=True) for row in rows}


def put(connection: sa.Connection, collection: CollectionRecord, source: Source) -> None:
    delete_rows(connection, collection, sources.c.name, [source.name])
    insert_rows(connection, collection, sources, [source.model_dump()])


def remove(connection: sa.Connection, collection: CollectionRecord, name: str) -> None:
    """Delete the source, its file states and its claims on ids. The documents stay."""
    for key in (sources.c.name, files.c.source, origins.c.source):
        delete_rows(connection, collection, key, [name])


def origins_of(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> dict[str, Origin]:
    rows = select_rows(connection, collection, origins.c.document_id, ids)
    return {row.document_id: Origin.model_validate(row, from_attributes=True) for row in rows}


def claim(
    connection: sa.Connection, collection: CollectionRecord, by_id: Mapping[str, Origin]
) -> None:
    release(connection, collection, list(by_id))
    rows = [{"document_id": key, **origin.model_dump()} for key, origin in by_id.items()]
    insert_rows(connection, collection, origins, rows)


def reserve(
    connection: sa.Connection, collection: CollectionRecord, by_id: Mapping[str, Origin]
) -> None:
    """Claim the ids, unless another server's upload has just done so."""
    if taken := origins_of(connection, collection, list(by_id)):
        raise Unavailable(
            f"another upload has just taken the id {next(iter(taken))!r}; try again",
            code="load_under_way",
        )
    claim(connection, collection, by_id)


def release(connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]) -> None:
    delete_rows(connection, collection, origins.c.document_id, ids)


def _stored_from(collection: CollectionRecord, source: str) -> sa.Select[Any]:
    same = sa.and_(
        documents.c.collection_id == origins.c.collection_id,
        documents.c.id == origins.c.document_id,
    )
    return (
        sa.select(origins.c.document_id, origins.c.file, documents.c.fields)
        .join(documents, same)
        .where(origins.c.collection_id == collection.id, origins.c.source == source)
    )


def _rule(row: sa.Row[Any]) -> Access:
    return Access.model_construct(**row.fields["access"])


def documents_of(
    connection: sa.Connection,
    collection: CollectionRecord,
    source: str,
    names: Collection[str] | None = None,
) -> dict[str, FileDocument]:
    """The stored documents that came from a source, or from some of its files."""
    select = _stored_from(collection, source)
    parts = (select.where(origins.c.file.in_(some)) for some in slices(list(names or ())))
    return {
        row.document_id: FileDocument(row.file, _rule(row))
        for part in ([select] if names is None else parts)
        for row in connection.execute(part)
    }


def ids_in(connection: sa.Connection, collection: CollectionRecord, file: Origin) -> list[str]:
    """The ids of the stored documents that came from one file."""
    return list(documents_of(connection, collection, file.source, [file.file]))


def rules_below(
    connection: sa.Connection, collection: CollectionRecord, source: str, prefix: str
) -> Iterator[tuple[Access, Statement | None]]:
    """The rule and statement of each stored document whose file starts with `prefix`."""
    same = sa.and_(
        statements.c.collection_id == origins.c.collection_id,
        statements.c.document_id == origins.c.document_id,
    )
    select = _stored_from(collection, source).outerjoin(statements, same)
    select = select.add_columns(statements.c.statement).where(
        origins.c.file.startswith(prefix, autoescape=True)
    )
    with connection.execute(select.execution_options(yield_per=16)) as rows:
        for row in rows:
            yield _rule(row), row.statement and Statement.model_validate(row.statement)


def files_named(
    connection: sa.Connection, collection: CollectionRecord, last_part: str
) -> list[Origin]:
    """The files of every source that have this name, in whichever folder."""
    named = sa.or_(
        files.c.name == last_part, files.c.name.endswith(f"/{last_part}", autoescape=True)
    )
    select = sa.select(files.c.source, files.c.name).where(
        files.c.collection_id == collection.id, named
    )
    return [Origin(source=source, file=name) for source, name in connection.execute(select)]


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


def state_of(connection: sa.Connection, collection: CollectionRecord, file: Origin) -> FileState:
    return states(connection, collection, file.source, [file.file]).get(file.file, FileState())


def section_states(
    connection: sa.Connection, collection: CollectionRecord, source: str
) -> dict[str, FileState]:
    """The states of Hugo's `_index` files, which can withhold their whole folder."""
    named = files.c.name.icontains("_index.", autoescape=True)
    names = connection.scalars(sa.select(files.c.name).where(_of(collection, source), named)).all()
    return states(connection, collection, source, names)


def save(
    connection: sa.Connection,
    collection: CollectionRecord,
    source: str,
    by_name: Mapping[str, FileState],
) -> None:
    forget(connection, collection, source, by_name)
    if by_name:
        rows = [{"name": name, "state": state.model_dump()} for name, state in by_name.items()]
        connection.execute(files.insert().values(collection_id=collection.id, source=source), rows)


def forget(
    connection: sa.Connection, collection: CollectionRecord, source: str, names: Collection[str]
) -> None:
    for some in slices(list(names)):
        connection.execute(files.delete().where(_of(collection, source), files.c.name.in_(some)))
