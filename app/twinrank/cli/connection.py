"""Finds the server that a command should talk to."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from filelock import FileLock, Timeout

from twinrank.cli.output import notify
from twinrank.client import Client
from twinrank.domain.errors import NotFound, Unauthenticated, Unavailable
from twinrank.jobs.periodic import Periodic
from twinrank.logs import start_logging
from twinrank.settings import Settings

_REMINDER_SECONDS = 5


class _InProcessClient(Client):
    """Its server runs in this process, and logs to this terminal."""


@contextmanager
def connect(*, may_create: bool = False) -> Iterator[Client]:
    """Use `TWINRANK_URL` or the server on this data dir, or else start one in this process."""
    settings = Settings()
    if url := settings.url or _local_url(settings):
        with Client(url, _key(settings)) as client:
            yield client
        return
    if not (may_create or settings.database_url or settings.data_dir.exists()):
        raise NotFound(
            f"there is no data dir at {settings.data_dir.absolute()}; run this in the server's "
            "folder, or set TWINRANK_DATA_DIR or TWINRANK_URL"
        )
    from twinrank.api.server import Server

    start_logging(settings)
    with (
        Server(settings, "127.0.0.1", 0).running() as server,
        _InProcessClient(server.url, _key(settings)) as client,
    ):
        yield client


@contextmanager
def waiting_for_model(client: Client) -> Iterator[None]:
    """Around a call that makes the server prepare a model if it has not used that one before."""
    started = time.monotonic()

    def remind() -> None:
        if not isinstance(client, _InProcessClient):
            seconds = time.monotonic() - started
            notify(f"Waiting for the server, which may be preparing a new model ({seconds:.0f} s)")

    with closing(Periodic("reminder", _REMINDER_SECONDS, remind)):
        yield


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
