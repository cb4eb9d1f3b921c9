"""Runs a task at intervals, in a thread of its own."""

import logging
import threading
from collections.abc import Callable

from twinrank.domain.errors import Unavailable

log = logging.getLogger(__name__)


class Periodic:
    """A task that returns true has more to do, and is run again without a pause."""

    def __init__(self, name: str, seconds: float, task: Callable[[], bool | None]) -> None:
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._repeat, args=[seconds, task], name=name, daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _repeat(self, seconds: float, task: Callable[[], bool | None]) -> None:
        unfinished = False
        while not self._closing.wait(0 if unfinished else seconds):
            unfinished = False
            try:
                unfinished = bool(task())
            except Unavailable as error:
                log.warning("The %s must wait: %s", self._thread.name, error.detail)
            except Exception:
                log.exception("The %s failed, and will be tried again", self._thread.name)
