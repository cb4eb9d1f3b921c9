"""Vectors, kept by a hash of the embedded text so that no text is embedded twice."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.schema import generations, passages, vectors


def key_for(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def known(
    connection: sa.Connection, generation_id: str, hashes: Iterable[bytes]
) -> dict[bytes, bytes]:
    """Little-endian float32 vectors, by text hash."""
    rows = _find(connection, generation_id, hashes, vectors.c.vector)
    return {row.text_hash: row.vector for row in rows}


def existing(connection: sa.Connection, generation_id: str, hashes: Iterable[bytes]) -> set[bytes]:
    """Those of the hashes that have a vector."""
    return {row.text_hash for row in _find(connection, generation_id, hashes)}


def _find(
    connection: sa.Connection, generation_id: str, hashes: Iterable[bytes], *more: sa.Column[Any]
) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    select = sa.select(vectors.c.text_hash, *more).where(vectors.c.generation_id == generation_id)
    for some in slices(list(hashes)):
        yield from connection.execute(select.where(vectors.c.text_hash.in_(some)))


def add(connection: sa.Connection, generation_id: str, by_hash: Mapping[bytes, bytes]) -> None:
    new = by_hash.keys() - existing(connection, generation_id, by_hash)
    rows = [{"generation_id": generation_id, "text_hash": h, "vector": by_hash[h]} for h in new]
    if rows:
        connection.execute(vectors.insert(), rows)


def drop_unused(
    connection: sa.Connection, collection: CollectionRecord, hashes: Iterable[bytes]
) -> None:
    ours = sa.select(generations.c.id).where(generations.c.collection_id == collection.id)
    used = _is_used(collection)
    for some in slices(list(hashes)):
        connection.execute(
            vectors.delete().where(
                vectors.c.generation_id.in_(ours), vectors.c.text_hash.in_(some), ~used
            )
        )


def drop_orphans(
    connection: sa.Connection, collection: CollectionRecord, generation_id: str
) -> None:
    """Delete a generation's vectors that no passage uses, such as an unfinished job leaves."""
    ours = vectors.c.generation_id == generation_id
    connection.execute(vectors.delete().where(ours, ~_is_used(collection)))


def _is_used(collection: CollectionRecord) -> sa.Exists:
    return sa.exists().where(
        passages.c.collection_id == collection.id, passages.c.text_hash == vectors.c.text_hash
    )
