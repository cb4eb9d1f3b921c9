"""Times the stages of one search."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from twinrank.domain.search import Timings


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[name] += time.perf_counter() - start

    def timings(self) -> Timings:
        seconds = self._seconds | {"total": time.perf_counter() - self._start}
        return Timings(**{name: round(value * 1000, 2) for name, value in seconds.items()})
