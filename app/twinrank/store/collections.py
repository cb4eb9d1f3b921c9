"""Collections, their counters and their generations of vectors."""

import secrets
import uuid
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.domain.collections import Collection, CollectionSettings
from twinrank.domain.errors import NotFound
from twinrank.store.schema import collections, documents, generations, past_heads

# A follower that is further behind than this many changes builds its indexes anew.
_CHANGES_REMEMBERED = 100_000


class Position(NamedTuple):
    """One state of a collection's change log."""

    sequence: int
    stamp: int


class Generation(BaseModel, frozen=True):
    """The model and chunking behind a set of vectors. Generations are never mixed."""

    id: str
    name: str
    revision: str
    precision: str
    dimension: int
    query_prompt: str
    passage_prompt: str
    language: str
    max_tokens: int


@dataclass(frozen=True)
class CollectionRecord:
    id: str
    name: str
    settings: CollectionSettings
    generation: Generation
    epoch: str
    head: int
    """The sequence number of the latest change."""
    last_revision: int
    """The sequence number of the latest change that replaced or deleted a document."""
    compactions: int
    previous_generation_id: str | None
    stamp: int

    @property
    def position(self) -> Position:
        return Position(self.head, self.stamp)


_SELECT = sa.select(collections, generations.c.model).join(
    generations, generations.c.id == collections.c.generation_id
)
_BY_NAME = _SELECT.where(collections.c.name == sa.bindparam("name"))


def _record(row: sa.Row[Any]) -> CollectionRecord:
    settings = CollectionSettings.model_validate(row.settings)
    generation = Generation.model_validate(row.model)
    return CollectionRecord(
        row.id,
        row.name,
        settings,
        generation,
        row.epoch,
        row.head,
        row.last_revision,
        row.compactions,
        row.previous_generation_id,
        row.stamp,
    )


def _missing(name: str) -> NotFound:
    return NotFound(
        f"there is no collection {name!r}; check the name, or PUT /v1/collections/{name}",
        code="collection_not_found",
    )


def find(connection: sa.Connection, name: str) -> CollectionRecord | None:
    row = connection.execute(_BY_NAME, {"name": name}).first()
    return _record(row) if row else None


def get(connection: sa.Connection, name: str) -> CollectionRecord:
    if record := find(connection, name):
        return record
    raise _missing(name)


def refresh(connection: sa.Connection, record: CollectionRecord) -> CollectionRecord:
    """Read the collection again. Raises if it was deleted, even if its name was reused."""
    current = get(connection, record.name)
    if current.id != record.id:
        raise _missing(record.name)
    return current


def every(connection: sa.Connection) -> list[CollectionRecord]:
    return [_record(row) for row in connection.execute(_SELECT.order_by(collections.c.name))]


def create(
    connection: sa.Connection, name: str, settings: CollectionSettings, generation: Generation
) -> CollectionRecord:
    collection_id = uuid.uuid4().hex
    connection.execute(
        collections.insert().values(
            id=collection_id,
            name=name,
            settings=settings.model_dump(),
            generation_id=generation.id,
            epoch=uuid.uuid4().hex,
            head=0,
            last_revision=0,
            compactions=0,
            next_row=0,
            next_ticket=0,
        )
    )
    connection.execute(
        generations.insert().values(
            id=generation.id, collection_id=collection_id, model=generation.model_dump()
        )
    )
    return get(connection, name)


def change_settings(
    connection: sa.Connection, record: CollectionRecord, settings: CollectionSettings
) -> CollectionRecord:
    this = collections.c.id == record.id
    connection.execute(collections.update().where(this).values(settings=settings.model_dump()))
    return get(connection, record.name)


def delete(connection: sa.Connection, record: CollectionRecord) -> None:
    connection.execute(collections.delete().where(collections.c.id == record.id))


def reserve(
    connection: sa.Connection,
    record: CollectionRecord,
    counter: Literal["next_row", "next_ticket", "compactions"],
    count: int,
) -> int:
    """Advance a counter by `count`, and return its value before."""
    column = collections.c[counter]
    advance = collections.update().where(collections.c.id == record.id)
    after: int | None = connection.scalar(
        advance.values({column: column + count}).returning(column)
    )
    if after is None:
        raise _missing(record.name)
    return after - count


def advance_head(connection: sa.Connection, record: CollectionRecord, count: int) -> int:
    """Make room in the log for `count` changes, and return the head before them."""
    before = refresh(connection, record).position
    if count:
        connection.execute(past_heads.insert(), before._asdict() | {"collection_id": record.id})
        connection.execute(
            past_heads.delete().where(
                past_heads.c.collection_id == record.id,
                past_heads.c.sequence < before.sequence - _CHANGES_REMEMBERED,
            )
        )
        this = collections.update().where(collections.c.id == record.id)
        connection.execute(this.values(head=before.sequence + count, stamp=secrets.randbits(63)))
    return before.sequence


def has_passed(connection: sa.Connection, now: CollectionRecord, position: Position) -> bool:
    """Whether the log is at this position or has passed it. If not, writes were lost."""
    if position.sequence >= now.head:
        return position == now.position
    stamp = sa.select(past_heads.c.stamp).where(
        past_heads.c.collection_id == now.id, past_heads.c.sequence == position.sequence
    )
    return position.stamp in connection.scalars(stamp).all()


def profiles_in_use(connection: sa.Connection) -> set[str]:
    """Works on a store of any format, so it can be called before migrating."""
    return {each["profile"] for each in connection.scalars(sa.select(collections.c.settings))}


def note_revision(connection: sa.Connection, record: CollectionRecord) -> None:
    this = collections.update().where(collections.c.id == record.id)
    connection.execute(this.values(last_revision=collections.c.head))


def describe(connection: sa.Connection, record: CollectionRecord) -> Collection:
    counts = sa.select(sa.func.count(), sa.func.coalesce(sa.func.sum(documents.c.passages), 0))
    document_count, passage_count = connection.execute(
        counts.where(documents.c.collection_id == record.id)
    ).one()
    return Collection(
        **dict(record.settings),
        name=record.name,
        embedding_revision=record.generation.revision,
        documents=document_count,
        passages=passage_count,
    )
