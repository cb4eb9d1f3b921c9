"""Times the stages of one search, and notes those that it did without."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from twinrank.domain.search import Stage, Timings
from twinrank.load import DEADLINE_PASSED, allowance

log = logging.getLogger(__name__)


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()
        self.degraded: set[Stage] = set()
        self._seconds: dict[str, float] = defaultdict(float)
        self._counted_until: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """A stage that runs on several threads at once counts the time that any of them ran."""
        start = time.perf_counter()
        yield
        end = time.perf_counter()
        self._seconds[name] += end - max(start, self._counted_until[name])
        self._counted_until[name] = end

    @contextmanager
    def dispensable(self, name: Stage) -> Iterator[None]:
        """A stage whose failure the search can outlive."""
        try:
            with self.stage(name):
                yield
        except Exception as error:
            if allowance().remaining() and getattr(error, "code", None) != DEADLINE_PASSED:
                log.exception("A search goes on without its %s stage", name)
            self.degraded.add(name)

    def lap(self, name: str) -> None:
        """Record the time since the start."""
        self._seconds[name] = time.perf_counter() - self._start

    def milliseconds(self, name: str) -> float:
        return round(self._seconds[name] * 1000, 2)

    def timings(self) -> Timings:
        self.lap("total")
        return Timings(**{name: self.milliseconds(name) for name in Timings.model_fields})
