"""API keys. Only a hash of each secret is kept."""

import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from twinrank.domain.keys import Key, KeyRequest
from twinrank.store.schema import keys

_BY_HASH = sa.select(keys).where(keys.c.secret_hash == sa.bindparam("hash"))


def _key(row: sa.Row[Any]) -> Key:
    return Key(**row.grant, id=row.id, created_at=row.created_at)


def create(connection: sa.Connection, request: KeyRequest, secret_hash: str) -> Key:
    insert = keys.insert().values(
        id=uuid.uuid4().hex[:16],
        secret_hash=secret_hash,
        created_at=datetime.now(UTC),
        grant=request.model_dump(mode="json"),
    )
    return _key(connection.execute(insert.returning(keys)).one())


def find(connection: sa.Connection, secret_hash: str) -> Key | None:
    row = connection.execute(_BY_HASH, {"hash": secret_hash}).first()
    return _key(row) if row else None


def every(connection: sa.Connection) -> list[Key]:
    return [_key(row) for row in connection.execute(sa.select(keys).order_by(keys.c.created_at))]


def delete(connection: sa.Connection, key_id: str) -> None:
    connection.execute(keys.delete().where(keys.c.id == key_id))
