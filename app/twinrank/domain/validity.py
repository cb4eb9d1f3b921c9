"""When a document may be shown."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator

from twinrank.domain.conditions import AnyOf, Between, Condition, Measure, Not
from twinrank.domain.metadata import instant, microseconds

_FIRST, _LAST = "valid_from", "valid_until"
_DAY_MICROSECONDS = 86_400_000_000


def _checked(text: str) -> str:
    if instant(text) is None:
        raise ValueError("expected an ISO 8601 date or time, such as 2026-11-02")
    return text


Moment = Annotated[str, AfterValidator(_checked)]


def period(valid_from: str | None, valid_until: str | None) -> Iterator[Measure]:
    """Its first and last instants. A date without a time is the whole of that day, in UTC."""
    if valid_from:
        yield _FIRST, float(instant(valid_from) or 0)
    if valid_until:
        rest_of_day = _DAY_MICROSECONDS - 1 if len(valid_until) == len("2026-11-02") else 0
        yield _LAST, float((instant(valid_until) or 0) + rest_of_day)


def valid_at(moment: datetime) -> Condition:
    now = microseconds(moment)
    return Not(AnyOf((Between(_FIRST, now + 1, math.inf), Between(_LAST, -math.inf, now - 1))))
