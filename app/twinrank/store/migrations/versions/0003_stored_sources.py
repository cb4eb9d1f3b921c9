"""Sources with their settings, what each load stated, and the texts that are restricted."""

from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_files = sa.table(
    "files", *map(sa.column, ("collection_id", "source", "name")), sa.column("state", sa.JSON)
)
_origins = sa.table(
    "origins",
    *map(sa.column, ("collection_id", "source", "file")),
    sa.column("mirrored", sa.Boolean),
)
_documents = sa.table(
    "documents", sa.column("collection_id"), sa.column("id"), sa.column("fields", sa.JSON)
)
_jobs = sa.table("jobs", sa.column("id"), sa.column("kind"), sa.column("params", sa.JSON))


def upgrade() -> None:
    sources = _create(
        "sources",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("folder", sa.Text()),
        sa.Column("settings", sa.JSON(), nullable=False),
    )
    _create(
        "statements",
        sa.Column("document_id", sa.Text(), primary_key=True),
        sa.Column("translation_of", sa.Text()),
        sa.Column("statement", sa.JSON(), nullable=False),
    )
    restrictions = _create(
        "restrictions",
        sa.Column("document_id", sa.Text(), primary_key=True),
        sa.Column("base_name", sa.Text()),
        sa.Column("translation_of", sa.Text()),
        sa.Column("restriction", sa.JSON(none_as_null=True)),
    )
    _create(
        "shingles",
        sa.Column("hash", sa.BigInteger(), primary_key=True),
        sa.Column("document_id", sa.Text(), nullable=False),
    )
    op.create_index("ix_statements_translation", "statements", ["collection_id", "translation_of"])
    op.create_index("ix_restrictions_name", "restrictions", ["collection_id", "base_name"])
    op.create_index(
        "ix_restrictions_translation", "restrictions", ["collection_id", "translation_of"]
    )
    op.create_index("ix_shingles_document", "shingles", ["collection_id", "document_id"])

    connection = op.get_bind()
    _enter_sources(connection, sources)
    _list_restricted(connection, restrictions)
    _convert_queued_loads(connection)


def _create(name: str, *columns: sa.Column[Any]) -> sa.Table:
    owner = sa.ForeignKey("collections.id", ondelete="CASCADE")
    return op.create_table(
        name, sa.Column("collection_id", sa.Text(), owner, primary_key=True), *columns
    )


def _enter_sources(connection: sa.Connection, sources: sa.Table) -> None:
    """Every file loses its digest, so that the next load reads it again."""
    mirrored = sa.select(_origins.c.collection_id, _origins.c.source).where(_origins.c.mirrored)
    folders = {tuple(row) for row in connection.execute(mirrored.distinct())}
    states = {}
    for collection_id, source, name, state in connection.execute(sa.select(_files)).all():
        path = PurePosixPath(source)
        if path.is_absolute() and name.partition("/")[0] == path.name and path.suffix:
            # A file that was mirrored alone was a source of its own. It joins its folder.
            this = _origins.c.collection_id == collection_id, _origins.c.source == source
            connection.execute(_origins.update().where(*this).values(source=str(path.parent)))
            source = str(path.parent)
        elif "/" in name and ".jsonl/" not in name:
            folders.add((collection_id, source))
        states[collection_id, source, name] = state | {"digest": None}
    connection.execute(_files.delete())
    columns = "collection_id", "source", "name", "state"
    op.bulk_insert(
        _files, [dict(zip(columns, (*key, state), strict=True)) for key, state in states.items()]
    )
    op.bulk_insert(
        sources,
        [
            {
                "collection_id": collection_id,
                "name": name,
                "folder": name if name[0] == "/" and (collection_id, name) in folders else None,
                "settings": {},
            }
            for collection_id, name in {key[:2] for key in states}
        ],
    )


def _list_restricted(connection: sa.Connection, restrictions: sa.Table) -> None:
    rows = [
        {"collection_id": collection_id, "document_id": document_id}
        for collection_id, document_id, fields in connection.execute(sa.select(_documents))
        if "allow" in fields["access"] or any(fields["access"].values())
    ]
    op.bulk_insert(restrictions, rows)


def _convert_queued_loads(connection: sa.Connection) -> None:
    upserts = sa.select(_jobs.c.id, _jobs.c.params).where(_jobs.c.kind == "upsert")
    for job_id, params in connection.execute(upserts).all():
        if "source" in params:
            files = [
                {
                    "origin": {"source": params["source"], "file": outcome["file"]},
                    "outcome": outcome,
                    "state": params["states"].get(outcome["file"], {}) | {"digest": None},
                }
                for outcome in params["files"]
            ]
            load = {"source": params["source"], "files": files}
            update = _jobs.update().where(_jobs.c.id == job_id)
            connection.execute(update.values(params={"actor": params["actor"], "load": load}))
