"""Finds the server that a command should talk to."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from twinrank.client import Client
from twinrank.domain.errors import Unauthenticated, Unavailable
from twinrank.logs import start_logging
from twinrank.settings import Settings


@contextmanager
def connect() -> Iterator[Client]:
    """`TWINRANK_URL`; else the server on this data dir; else one inside this process."""
    settings = Settings()
    if url := settings.url or _local_url(settings):
        with Client(url, _key(settings)) as client:
            yield client
        return
    from twinrank.api.server import Server

    start_logging(settings)
    with (
        Server(settings, "127.0.0.1", 0).running() as server,
        Client(server.url, _key(settings)) as client,
    ):
        yield client


def _local_url(settings: Settings) -> str | None:
    if not settings.lock_file.exists():
        return None
    try:
        with FileLock(settings.lock_file, timeout=0):
            return None
    except Timeout:
        if not settings.address_file.exists():
            raise Unavailable("the server on this data dir is starting; try again") from None
        return settings.address_file.read_text()


def _key(settings: Settings) -> str:
    if secret := settings.api_key or settings.admin_key:
        return secret.get_secret_value()
    # The local admin key is never sent to another server.
    if settings.url or not settings.admin_key_file.exists():
        raise Unauthenticated("no key is set; put one in TWINRANK_API_KEY")
    return settings.admin_key_file.read_text().strip()
