"""A collection's other generations: the one being built, and the one to roll back to."""

import sqlalchemy as sa

from twinrank.domain.collections import Chunking
from twinrank.domain.errors import Conflict
from twinrank.store import vectors
from twinrank.store.collections import CollectionRecord, Generation
from twinrank.store.schema import collections, generations


def _of(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Generation]:
    rows = connection.scalars(sa.select(generations.c.model).where(*conditions))
    return list(map(Generation.model_validate, rows))


def wanted_soon(connection: sa.Connection) -> list[Generation]:
    """The generations of all collections that are serving or being built."""
    retired = sa.select(collections.c.previous_generation_id).where(
        collections.c.previous_generation_id.is_not(None)
    )
    return _of(connection, generations.c.id.not_in(retired))


def previous(connection: sa.Connection, collection: CollectionRecord) -> Generation:
    for generation in _of(connection, generations.c.id == collection.previous_generation_id):
        return generation
    raise Conflict("there are no old vectors to roll back to", code="nothing_to_roll_back")


def stage(
    connection: sa.Connection, collection: CollectionRecord, wanted: Generation
) -> Generation:
    """Add a generation to build. An equal one that exists is reused, with its vectors."""
    for known in _of(connection, generations.c.collection_id == collection.id):
        if known.model_copy(update={"id": wanted.id, "precision": wanted.precision}) == wanted:
            if known.id == collection.generation.id:
                raise Conflict("the collection is built that way already", code="nothing_to_change")
            return known
    drop_others(connection, collection, keep_previous=True)
    connection.execute(
        generations.insert().values(
            id=wanted.id, collection_id=collection.id, model=wanted.model_dump()
        )
    )
    return wanted


def switch(connection: sa.Connection, collection: CollectionRecord, target: Generation) -> None:
    changes = {
        "embedding_model": target.name,
        "language": target.language,
        "chunking": Chunking(max_tokens=target.max_tokens),
    }
    connection.execute(
        collections.update()
        .where(collections.c.id == collection.id)
        .values(
            generation_id=target.id,
            previous_generation_id=collection.generation.id,
            settings=collection.settings.model_copy(update=changes).model_dump(),
        )
    )
    vectors.drop_orphans(connection, collection, target.id)
    _keep_only(connection, collection, [target.id, collection.generation.id])


def drop_others(
    connection: sa.Connection, collection: CollectionRecord, *, keep_previous: bool
) -> None:
    kept = [collection.generation.id, (keep_previous and collection.previous_generation_id) or ""]
    _keep_only(connection, collection, kept)


def _keep_only(connection: sa.Connection, collection: CollectionRecord, kept: list[str]) -> None:
    connection.execute(
        generations.delete().where(
            generations.c.collection_id == collection.id, generations.c.id.not_in(kept)
        )
    )
