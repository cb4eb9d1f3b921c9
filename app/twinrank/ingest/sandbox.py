"""Runs the file readers in a process of their own, so that no file can take the server down."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import ReadOptions
from twinrank.ingest.readers import read_file
from twinrank.ingest.readers.base import Reading, unreadable


class Sandbox:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: ProcessPoolExecutor | None = None

    def read(self, name: str, data: bytes, options: ReadOptions) -> Reading:
        with self._lock:
            self._process = self._process or ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _confine
            )
            seconds, start = limits.PARSING_SECONDS, time.monotonic()
            try:
                outcome = self._process.submit(_read, name, data, options, seconds).result()
            except BrokenProcessPool:
                self.close()
                outcome = "damaged", "it is damaged or too large, and its reader crashed"
                if time.monotonic() - start >= seconds:
                    outcome = "too_large", f"it is too large: reading it took over {seconds} s"
        if isinstance(outcome, Reading):
            return outcome
        raise unreadable(*outcome)

    def close(self) -> None:
        if self._process:
            self._process.shutdown()
            self._process = None


def _confine() -> None:
    if sys.platform == "linux":  # macOS does not enforce it.
        resource.setrlimit(resource.RLIMIT_DATA, (limits.PARSING_BYTES,) * 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_the_server() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=leave_with_the_server, daemon=True).start()


def _read(
    name: str, data: bytes, options: ReadOptions, seconds: float
) -> Reading | tuple[str, str]:
    # The alarm's default action ends the process, even inside native code.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return read_file(name, data, options)
    except InvalidRequest as error:
        return error.code, error.detail
    except MemoryError:
        return "too_large", "it is too large: reading it ran out of memory"
    except BaseException as error:
        return "damaged", f"it is damaged ({type(error).__name__}: {str(error)[:100]})"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
