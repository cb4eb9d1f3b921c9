"""What a request or a job may still spend, visible to every thread that works for it."""

import math
import threading
import time
from contextvars import ContextVar
from dataclasses import dataclass, field

from twinrank.domain.errors import TwinrankError, Unavailable

DEADLINE_PASSED = "deadline_passed"


@dataclass
class Allowance:
    deadline: float = math.inf
    """On the monotonic clock."""
    pressure: float = 0.0
    """How much of its tenant's room was taken when the request came, from 0 to 1."""
    tenant: str = ""
    """Whose work it is. Tenants take turns."""
    _abandoned: threading.Event = field(default_factory=threading.Event)
    _cause: TwinrankError | None = None

    def abandon(self, cause: TwinrankError | None = None) -> None:
        """From now on `check` raises, with `cause` if there is one."""
        self._cause, self.deadline = cause, -math.inf
        self._abandoned.set()

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise self._cause or Unavailable(
                "the request ran out of time; try again", code=DEADLINE_PASSED
            )

    def remaining(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def sleep(self, seconds: float) -> None:
        """Raises as soon as the work is abandoned, or its time is up."""
        self._abandoned.wait(min(seconds, self.remaining()))
        self.check()


_current: ContextVar[Allowance] = ContextVar("allowance")


def allowance() -> Allowance:
    """Work that no request is waiting for has all the time it needs."""
    return _current.get(None) or Allowance()


def grant(to_this_work: Allowance) -> None:
    _current.set(to_this_work)
