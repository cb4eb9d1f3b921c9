"""The audit trail. Entries are added and expire, and compaction erases quotations in them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from twinrank.domain.access import Access
from twinrank.domain.keys import ALL_COLLECTIONS
from twinrank.domain.trail import TrailEntry, TrailKind, TrailPage, TrailQuery
from twinrank.store.schema import collections, trail

_NAMED = sa.select(collections.c.id).where(collections.c.name == sa.bindparam("name"))
_INSERT = trail.insert().values(collection_id=_NAMED.scalar_subquery())


def record(
    connection: sa.Connection,
    actor: str,
    kind: TrailKind,
    action: str,
    subject: str,
    detail: dict[str, Any],
    collection: str | None = None,
) -> None:
    """Call it in the transaction that makes the change, so that neither exists alone.

    The entry belongs to the collection that has the name `collection` at this moment.
    """
    entry = {"actor": actor, "kind": kind, "action": action, "subject": subject, "detail": detail}
    place = {"at": datetime.now(UTC), "collection": collection, "name": collection}
    connection.execute(_INSERT, entry | place)


def record_reads(connection: sa.Connection, entries: Sequence[dict[str, Any]]) -> None:
    connection.execute(trail.insert(), entries)


def record_access(
    connection: sa.Connection,
    actor: str,
    collection: str,
    document_id: str,
    before: Access | None,
    after: Access | None,
) -> None:
    """Enter a document's change of rule, if it is one. `None` is a document that is not there."""
    if before != after and any(rule and rule.is_restricted for rule in (before, after)):
        action = "created" if before is None else "deleted" if after is None else "changed"
        detail = {"before": before and before.model_dump(), "after": after and after.model_dump()}
        record(connection, actor, "access", action, document_id, detail, collection)


def page(connection: sa.Connection, query: TrailQuery, reach: Sequence[str]) -> TrailPage:
    """A name in `reach` gives the entries of its present collection, not of earlier ones."""
    select = sa.select(trail).order_by(trail.c.id.desc()).limit(query.limit + 1)
    if ALL_COLLECTIONS not in reach:
        reached = sa.select(collections.c.id).where(collections.c.name.in_(reach))
        select = select.where(trail.c.collection_id.in_(reached))
    for column in ("collection", "kind", "subject"):
        if (wanted := getattr(query, column)) is not None:
            select = select.where(trail.c[column] == wanted)
    if query.since:
        select = select.where(trail.c.at >= query.since)
    if query.cursor is not None:
        select = select.where(trail.c.id < query.cursor)
    entries = [
        TrailEntry.model_validate(dict(row)) for row in connection.execute(select).mappings()
    ]
    more = len(entries) > query.limit
    return TrailPage(entries=entries[: query.limit], next_cursor=entries[-2].id if more else None)


def searches(connection: sa.Connection, collection_id: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The id and detail of each search in this collection or a deleted one, as they are needed."""
    others = sa.exists().where(
        collections.c.id == trail.c.collection_id, collections.c.id != collection_id
    )
    select = sa.select(trail.c.id, trail.c.detail).where(trail.c.kind == "search", ~others)
    with connection.execute(select.execution_options(yield_per=1000)) as rows:
        yield from ((row.id, row.detail) for row in rows)


def redact(connection: sa.Connection, details: Mapping[int, dict[str, Any]]) -> None:
    for entry_id, detail in details.items():
        connection.execute(trail.update().where(trail.c.id == entry_id).values(detail=detail))


def expire(connection: sa.Connection, changes_before: datetime, searches_before: datetime) -> None:
    is_search = trail.c.kind == "search"
    connection.execute(trail.delete().where(is_search, trail.c.at < searches_before))
    connection.execute(trail.delete().where(~is_search, trail.c.at < changes_before))
