"""Ties keys and trail entries to a collection, and gives each state of a change log a stamp."""

import secrets
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

collections = sa.table("collections", *map(sa.column, ("id", "name", "last_revision", "stamp")))
changes = sa.table("changes", sa.column("collection_id"), sa.column("revised"))
keys = sa.table(
    "keys", sa.column("id"), sa.column("grant", sa.JSON), sa.column("recreators", sa.JSON)
)
feedback = sa.table("feedback", sa.column("id"), sa.column("actor"), sa.column("offer", sa.JSON))
trail = sa.table(
    "trail",
    *map(sa.column, ("id", "actor", "kind", "action", "collection", "collection_id", "subject")),
    sa.column("at", sa.DateTime(timezone=True)),
    sa.column("detail", sa.JSON),
)


def upgrade() -> None:
    op.add_column(
        "collections", sa.Column("stamp", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column(
        "changes", sa.Column("revised", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("keys", sa.Column("recreators", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("trail", sa.Column("collection_id", sa.Text(), nullable=True))
    op.create_table(
        "past_heads",
        sa.Column("collection_id", sa.Text(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["collection_id"], ["collections.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("collection_id", "sequence"),
    )
    connection = op.get_bind()
    for collection in connection.execute(sa.select(collections)).all():
        _upgrade_collection(connection, collection)
    grants = {row.id: row.grant for row in connection.execute(sa.select(keys))}
    _add_filters_to_feedback(connection, grants)
    _withdraw_deleted_collections(connection, grants)


def _upgrade_collection(connection: sa.Connection, collection: sa.Row[Any]) -> None:
    this = collections.update().where(collections.c.id == collection.id)
    connection.execute(this.values(stamp=secrets.randbits(63)))
    if collection.last_revision:
        # The first format does not say which of the documents were revised.
        logged = changes.update().where(changes.c.collection_id == collection.id)
        connection.execute(logged.values(revised=True))
    named = trail.c.collection == collection.name
    creation = sa.select(sa.func.max(trail.c.id)).where(
        named, trail.c.kind == "collection", trail.c.action == "created"
    )
    since_creation = trail.update().where(named, trail.c.id >= (connection.scalar(creation) or 0))
    connection.execute(since_creation.values(collection_id=collection.id))


def _key_of(actor: str) -> str:
    """An actor is written `name (key id)`."""
    return actor.rpartition("(")[2].removesuffix(")")


def _add_filters_to_feedback(connection: sa.Connection, grants: dict[str, Any]) -> None:
    for row in connection.execute(sa.select(feedback)).all():
        if fixed := grants.get(_key_of(row.actor), {}).get("filter"):
            asked = row.offer.get("filter")
            offer = row.offer | {"filter": {"$and": [fixed, asked]} if asked else fixed}
            connection.execute(feedback.update().where(feedback.c.id == row.id).values(offer=offer))


def _withdraw_deleted_collections(connection: sa.Connection, grants: dict[str, Any]) -> None:
    """Replay the trail, and do to each key what deleting and creating a collection do now."""
    select = sa.select(trail).where(
        trail.c.kind.in_(("key", "collection")), trail.c.action.in_(("created", "deleted"))
    )
    entries = connection.execute(select.order_by(trail.c.id)).all()
    # A key whose own entry has expired is older than every entry that is left.
    made = {entry.subject: entry.id for entry in entries if entry.kind == "key"}
    holders = defaultdict(set)
    for key_id, grant in grants.items():
        for name in grant["collections"]:
            holders[name].add(key_id)
    recreators: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        actor, subject = _key_of(entry.actor), entry.subject
        if entry.kind == "key":
            recreators[subject] = dict(recreators[actor])
            continue
        for key_id in [each for each in holders[subject] if made.get(each, 0) < entry.id]:
            if entry.action == "created":
                kept = recreators[key_id].pop(subject, actor) == actor
            elif kept := key_id == actor:
                recreators[key_id][subject] = actor
            if not kept:
                holders[subject].remove(key_id)
    for key_id, grant in grants.items():
        names = [name for name in grant["collections"] if key_id in holders[name]]
        pending = {name: by for name, by in recreators[key_id].items() if name in names}
        _save_key(connection, key_id, grant, names, pending)


def _save_key(
    connection: sa.Connection,
    key_id: str,
    grant: dict[str, Any],
    names: list[str],
    recreators: dict[str, str],
) -> None:
    this = keys.c.id == key_id
    narrowed = keys.update().values(grant=grant | {"collections": names}, recreators=recreators)
    connection.execute(narrowed.where(this) if names else keys.delete().where(this))
    if lost := [name for name in grant["collections"] if name not in names]:
        connection.execute(
            trail.insert().values(
                at=datetime.now(UTC),
                actor="upgrade",
                kind="key",
                action="narrowed" if names else "revoked",
                subject=key_id,
                detail={"name": grant["name"], "deleted_collections": lost},
            )
        )
