"""Shares the places for one kind of request among tenants. It runs on the event loop."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from twinrank.domain import limits
from twinrank.domain.errors import Unavailable

_ACTIVE_SECONDS = 10
_LEAST_WEIGHT = 256 * limits.KIB


class Activity:
    """The tenants that have made a request lately."""

    def __init__(self) -> None:
        self._last_seen: dict[str, float] = {}

    def note(self, tenant: str) -> None:
        self._last_seen.pop(tenant, None)
        self._last_seen[tenant] = time.monotonic()

    def count(self) -> int:
        since = time.monotonic() - _ACTIVE_SECONDS
        while self._last_seen and next(iter(self._last_seen.values())) < since:
            del self._last_seen[next(iter(self._last_seen))]
        return len(self._last_seen)


class Lane:
    """A tenant that is alone may fill it. One that is not gets an equal part, and takes turns."""

    def __init__(self, room: int, turns: int, activity: Activity | None) -> None:
        """`turns` is how many of a tenant's requests run at once, if `activity` shows others."""
        self._room, self._turns, self._activity = room, turns, activity
        self._admitted: Counter[str] = Counter()
        self._running: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = defaultdict(deque)
        self._vacated_bytes: Counter[str] = Counter()

    def admit(self, tenant: str) -> float:
        """Returns how much of the tenant's room is now taken."""
        total, own = self._admitted.total() + 1, self._admitted[tenant] + 1
        taken = min(total, own * len(self._admitted.keys() | {tenant})) / self._room
        # A tenant under its part gets in even when others have filled the room, up to twice that.
        if taken > 1 or total > 2 * self._room:
            raise Unavailable("the server is at capacity; try again shortly", code="overloaded")
        self._admitted[tenant] = own
        return taken

    def is_crowded_by(self, tenant: str) -> bool:
        """Whether the tenant has more requests here than it has turns."""
        return self._admitted[tenant] > self._turns

    def has_uncrowded(self, besides: str) -> bool:
        return any(each != besides and not self.is_crowded_by(each) for each in self._admitted)

    def leave(self, tenant: str) -> None:
        self._admitted -= {tenant: 1}

    async def start(self, tenant: str) -> None:
        """Wait for the tenant's turn, holding no thread."""
        turn = asyncio.get_running_loop().create_future()
        self._queues[tenant].append(turn)
        self._start_next(tenant)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.stop(tenant)
            raise

    def stop(self, tenant: str) -> None:
        self._running -= {tenant: 1}
        self._start_next(tenant)

    @asynccontextmanager
    async def vacated(self, tenant: str, body_bytes: int) -> AsyncIterator[None]:
        """A running request gives up its turn and its place while it waits for something else."""
        weight = max(body_bytes, _LEAST_WEIGHT)
        # Its body stays in memory, so past a limit it keeps its place.
        has_left = self._vacated_bytes[tenant] + weight <= limits.WAITING_BYTES
        if has_left:
            self._vacated_bytes[tenant] += weight
            self.leave(tenant)
        self.stop(tenant)
        try:
            yield
        finally:
            if has_left:
                self._vacated_bytes -= {tenant: weight}
                self._admitted[tenant] += 1
            self._running[tenant] += 1

    def _start_next(self, tenant: str) -> None:
        is_alone = self._activity is not None and self._activity.count() <= 1
        queue, most = self._queues[tenant], self._room if is_alone else self._turns
        while queue and self._running[tenant] < most:
            with suppress(asyncio.InvalidStateError):  # It was cancelled while it waited.
                queue.popleft().set_result(None)
                self._running[tenant] += 1
        if not queue:
            del self._queues[tenant]
