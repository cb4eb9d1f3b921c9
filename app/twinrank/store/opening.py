"""Finds a deployment's store, and takes hold of its data dir."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from twinrank.domain.errors import Conflict
from twinrank.settings import Settings
from twinrank.store.database import Database, sqlite_url


def open_database(settings: Settings) -> Database:
    url = settings.database_url
    return Database(
        url.get_secret_value() if url else sqlite_url(settings.data_dir / "twinrank.db")
    )


@contextmanager
def holding(settings: Settings) -> Iterator[None]:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(settings.lock_file, thread_local=False)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise Conflict(
            f"another twinrank is using {settings.data_dir}; stop it, or set TWINRANK_DATA_DIR",
            code="data_dir_in_use",
        ) from None
    try:
        yield
    finally:
        lock.release()
