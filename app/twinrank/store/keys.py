"""API keys. Only a hash of each secret is kept.

A key names its collections, and loses a name when that collection is deleted, so that it never
reaches a later one. The key that does the deleting keeps the name, and may create the collection
anew. It is then the name's *recreator*: if anyone else creates the collection, that key loses the
name after all, and so do the keys that it has made meanwhile.
"""

import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from twinrank.domain.keys import Key, KeyRequest
from twinrank.store import trail
from twinrank.store.schema import keys

_BY_HASH = sa.select(keys).where(keys.c.secret_hash == sa.bindparam("hash"))


def _key(row: sa.Row[Any]) -> Key:
    return Key(**row.grant, id=row.id, created_at=row.created_at)


def create(connection: sa.Connection, request: KeyRequest, secret_hash: str, maker_id: str) -> Key:
    inherited = connection.scalar(sa.select(keys.c.recreators).where(keys.c.id == maker_id)) or {}
    insert = keys.insert().values(
        id=uuid.uuid4().hex[:16],
        secret_hash=secret_hash,
        created_at=datetime.now(UTC),
        grant=request.model_dump(mode="json"),
        recreators={name: by for name, by in inherited.items() if name in request.collections},
    )
    return _key(connection.execute(insert.returning(keys)).one())


def find(connection: sa.Connection, secret_hash: str) -> Key | None:
    row = connection.execute(_BY_HASH, {"hash": secret_hash}).first()
    return _key(row) if row else None


def get(connection: sa.Connection, key_id: str) -> Key | None:
    row = connection.execute(sa.select(keys).where(keys.c.id == key_id)).first()
    return _key(row) if row else None


def every(connection: sa.Connection) -> list[Key]:
    return [_key(row) for row in connection.execute(sa.select(keys).order_by(keys.c.created_at))]


def delete(connection: sa.Connection, key_id: str) -> None:
    connection.execute(keys.delete().where(keys.c.id == key_id))


def collection_deleted(connection: sa.Connection, name: str, deleter_id: str, actor: str) -> None:
    for row in _naming(connection, name):
        if row.id == deleter_id:
            _update(connection, row, recreators=row.recreators | {name: deleter_id})
        else:
            _withdraw(connection, row, name, actor)


def collection_created(connection: sa.Connection, name: str, creator_id: str, actor: str) -> None:
    for row in _naming(connection, name):
        if recreator := row.recreators.pop(name, None):
            _update(connection, row, recreators=row.recreators)
            if recreator != creator_id:
                _withdraw(connection, row, name, actor)


def _naming(connection: sa.Connection, name: str) -> list[sa.Row[Any]]:
    return [row for row in connection.execute(sa.select(keys)) if name in row.grant["collections"]]


def _update(connection: sa.Connection, row: sa.Row[Any], **values: Any) -> None:
    connection.execute(keys.update().where(keys.c.id == row.id).values(values))


def _withdraw(connection: sa.Connection, row: sa.Row[Any], name: str, actor: str) -> None:
    if left := [each for each in row.grant["collections"] if each != name]:
        _update(connection, row, grant=row.grant | {"collections": left})
    else:
        delete(connection, row.id)
    detail = {"name": row.grant["name"], "deleted_collections": [name]}
    trail.record(connection, actor, "key", "narrowed" if left else "revoked", row.id, detail)
