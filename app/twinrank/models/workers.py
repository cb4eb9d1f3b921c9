"""The threads that all models share: one a core, with searches served first."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from enum import IntEnum
from queue import PriorityQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Priority(IntEnum):
    QUERY = 0
    RERANK = 1
    BULK = 2
    STOP = 3


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._queue: PriorityQueue[tuple[Priority, int, Any]] = PriorityQueue()
        self._arrival = itertools.count()
        self._threads = [
            threading.Thread(target=self._work, name="inference", daemon=True) for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def map(
        self, function: Callable[[Item], Outcome], items: Iterable[Item], priority: Priority
    ) -> list[Outcome]:
        futures: list[Future[Outcome]] = []
        for item in items:
            futures.append(Future())
            self._queue.put((priority, next(self._arrival), (futures[-1], function, item)))
        return [future.result() for future in futures]

    def close(self) -> None:
        for _ in self._threads:
            self._queue.put((Priority.STOP, next(self._arrival), None))
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while task := self._queue.get()[2]:
            future, function, item = task
            try:
                future.set_result(function(item))
            except Exception as error:
                future.set_exception(error)
