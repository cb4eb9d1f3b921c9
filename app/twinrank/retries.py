"""When to send an HTTP request again: one policy, for the model servers and the Python client."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, TypeAlias

import httpx2
import tenacity

Outcome: TypeAlias = httpx2.Response | httpx2.TransportError

LONGEST_PAUSE_SECONDS = 10

_DAY_SECONDS = 86_400
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=8)
_JITTER = tenacity.wait_random(0, 0.25)


def policy(
    may_pass: Callable[[Outcome], bool],
    attempts: int,
    longest_pause: float = LONGEST_PAUSE_SECONDS,
    seconds: float = math.inf,
) -> dict[str, Any]:
    """Options for tenacity, around a call that returns its `Outcome`. The last one is returned.

    It gives up rather than come back sooner than it was asked to, or after `seconds` in all.
    """

    def pause(state: tenacity.RetryCallState) -> float:
        return max(_BACKOFF(state), retry_after(_last(state))) + _JITTER(state)

    def stop(state: tenacity.RetryCallState) -> bool:
        return (
            state.attempt_number >= attempts
            or retry_after(_last(state)) > longest_pause
            or tenacity.stop_before_delay(seconds)(state)
        )

    retry = tenacity.retry_if_result(may_pass)
    return {"retry": retry, "wait": pause, "stop": stop, "retry_error_callback": _last}


def retry_after(outcome: Outcome) -> float:
    """The seconds that a reply asks its caller to stay away, up to a day; 0 if it does not say."""
    if isinstance(outcome, httpx2.TransportError):
        return 0
    headers = outcome.headers
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,  # OpenAI's and Azure's finer form
        lambda: float(headers["retry-after"]),
        # By the server's own clock if it tells it, since ours may differ.
        lambda: _moment(headers["retry-after"]) - _moment(headers["date"]),
        lambda: _moment(headers["retry-after"]) - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            return min(seconds, _DAY_SECONDS) if (seconds := read()) > 0 else 0
    return 0


def _moment(http_date: str) -> float:
    moment = parsedate_to_datetime(http_date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _last(state: tenacity.RetryCallState) -> Outcome:
    assert state.outcome
    outcome: Outcome = state.outcome.result()
    return outcome
