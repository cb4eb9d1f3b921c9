"""Holds each key to its rate limit. Every server process counts for itself."""

import math
import time

import limits

from twinrank.domain.errors import TooManyRequests


class RateLimiter:
    def __init__(self) -> None:
        self._windows = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())

    def admit(self, key_id: str, rate_limit: str) -> None:
        rate = limits.parse(rate_limit)
        if not self._windows.hit(rate, key_id):
            wait = self._windows.get_window_stats(rate, key_id).reset_time - time.time()
            raise TooManyRequests(
                f"this key is limited to {rate_limit}; wait and try again",
                retry_after=max(1, math.ceil(wait)),
            )
