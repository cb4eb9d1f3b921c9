"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from twinrank.domain.errors import STORE_UNAVAILABLE, Conflict, InvalidRequest, Unavailable
from twinrank.load import Allowance, granted

Item = TypeVar("Item")


_MIGRATIONS = Path(__file__).with_name("migrations")
_MOST_PARAMETERS = 5000
_WRITE_LOCK = "SELECT pg_advisory_xact_lock(8390891584204369515)"  # "twinrank" as a number
_POSTGRESQL_OPTIONS = {
    "pool_pre_ping": True,
    "connect_args": {
        "connect_timeout": 3,
        "tcp_user_timeout": 5000,
        "keepalives_idle": 5,
        # A prepared statement stays on one connection, and PgBouncer hands out any of them.
        "prepare_threshold": None,
    },
}


def slices(items: Sequence[Item], size: int = _MOST_PARAMETERS) -> Iterator[Sequence[Item]]:
    """Split a sequence into batches, by default short enough for an `IN (...)` list."""
    return (items[start : start + size] for start in range(0, len(items), size))


def slices_by_size(
    sizes: Iterable[tuple[Item, int]], most: int, count: int
) -> Iterator[list[Item]]:
    """Batches of up to `count` items and total size `most`. A larger item goes alone."""
    piece: list[Item] = []
    total = 0
    for item, size in sizes:
        if piece and (total + size > most or len(piece) == count):
            yield piece
            piece, total = [], 0
        piece.append(item)
        total += size
    if piece:
        yield piece


def sqlite_url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path))


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        try:
            self.is_sqlite = sa.make_url(url).get_backend_name() == "sqlite"
            self._engine = sa.create_engine(
                url,
                hide_parameters=True,
                pool_size=10,
                max_overflow=30,
                json_serializer=partial(json.dumps, ensure_ascii=False),
                **({} if self.is_sqlite else _POSTGRESQL_OPTIONS),
            )
        except (sa.exc.ArgumentError, ImportError):
            raise InvalidRequest(
                "TWINRANK_DATABASE_URL: use sqlite:///FILE, or postgresql://USER@HOST/DATABASE "
                "with the `postgresql` extra installed"
            ) from None
        if self.is_sqlite:
            sa.event.listen(self._engine, "connect", _configure_sqlite)
        self._write_lock = threading.Lock()

    def format(self) -> str | None:
        """The latest migration that the store has had. Raises if this program does not know it."""
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            revision: str | None = connection.scalar(
                sa.text("SELECT version_num FROM alembic_version")
            )
        if revision is not None and revision not in _revisions():
            raise Conflict(
                f"the store has format {revision}, which is newer than this twinrank; upgrade it",
                code="store_too_new",
            )
        return revision

    def migrate(self, to: str | None = None) -> None:
        target = to or _revisions()[-1]
        if self.format() == target:
            return
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, target)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction that sees one state of the store throughout."""
        snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        with self._transaction("BEGIN" if self.is_sqlite else snapshot) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk once the block ends. One runs at a time, across servers."""
        # A server that hangs while it holds the lock must not stop the others for good.
        exclusive = f"SET LOCAL idle_in_transaction_session_timeout = '5min'; {_WRITE_LOCK}"
        with (
            self._write_lock,
            # Every other write is waiting, so this one neither pauses nor gives up.
            granted(Allowance()),
            self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else exclusive) as connection,
        ):
            yield connection

    @contextmanager
    def write_rows(self) -> Iterator[sa.Connection]:
        """For a change that row locks make safe. On PostgreSQL it waits for no other write."""
        with self.write() if self.is_sqlite else self._transaction(None) as connection:
            yield connection

    def scrub(self) -> None:
        """Rewrite SQLite's file and truncate its WAL, which may still hold deleted rows."""
        if self.is_sqlite:
            with self._write_lock, self._transaction(None) as connection:
                # `secure_delete` misses the copy that a row leaves when it moves between pages.
                connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise Unavailable(
                        "a long read holds the store's log; try again", code=STORE_UNAVAILABLE
                    )

    def room_to_scrub(self) -> int:
        """The bytes of disk that `scrub` needs: a temporary copy of the store, and its log."""
        if not self.is_sqlite:
            return 0
        with self.read() as connection:
            size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
            return 2 * int(connection.exec_driver_sql(size).scalar_one())

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if begin:
                    connection.exec_driver_sql(begin)
                yield connection
        except (sa.exc.DataError, UnicodeEncodeError) as error:
            raise InvalidRequest(
                "a value holds NUL or a lone surrogate, or is out of range"
            ) from error
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            # PostgreSQL's message names its host and user, so that goes to the log alone.
            cause = (
                getattr(error, "orig", "it is too busy")
                if self.is_sqlite
                else "it cannot be reached"
            )
            raise Unavailable(f"the store failed: {cause}", code=STORE_UNAVAILABLE) from error


def _revisions() -> list[str]:
    return sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def _configure_sqlite(connection: Any, _record: object) -> None:
    # The driver would begin transactions late, and never for reads; `_transaction` does it.
    connection.isolation_level = None
    connection.executescript(
        "PRAGMA busy_timeout=30000; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
        "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON;"
    )
