"""Texts that are restricted, or were when they were replaced or deleted.

Only hashes of a text are kept. They let a later load recognise it under another name.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.domain.access import Access
from twinrank.store.collections import CollectionRecord
from twinrank.store.rows import delete_rows, insert_rows, select_rows
from twinrank.store.schema import restrictions, shingles

_INDEXED_HASHES = 8


class Restriction(BaseModel, frozen=True):
    document_id: str
    rule: Access
    fingerprints: list[tuple[int, ...]]
    """One for each version of the text, oldest first."""
    title_hash: int | None = None
    base_name: str | None = None
    translation_of: str | None = None
    is_lifted: bool = False
    """The document has been opened, and only its earlier versions are still restricted."""


def _keys(fingerprint: Sequence[int]) -> list[int]:
    """The lookup keys. The first hashes the whole, in case other texts own all the rest."""
    return [zlib.crc32(repr(list(fingerprint)).encode()), *fingerprint] if fingerprint else []


def any_in(connection: sa.Connection, collection: CollectionRecord) -> bool:
    ours = sa.exists().where(restrictions.c.collection_id == collection.id)
    return bool(connection.scalar(sa.select(ours)))


def find(
    connection: sa.Connection,
    collection: CollectionRecord,
    values: Collection[str],
    by: Literal["document_id", "base_name", "translation_of"] = "document_id",
) -> dict[str, Restriction]:
    rows = select_rows(connection, collection, restrictions.c[by], values)
    return {r.document_id: Restriction.model_validate(r.restriction) for r in rows if r.restriction}


def _holders(
    connection: sa.Connection, collection: CollectionRecord, hashes: Iterable[int]
) -> dict[int, str]:
    rows = select_rows(connection, collection, shingles.c.hash, set(hashes))
    return {row.hash: row.document_id for row in rows}


def candidates(
    connection: sa.Connection, collection: CollectionRecord, fingerprints: Sequence[Sequence[int]]
) -> list[set[str]]:
    """For each fingerprint, the restricted documents that may resemble it."""
    keys = list(map(_keys, fingerprints))
    holders = _holders(connection, collection, (key for own in keys for key in own))
    return [{holders[key] for key in own if key in holders} for own in keys]


def save(
    connection: sa.Connection, collection: CollectionRecord, changed: Sequence[Restriction]
) -> None:
    """Replace the stored restrictions. One without fingerprints is deleted."""
    forget(connection, collection, [each.document_id for each in changed])
    if not (kept := [each for each in changed if each.fingerprints]):
        return
    columns = {"document_id", "base_name", "translation_of"}
    rows = [each.model_dump(include=columns) | {"restriction": each.model_dump()} for each in kept]
    insert_rows(connection, collection, restrictions, rows)
    # Each hash points to one document, so a phrase that all articles share cannot slow lookups.
    versions = [
        (each.document_id, _keys(version)) for each in kept for version in each.fingerprints
    ]
    taken = _holders(connection, collection, (key for _, keys in versions for key in keys))
    claimed: dict[int, str] = {}
    for document_id, keys in versions:
        free = [k for k in keys if k not in taken and claimed.get(k, document_id) == document_id]
        claimed |= dict.fromkeys(free[: 1 + _INDEXED_HASHES], document_id)
    rows = [{"hash": key, "document_id": holder} for key, holder in claimed.items()]
    insert_rows(connection, collection, shingles, rows)


def forget(connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]) -> None:
    for table in (restrictions, shingles):
        delete_rows(connection, collection, table.c.document_id, ids)


def without_fingerprint(
    connection: sa.Connection, collection: CollectionRecord, limit: int
) -> Sequence[str]:
    select = sa.select(restrictions.c.document_id).where(
        restrictions.c.collection_id == collection.id, restrictions.c.restriction.is_(None)
    )
    return connection.scalars(select.limit(limit)).all()
