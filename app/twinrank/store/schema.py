"""The tables. Every change here needs a migration in `migrations/versions/`."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so it is put back on reading."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value and not value.tzinfo else value


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _child_of(parent: str, name: str, **options: Any) -> sa.Column[Any]:
    owner = sa.ForeignKey(parent, ondelete="CASCADE")
    return sa.Column(name, sa.Text, owner, nullable=False, **options)


def _collection_id(**options: Any) -> sa.Column[Any]:
    return _child_of("collections.id", "collection_id", **options)


collections = sa.Table(
    "collections",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _required("name", sa.Text, unique=True),
    _required("settings", sa.JSON),
    _required("generation_id", sa.Text),
    sa.Column("previous_generation_id", sa.Text),
    _required("epoch", sa.Text),
    # Counters live on this row, whose lock orders them; database sequences commit out of order.
    _required("head", sa.BigInteger),
    _required("last_revision", sa.BigInteger),
    _required("compactions", sa.BigInteger),
    _required("next_row", sa.BigInteger),
    _required("next_ticket", sa.BigInteger),
    # Random, and new whenever the head moves. It detects a sequence number reused after lost
    # writes.
    _required("stamp", sa.BigInteger, server_default="0"),
)

past_heads = sa.Table(
    "past_heads",
    metadata,
    _collection_id(primary_key=True),
    _required("sequence", sa.BigInteger, primary_key=True),
    _required("stamp", sa.BigInteger),
)

generations = sa.Table(
    "generations",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _collection_id(index=True),
    _required("model", sa.JSON),
)

documents = sa.Table(
    "documents",
    metadata,
    _collection_id(primary_key=True),
    _required("id", sa.Text, primary_key=True),
    _required("first_row", sa.BigInteger),
    _required("passages", sa.Integer),
    _required("language", sa.Text),
    _required("fields", sa.JSON),
    _required("text", sa.Text),
    # Lets a collection be counted without reading its documents.
    sa.Index("ix_documents_size", "collection_id", "passages"),
)
passages = sa.Table(
    "passages",
    metadata,
    _collection_id(primary_key=True),
    _required("row", sa.BigInteger, primary_key=True),
    _required("document_id", sa.Text),
    _required("id", sa.Text),
    _required("start", sa.Integer),
    _required("end", sa.Integer),
    _required("section", sa.JSON),
    _required("context", sa.Text),
    _required("text_hash", sa.LargeBinary),
    sa.Index("ix_passages_document", "collection_id", "document_id"),
    sa.Index("ix_passages_id", "collection_id", "id"),
    sa.Index("ix_passages_text", "collection_id", "text_hash"),
)

vectors = sa.Table(
    "vectors",
    metadata,
    _child_of("generations.id", "generation_id", primary_key=True),
    _required("text_hash", sa.LargeBinary, primary_key=True),
    _required("vector", sa.LargeBinary),
)

changes = sa.Table(
    "changes",
    metadata,
    _collection_id(primary_key=True),
    _required("document_id", sa.Text, primary_key=True),
    _required("sequence", sa.BigInteger),
    # Whether any version of the document was ever replaced or deleted.
    _required("revised", sa.Boolean, server_default=sa.false()),
    sa.Index("ix_changes_sequence", "collection_id", "sequence", unique=True),
)

jobs = sa.Table(
    "jobs",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _collection_id(index=True),
    _required("ticket", sa.BigInteger),
    _required("kind", sa.Text),
    _required("status", sa.Text, index=True),
    _required("paused", sa.Boolean),
    _required("lease", sa.Text),
    _required("free_at", Moment),
    _required("progress", sa.Float),
    _required("created_at", Moment),
    _required("params", sa.JSON),
    sa.Column("result", sa.JSON(none_as_null=True)),
    sa.Column("error", sa.JSON(none_as_null=True)),
    # Both count since the job last made progress.
    _required("crashes", sa.Integer, server_default="0"),
    _required("failed_attempts", sa.Integer, server_default="0"),
    sa.Column("tally", sa.JSON(none_as_null=True)),
)

pending_documents = sa.Table(
    "pending_documents",
    metadata,
    _child_of("jobs.id", "job_id", primary_key=True),
    _required("document_id", sa.Text, primary_key=True),
    _required("collection_id", sa.Text),
    _required("ticket", sa.BigInteger),
    _required("amendments", sa.JSON),
    _required("document", sa.JSON),
    sa.Index("ix_pending_document", "collection_id", "document_id"),
)

keys = sa.Table(
    "keys",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _required("secret_hash", sa.Text, unique=True),
    _required("created_at", Moment),
    _required("grant", sa.JSON),
    # For each of its collections that is deleted, the key that has to be the one to create it anew.
    _required("recreators", sa.JSON, server_default="{}"),
)

trail = sa.Table(
    "trail",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    _required("at", Moment, index=True),
    _required("actor", sa.Text),
    _required("kind", sa.Text),
    _required("action", sa.Text),
    # Neither is a foreign key, because the trail outlives the collection.
    sa.Column("collection", sa.Text),
    sa.Column("collection_id", sa.Text),
    _required("subject", sa.Text, index=True),
    _required("detail", sa.JSON),
    sa.Index("ix_trail_kind", "kind", "id"),
    sqlite_autoincrement=True,
)

sources = sa.Table(
    "sources",
    metadata,
    _collection_id(primary_key=True),
    _required("name", sa.Text, primary_key=True),
    sa.Column("folder", sa.Text),
    _required("settings", sa.JSON),
)

files = sa.Table(
    "files",
    metadata,
    _collection_id(primary_key=True),
    _required("source", sa.Text, primary_key=True),
    _required("name", sa.Text, primary_key=True),
    _required("state", sa.JSON),
)

origins = sa.Table(
    "origins",
    metadata,
    _collection_id(primary_key=True),
    _required("document_id", sa.Text, primary_key=True),
    _required("source", sa.Text),
    _required("file", sa.Text),
    _required("mirrored", sa.Boolean),
    sa.Index("ix_origins_file", "collection_id", "source", "file"),
)

statements = sa.Table(
    "statements",
    metadata,
    _collection_id(primary_key=True),
    _required("document_id", sa.Text, primary_key=True),
    sa.Column("translation_of", sa.Text),
    _required("statement", sa.JSON),
    sa.Index("ix_statements_translation", "collection_id", "translation_of"),
)

restrictions = sa.Table(
    "restrictions",
    metadata,
    _collection_id(primary_key=True),
    _required("document_id", sa.Text, primary_key=True),
    sa.Column("base_name", sa.Text),
    sa.Column("translation_of", sa.Text),
    # Null until the next start, for a document that was restricted before this table was kept.
    sa.Column("restriction", sa.JSON(none_as_null=True)),
    sa.Index("ix_restrictions_name", "collection_id", "base_name"),
    sa.Index("ix_restrictions_translation", "collection_id", "translation_of"),
)

shingles = sa.Table(
    "shingles",
    metadata,
    _collection_id(primary_key=True),
    _required("hash", sa.BigInteger, primary_key=True),
    _required("document_id", sa.Text),
    sa.Index("ix_shingles_document", "collection_id", "document_id"),
)

labels = sa.Table(
    "labels",
    metadata,
    _collection_id(primary_key=True),
    _required("set_name", sa.Text, primary_key=True),
    _required("id", sa.Text, primary_key=True),
    _required("question", sa.JSON),
)

feedback = sa.Table(
    "feedback",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _collection_id(),
    _required("at", Moment),
    _required("actor", sa.Text),
    _required("offer", sa.JSON),
    sa.Index("ix_feedback_age", "collection_id", "at"),
)
