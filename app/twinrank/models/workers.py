"""The threads that rerank and embed passages: one a core, with searches served first."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from twinrank.load import allowance

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# However many searches there are, bulk work takes a step this often.
_BULK_PATIENCE_SECONDS = 0.25


class Priority(Enum):
    SEARCH = auto()
    BULK = auto()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._changed = threading.Condition()
        self._urgent: deque[Callable[[], None]] = deque()
        self._bulk: deque[Callable[[], None]] = deque()
        self._searches = 0
        self._bulk_due = 0.0
        self._closing = False
        self._threads = [
            threading.Thread(target=self._work, name="inference", daemon=True) for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    @contextmanager
    def kept_free(self) -> Iterator[None]:
        """Hold bulk work back, so that a search finds the cores free between its stages too."""
        with self._changed:
            self._searches += 1
        try:
            yield
        finally:
            with self._changed:
                self._searches -= 1
                if self._bulk:
                    self._changed.notify_all()

    def map(
        self, function: Callable[[Item], Outcome], items: Iterable[Item], priority: Priority
    ) -> list[Outcome]:
        """Items that are still waiting when the request's time is up are dropped."""
        budget = allowance()

        def run(item: Item, future: Future[Outcome]) -> None:
            try:
                budget.check()
                future.set_result(function(item))
            except Exception as error:
                future.set_exception(error)

        queue = self._bulk if priority == Priority.BULK else self._urgent
        futures: list[Future[Outcome]] = []
        for item in items:
            futures.append(Future())
            with self._changed:
                queue.append(partial(run, item, futures[-1]))
                self._changed.notify()
        return [future.result() for future in futures]

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while task := self._next():
            task()

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while True:
                now = time.monotonic()
                if self._bulk and (now >= self._bulk_due or not (self._urgent or self._searches)):
                    self._bulk_due = now + _BULK_PATIENCE_SECONDS
                    return self._bulk.popleft()
                if self._urgent:
                    return self._urgent.popleft()
                if self._closing and not self._bulk:
                    return None
                self._changed.wait(self._bulk_due - now if self._bulk else None)
