"""The threads that run the models: one per core, shared among tenants, with searches first."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from twinrank.load import allowance, searches

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Task = Callable[[], None]

# Searches cannot starve bulk work: its next task is due this long after the last one began, or
# after this many times the last one's duration if that is sooner.
_BULK_MAX_WAIT_SECONDS, _BULK_MAX_WAIT_TASKS = 0.1, 3
_USAGE_HALF_LIFE_SECONDS = 5
_NEGLIGIBLE_SECONDS = 0.001


class Priority(Enum):
    SEARCH = auto()
    LONG_QUERY = auto()
    """It occupies a worker for a long time, so these tasks always leave one worker free."""
    BULK = auto()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Usage:
    """The worker time that each tenant has used, with exponential decay."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._halved = time.monotonic()

    def of(self, tenant: str) -> float:
        return self._seconds.get(tenant, 0)

    def add(self, tenant: str, seconds: float) -> None:
        if (halvings := (time.monotonic() - self._halved) / _USAGE_HALF_LIFE_SECONDS) >= 1:
            left = ((each, used * 0.5**halvings) for each, used in self._seconds.items())
            self._seconds = {each: used for each, used in left if used > _NEGLIGIBLE_SECONDS}
            self._halved = time.monotonic()
        self._seconds[tenant] = self.of(tenant) + seconds


class _FairQueue:
    """The next task is that of the tenant who has used the workers least."""

    def __init__(self, usage: _Usage) -> None:
        self._tasks: dict[str, deque[Task]] = {}
        self._usage = usage
        self.running = 0

    def __bool__(self) -> bool:
        return bool(self._tasks)

    @property
    def least_usage(self) -> float:
        return min(map(self._usage.of, self._tasks), default=math.inf)

    def put(self, tenant: str, task: Task) -> None:
        self._tasks.setdefault(tenant, deque()).append(task)

    def take(self) -> tuple["_FairQueue", str, Task]:
        tenant = min(self._tasks, key=self._usage.of)
        task = self._tasks[tenant].popleft()
        if not self._tasks[tenant]:
            del self._tasks[tenant]
        self.running += 1
        return self, tenant, task


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        # Shared, so that the end of the last search wakes a worker for the bulk work.
        self._changed = searches.changed
        self._usage = _Usage()
        self._queues = {priority: _FairQueue(self._usage) for priority in Priority}
        self._urgent, self._long, self._bulk = self._queues.values()
        self._bulk_due = 0.0
        self._closing = False
        self._threads = [
            threading.Thread(target=self._work, name="inference", daemon=True) for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def start(
        self, function: Callable[[Item], Outcome], items: Iterable[Item], priority: Priority
    ) -> Callable[[], list[Outcome]]:
        """Return a function that waits for the outcomes. No item starts after the deadline."""
        budget = allowance()

        def run(item: Item, future: Future[Outcome]) -> None:
            try:
                budget.require_time()
                future.set_result(function(item))
            except Exception as error:
                future.set_exception(error)

        queue = self._queues[priority]
        tasks = [(item, Future[Outcome]()) for item in items]
        with self._changed:
            for task in tasks:
                queue.put(budget.tenant, partial(run, *task))
            self._changed.notify_all()
        return lambda: [future.result() for _, future in tasks]

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while taken := self._next():
            queue, tenant, task = taken
            start = time.monotonic()
            task()
            seconds = time.monotonic() - start
            with self._changed:
                queue.running -= 1
                self._usage.add(tenant, seconds)
                if self._closing:
                    self._changed.notify_all()
                if queue is self._bulk:
                    self._bulk_due = min(self._bulk_due, start + _BULK_MAX_WAIT_TASKS * seconds)

    def _next(self) -> tuple[_FairQueue, str, Task] | None:
        with self._changed:
            while True:
                now = time.monotonic()
                # Bulk work is held back between a search's stages too, to leave it the cores.
                if self._bulk and (now >= self._bulk_due or not (self._urgent or searches.count)):
                    self._bulk_due = now + _BULK_MAX_WAIT_SECONDS
                    return self._bulk.take()
                has_room = self._long and self._long.running < max(self.count - 1, 1)
                if has_room and self._long.least_usage <= self._urgent.least_usage:
                    return self._long.take()
                if self._urgent:
                    return self._urgent.take()
                if self._closing and not (self._bulk or self._long):
                    return None
                self._changed.wait(self._bulk_due - now if self._bulk else None)
