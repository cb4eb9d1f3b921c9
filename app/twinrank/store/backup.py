"""Backups. One is a SQLite store, whichever database it came from, so migrations apply to it too.

It has one more table, for the profiles' files, and the SHA-256 of all that is appended to it.
SQLite ignores bytes after its last page, so the file still opens as a database.
"""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from twinrank.domain.errors import Conflict, InvalidRequest, Unavailable
from twinrank.store.database import Database, sqlite_url
from twinrank.store.schema import Moment, collections, keys, metadata

Progress = Callable[[float], None]

_ROWS_AT_ONCE = 200
_CHECKSUM_MARK = b"\ntwinrank backup sha256 "
_CHECKSUM_BYTES = len(_CHECKSUM_MARK) + 64

_profiles = sa.Table(
    "backed_up_profiles",
    sa.MetaData(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class Backup:
    """A backup that has been checked, and brought to the present format."""

    database: Database
    profiles: dict[str, bytes] | None
    """The files by profile name. `None` if it predates them, and so has no checksum either."""


def back_up(
    database: Database, file: Path, profiles: Mapping[str, bytes], report: Progress
) -> dict[str, int]:
    """Copy one consistent state while servers go on. Returns the rows of each table."""
    if database.format() is None:
        raise InvalidRequest("there is no store to back up; check TWINRANK_DATA_DIR")
    if file.exists():
        raise Conflict(f"{file} exists; choose another name")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, "backup")
        draft.touch(0o600)
        with closing(Database(sqlite_url(draft))) as copy:
            counts = copy_store(database, copy, report)
            with copy.write() as target:
                _profiles.create(target)
                for name, content in profiles.items():
                    target.execute(_profiles.insert().values(name=name, content=content))
        checksum = _checksum(draft)
        with draft.open("ab") as output:
            output.write(checksum)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(file)
    return counts


def copy_store(database: Database, copy: Database, report: Progress) -> dict[str, int]:
    """Fill an empty database in the store's own format, which may be an earlier release's."""
    copy.migrate(database.format())
    with database.read() as source, copy.write() as target:
        found = sa.MetaData()
        sa.event.listen(found, "column_reflect", _use_portable_type)
        found.reflect(target, only=lambda name, _: name != "alembic_version")
        return _copy(source, target, found.sorted_tables, report)


@contextmanager
def opened(file: Path) -> Iterator[Backup]:
    """Raises unless the file is a whole backup."""
    with tempfile.TemporaryDirectory() as scratch:
        # It may need migrating, and the backup itself must not change.
        working_copy = Path(shutil.copyfile(file, Path(scratch, "backup")))
        with closing(Database(sqlite_url(working_copy))) as database:
            try:
                profiles = _checked(working_copy, database)
            except (ValueError, Unavailable) as error:
                raise InvalidRequest(f"{file} is damaged, or not a backup: {error}") from None
            database.migrate()
            yield Backup(database, profiles)


def restore(
    database: Database, backup: Backup, report: Progress, *, replace: bool
) -> dict[str, int]:
    """In one transaction, so a failure leaves the store as it was."""
    if not replace and database.format():
        with database.read() as target:
            if any(target.scalar(sa.select(t.c.id).limit(1)) for t in (collections, keys)):
                raise Conflict("the store is not empty; --replace overwrites all of it")
    database.migrate()
    with backup.database.read() as source, database.write() as target:
        for table in reversed(metadata.sorted_tables):
            target.execute(table.delete())
        counts = _copy(source, target, metadata.sorted_tables, report)
        # A new epoch makes every server rebuild its indexes from the restored data.
        target.execute(collections.update().values(epoch=uuid.uuid4().hex))
    return counts


def _checksum(file: Path) -> bytes:
    with file.open("rb") as content:
        return _CHECKSUM_MARK + hashlib.file_digest(content, "sha256").hexdigest().encode()


def _checked(file: Path, database: Database) -> dict[str, bytes] | None:
    """Take the checksum off the file, and return its profiles. Raises `ValueError` at a fault."""
    size = file.stat().st_size
    with file.open("rb") as content:
        content.seek(max(0, size - _CHECKSUM_BYTES))
        ending = content.read()
    if has_checksum := ending.startswith(_CHECKSUM_MARK):
        os.truncate(file, size - _CHECKSUM_BYTES)
        if _checksum(file) != ending:
            raise ValueError("its checksum does not match")
    if database.format() is None:
        raise ValueError("it holds no store")
    with database.read() as connection:
        if has_checksum:
            return dict(connection.execute(sa.select(_profiles)).all())

        def pragma(name: str) -> Any:
            return connection.exec_driver_sql(f"PRAGMA {name}").scalar()

        if sa.inspect(connection).has_table(_profiles.name):
            raise ValueError("its checksum is missing")
        # SQLite would read the missing end of its last page as zeros.
        if size != (whole := pragma("page_count") * pragma("page_size")):
            raise ValueError(f"it has {size:,} bytes, and should have {whole:,}")
        if pragma("integrity_check(1)") != "ok":
            raise ValueError("it fails SQLite's integrity check")
    return None


def _use_portable_type(_inspector: sa.Inspector, _table: sa.Table, column: Any) -> None:
    """Give a reflected column a type that means the same in both databases."""
    kind = column["type"].as_generic()
    if isinstance(kind, sa.DateTime):
        kind = Moment()
    elif isinstance(kind, sa.JSON):
        kind = sa.JSON(none_as_null=column["nullable"])
    column["type"] = kind


def _copy(
    source: sa.Connection, target: sa.Connection, tables: Sequence[sa.Table], report: Progress
) -> dict[str, int]:
    counts = {t.name: source.scalar(sa.select(sa.func.count()).select_from(t)) or 0 for t in tables}
    done = 0
    for table in tables:
        rows = source.execute(sa.select(table).execution_options(yield_per=_ROWS_AT_ONCE))
        for some in rows.mappings().partitions():
            target.execute(table.insert(), list(map(dict, some)))
            report((done := done + len(some)) / sum(counts.values()))
    if target.dialect.name == "postgresql":
        target.exec_driver_sql("SELECT setval('trail_id_seq', max(id)) FROM trail")
    return counts
