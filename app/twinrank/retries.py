"""When to send an HTTP request again: one policy, for the model servers and the Python client."""

import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TypeAlias

import httpx2

Outcome: TypeAlias = httpx2.Response | httpx2.TransportError

LONGEST_PAUSE_SECONDS = 10

_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS, _JITTER_SECONDS = 0.25, 8, 0.25
_DAY_SECONDS = 86_400


@dataclass
class Retries:
    """The retries that are left to one request, with exponential backoff between them."""

    is_retryable: Callable[[Outcome], bool]
    left: int
    longest_pause: float = LONGEST_PAUSE_SECONDS
    """If a server asks for a longer pause, we give up rather than come back too soon."""
    deadline: float = math.inf
    """On the clock of `time.monotonic`. No attempt starts after it."""
    _backoff: float = field(default=_FIRST_BACKOFF_SECONDS, init=False)

    def pause_after(self, outcome: Outcome) -> float | None:
        """The seconds to wait before the next attempt, or `None` if this outcome is final."""
        if self.left <= 0 or not self.is_retryable(outcome):
            return None
        asked = retry_after(outcome)
        pause = max(self._backoff, asked) + random.uniform(0, _JITTER_SECONDS)
        if asked > self.longest_pause or time.monotonic() + pause >= self.deadline:
            return None
        self.left -= 1
        self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF_SECONDS)
        return pause


def retry_after(outcome: Outcome) -> float:
    """The seconds that a reply asks its caller to wait, up to a day; 0 if it does not say."""
    if isinstance(outcome, httpx2.TransportError):
        return 0
    headers = outcome.headers
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,  # OpenAI's and Azure's finer form
        lambda: float(headers["retry-after"]),
        # A date is compared with the server's own clock if possible, since ours may differ.
        lambda: _timestamp(headers["retry-after"]) - _timestamp(headers["date"]),
        lambda: _timestamp(headers["retry-after"]) - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            return min(seconds, _DAY_SECONDS) if (seconds := read()) > 0 else 0
    return 0


def _timestamp(http_date: str) -> float:
    moment = parsedate_to_datetime(http_date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
