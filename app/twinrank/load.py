"""What a request may still spend, visible to every thread that works for it."""

import math
import time
from contextvars import ContextVar
from dataclasses import dataclass

from twinrank.domain.errors import Unavailable


@dataclass
class Allowance:
    deadline: float = math.inf
    """On the monotonic clock."""
    pressure: float = 0.0
    """How full the server was when the request came, from 0 to 1."""

    def abandon(self) -> None:
        self.deadline = -math.inf

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise Unavailable("the request ran out of time; try again", code="deadline_passed")


_current: ContextVar[Allowance] = ContextVar("allowance")


def allowance() -> Allowance:
    """Work that no request is waiting for has all the time it needs."""
    return _current.get(None) or Allowance()


def grant(to_this_request: Allowance) -> None:
    _current.set(to_this_request)
