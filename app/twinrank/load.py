"""What a request or a job may still spend, visible to every thread that works for it."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

from twinrank.domain.errors import TwinrankError, Unavailable

DEADLINE_PASSED = "deadline_passed"
POSTPONED = "postponed"

# While searches run, bulk work takes a short step and then a pause.
_STEP_SECONDS, _PAUSE_SECONDS = 0.005, 0.02
_HANDOVER_SECONDS = 0.0002


def postponed(reason: str) -> Unavailable:
    """Raised by work that should be taken up again later."""
    return Unavailable(reason, code=POSTPONED)


def stopping() -> Unavailable:
    return postponed("the server is stopping; try again")


class Searches:
    """Counts the searches in flight. The process has one GIL and one set of cores to share."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.count = 0
        self._weight = ContextVar("search_weight", default=0)

    @contextmanager
    def one_more(self) -> Iterator[None]:
        """A surplus search is not counted: it makes way for the others."""
        with self._counted_as(0 if allowance().is_surplus else 1):
            yield

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """While a search waits for another server, neither searches nor jobs wait for it."""
        with self._counted_as(0), allowance().suspended():
            yield

    @contextmanager
    def _counted_as(self, weight: int) -> Iterator[None]:
        change, token = weight - self._weight.get(), self._weight.set(weight)
        self._add(change)
        try:
            yield
        finally:
            self._add(-change)
            self._weight.reset(token)

    def _add(self, change: int) -> None:
        with self.changed:
            self.count += change
            if not self.count:
                self.changed.notify_all()


searches = Searches()


@dataclass(eq=False)
class Allowance:
    deadline: float = math.inf
    """On the monotonic clock."""
    pressure: float = 0.0
    """How much of its tenant's room was taken when the request came, from 0 to 1."""
    tenant: str = ""
    """Whose work it is. Tenants take turns."""
    is_bulk: bool = False
    """Whether nobody needs it at once, so that it makes way for searches."""
    is_surplus: bool = False
    """Whether it is a search of a tenant that has more than its turns while others are active."""
    suspended: Callable[[], AbstractContextManager[None]] = nullcontext
    """Lends the request's turn to others, from a thread that works for it."""
    _abandoned: threading.Event = field(default_factory=threading.Event)
    _cause: TwinrankError | None = None
    _resumed: float = field(default_factory=time.monotonic)

    def abandon(self, cause: TwinrankError | None = None) -> None:
        """From now on `check` raises, with `cause` if there is one."""
        self._cause, self.deadline = self._cause or cause, -math.inf
        self._abandoned.set()

    def require_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise self._cause or Unavailable(
                "the request ran out of time; try again", code=DEADLINE_PASSED
            )

    def check(self) -> None:
        """Call it between steps. It raises if the time is up, and pauses bulk work for searches."""
        self.require_time()
        makes_way, now = self.is_bulk or self.is_surplus, time.monotonic()
        if (makes_way or self.deadline == math.inf) and now > self._resumed + _STEP_SECONDS:
            # A thread that keeps dropping and retaking the GIL, as `regex` does, is never made to
            # hand it over. A request could then not even get far enough to be counted.
            time.sleep(_HANDOVER_SECONDS)
            with searches.changed:
                searches.changed.wait_for(
                    lambda: not (makes_way and searches.count), _PAUSE_SECONDS
                )
            self._resumed = time.monotonic()

    def remaining(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def sleep(self, seconds: float) -> None:
        """Raises as soon as the work is abandoned, or its time is up."""
        self._abandoned.wait(min(seconds, self.remaining()))
        self.require_time()


_current: ContextVar[Allowance] = ContextVar("allowance")


def allowance() -> Allowance:
    """Work that no request is waiting for has all the time it needs."""
    return _current.get(None) or Allowance()


@contextmanager
def granted(to_this_work: Allowance) -> Iterator[None]:
    token = _current.set(to_this_work)
    try:
        yield
    finally:
        _current.reset(token)


class Work:
    """The allowances of some work under way, so that all of it can be stopped."""

    def __init__(self) -> None:
        self._allowances: set[Allowance] = set()
        self.is_stopped = False

    @contextmanager
    def doing(self, its_allowance: Allowance) -> Iterator[None]:
        self._allowances.add(its_allowance)
        if self.is_stopped:
            self.stop()
        try:
            with granted(its_allowance):
                yield
        finally:
            self._allowances.discard(its_allowance)

    def stop(self) -> None:
        self.is_stopped = True
        for each in list(self._allowances):
            each.abandon(stopping())
