"""Connections, transactions and migrations."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from twinrank.domain.errors import Unavailable

Item = TypeVar("Item")

_MIGRATIONS = Path(__file__).with_name("migrations")
_MOST_PARAMETERS = 5000


def slices(items: Sequence[Item], size: int = _MOST_PARAMETERS) -> Iterator[Sequence[Item]]:
    """Pieces short enough for an `IN (...)` list."""
    return (items[start : start + size] for start in range(0, len(items), size))


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        self._engine = sa.create_engine(
            url,
            hide_parameters=True,
            max_overflow=64,
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        sa.event.listen(self._engine, "connect", _configure_sqlite)
        self._write_lock = threading.Lock()

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction that sees one state of the store throughout."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk once the block ends."""
        with self._write_lock, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (sa.exc.OperationalError, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", "no connection is free")
            raise Unavailable(f"the store failed: {cause}", code="store_unavailable") from error


def _configure_sqlite(connection: Any, _record: object) -> None:
    # The driver would begin transactions late, and never for reads; `_transaction` does it.
    connection.isolation_level = None
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
