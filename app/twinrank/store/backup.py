"""A backup is a SQLite store, whichever database it came from, so migrations apply to it too."""

import shutil
import tempfile
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from twinrank.domain.errors import Conflict, InvalidRequest, Unavailable
from twinrank.store.database import Database, sqlite_url
from twinrank.store.schema import collections, keys, metadata

Progress = Callable[[float], None]

_ROWS_AT_ONCE = 200


def back_up(database: Database, file: Path, report: Progress) -> dict[str, int]:
    """Copy one consistent state while servers go on. Returns the rows of each table."""
    if database.format() is None:
        raise InvalidRequest("there is no store to back up; check TWINRANK_DATA_DIR")
    if file.exists():
        raise Conflict(f"{file} exists; choose another name")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, "backup")
        draft.touch(0o600)
        with closing(Database(sqlite_url(draft))) as copy:
            copy.migrate()
            if copy.format() != database.format():
                raise Conflict(
                    "the store has an older format; back it up with the twinrank that serves it"
                )
            with database.read() as source, copy.write() as target:
                counts = _copy(source, target, report)
        draft.replace(file)
    return counts


def restore(database: Database, file: Path, report: Progress, *, replace: bool) -> dict[str, int]:
    """In one transaction, so a failure leaves the store as it was."""
    with tempfile.TemporaryDirectory() as scratch:
        # It may need migrating, and the backup itself must not change.
        working_copy = shutil.copyfile(file, Path(scratch, "backup"))
        with closing(Database(sqlite_url(working_copy))) as backup:
            try:
                if backup.format() is None:
                    raise InvalidRequest(f"{file} is not a twinrank backup")
            except Unavailable as error:
                raise InvalidRequest(
                    f"{file} is damaged, or not a backup: {error.detail}"
                ) from None
            backup.migrate()
            database.migrate()
            with backup.read() as source, database.write() as target:
                if not replace and any(
                    target.scalar(sa.select(t.c.id).limit(1)) for t in (collections, keys)
                ):
                    raise Conflict("the store is not empty; --replace overwrites all of it")
                for table in reversed(metadata.sorted_tables):
                    target.execute(table.delete())
                counts = _copy(source, target, report)
                # Indexes that were built from another history must not be taken for current.
                target.execute(collections.update().values(epoch=uuid.uuid4().hex))
                if not database.is_sqlite:
                    target.exec_driver_sql("SELECT setval('trail_id_seq', max(id)) FROM trail")
    return counts


def _copy(source: sa.Connection, target: sa.Connection, report: Progress) -> dict[str, int]:
    tables = metadata.sorted_tables
    counts = {t.name: source.scalar(sa.select(sa.func.count()).select_from(t)) or 0 for t in tables}
    done = 0
    for table in tables:
        rows = source.execute(sa.select(table).execution_options(yield_per=_ROWS_AT_ONCE))
        for some in rows.mappings().partitions():
            target.execute(table.insert(), list(map(dict, some)))
            report((done := done + len(some)) / sum(counts.values()))
    return counts
