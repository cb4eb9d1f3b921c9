"""Stopwatches."""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import httpx2

Outcome = TypeVar("Outcome")
Door = Callable[[str], object]
"""Asks one system one query."""


def timed(action: Callable[[], Outcome]) -> tuple[float, Outcome]:
    start = time.perf_counter()
    outcome = action()
    return time.perf_counter() - start, outcome


def seconds(action: Callable[[], object]) -> float:
    return timed(action)[0]


def door(http: httpx2.Client, path: str, **fields: Any) -> Door:
    return lambda query: http.post(path, json={"query": query, **fields})


def taking_turns(queries: Iterable[str], *doors: Door) -> list[float]:
    """Each door's median in milliseconds. They take turns, so that a slow spell hits them all."""
    for ask in doors:
        ask("a first search, which opens what it needs")
    times = [[seconds(partial(ask, query)) * 1000 for ask in doors] for query in queries]
    return [statistics.median(each) for each in zip(*times, strict=True)]
