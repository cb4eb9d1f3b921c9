"""What the stages of one search share."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import TypeVar

from twinrank.domain.passages import StoredPassage
from twinrank.domain.profiles import ProfileVersion, RankingSettings
from twinrank.domain.search import SearchRequest
from twinrank.engine.protocol import View
from twinrank.models.base import Embedder, Pending, Reranker
from twinrank.models.chat import ChatModel
from twinrank.models.registry import Models
from twinrank.search.degradation import Degradation
from twinrank.search.questions import Question

DEFAULT_LIMIT: int = SearchRequest.model_fields["limit"].default

_BUDGET_CHOICES = 8

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Timer:
    """`with timer(name)` adds to a stage's time. Threads that overlap are counted once."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float)
        self._counted_until: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        end = time.perf_counter()
        self._seconds[name] += end - max(start, self._counted_until[name])
        self._counted_until[name] = end

    def milliseconds(self) -> dict[str, float]:
        """Each stage's, and the `total` so far."""
        seconds = {**self._seconds, "total": time.perf_counter() - self._start}
        return defaultdict(float, {name: round(each * 1000, 2) for name, each in seconds.items()})


@dataclass(frozen=True)
class Embedding:
    """Texts that the embedder is working on."""

    texts: list[str]
    vectors: Pending


@dataclass(frozen=True)
class SearchContext:
    request: SearchRequest
    profile: ProfileVersion
    settings: RankingSettings
    questions: list[Question]
    embedding: Embedding | None
    """Of those questions. It is the slowest step of retrieval, so it starts before all else."""

    view: View
    """All that this search may read."""
    excluded: frozenset[int]
    """Rows of the view that the caller has read already."""
    warnings: list[str]

    embedder: Embedder
    reranker: Reranker | None
    judge: ChatModel | None
    models: Models
    """For those that only some searches need."""
    pool: Executor
    timer: Timer
    degradation: Degradation

    # Tuning ranks the same candidates under many settings, and must not repeat this work.
    passages: dict[int, StoredPassage] = field(default_factory=dict)
    logits: dict[tuple[str, str, int], float] = field(default_factory=dict)

    @property
    def choices(self) -> int:
        """How many hits to choose among. A budget may prefer a short one from further down."""
        limit = self.request.limit
        return limit if self.request.max_tokens is None else max(limit, _BUDGET_CHOICES)

    def fetch(self, rows: Sequence[int]) -> list[StoredPassage]:
        unread = [row for row in rows if row not in self.passages]
        self.passages.update(zip(unread, self.view.fetch(unread), strict=True))
        return [self.passages[row] for row in rows]

    def in_parallel(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        others = [self.pool.submit(copy_context().run, work, item) for item in items[1:]]
        return [work(items[0]), *(each.result() for each in others)]
