"""Runs the file readers in a process of their own, so that no file can take the server down."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import ReadOptions
from twinrank.ingest.readers import read_file
from twinrank.ingest.readers.base import Reading, unreadable
from twinrank.load import allowance

_CHECK_SECONDS = 0.1
_SANDBOXES = 3
_NICENESS = 10


class Sandboxes:
    """A tenant uses one at a time, so its slow file holds up no other tenant's."""

    def __init__(self) -> None:
        self._all = [Sandbox() for _ in range(_SANDBOXES)]
        self._users: dict[Sandbox, str] = {}
        self._changed = threading.Condition()

    def read(self, name: str, data: bytes, options: ReadOptions) -> Reading:
        tenant = allowance().tenant
        with self._changed:
            while tenant in self._users.values() or len(self._users) == len(self._all):
                self._changed.wait(_CHECK_SECONDS)
                allowance().require_time()
            # Take the first free one, so that the others need not start their processes.
            sandbox = next(each for each in self._all if each not in self._users)
            self._users[sandbox] = tenant
        try:
            return sandbox.read(name, data, options)
        finally:
            with self._changed:
                del self._users[sandbox]
                self._changed.notify_all()

    def close(self) -> None:
        for sandbox in self._all:
            sandbox.close()


class Sandbox:
    """Not for use by two threads at once."""

    def __init__(self) -> None:
        self._process: ProcessPoolExecutor | None = None
        self._process_id = 0

    def read(self, name: str, data: bytes, options: ReadOptions) -> Reading:
        seconds, start = limits.PARSING_SECONDS, time.monotonic()
        try:
            outcome = self._read(name, data, options, seconds)
        except BrokenProcessPool:
            self.close()
            outcome = "damaged", "it is damaged or too large, and its reader crashed"
            if time.monotonic() - start >= seconds:
                outcome = "too_large", f"it is too large: reading it took over {seconds} s"
        if isinstance(outcome, Reading):
            return outcome
        raise unreadable(*outcome)

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.shutdown()

    def _read(
        self, name: str, data: bytes, options: ReadOptions, seconds: float
    ) -> Reading | tuple[str, str]:
        allowance().check()
        if (process := self._process) is None:
            process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up_process)
            self._process = process
            self._process_id = process.submit(os.getpid).result()
        reading = process.submit(_read, name, data, options, seconds)
        try:
            while not wait([reading], _CHECK_SECONDS).done:
                allowance().check()
        finally:
            if not reading.done():
                with suppress(OSError):
                    os.kill(self._process_id, signal.SIGTERM)
                self.close()
        return reading.result()


def _set_up_process() -> None:
    if sys.platform == "linux":  # macOS does not enforce it, and Windows lacks the module.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limits.PARSING_BYTES,) * 2)
        os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _read(
    name: str, data: bytes, options: ReadOptions, seconds: float
) -> Reading | tuple[str, str]:
    with Path(os.devnull).open("w") as nowhere:
        # This watchdog ends the process even inside native code, on every platform.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return read_file(name, data, options)
        except InvalidRequest as error:
            return error.code, error.detail
        except MemoryError:
            return "too_large", "it is too large: reading it ran out of memory"
        except BaseException as error:
            return "damaged", f"it is damaged ({type(error).__name__}: {str(error)[:100]})"
        finally:
            faulthandler.cancel_dump_traceback_later()
