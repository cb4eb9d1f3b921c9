"""Limits the requests in flight, shares the capacity among tenants, and sets each deadline.

Searches, reads, writes and revocations each have a *lane*: a limit on the requests admitted, and a
queue for each tenant. All of it runs on the event loop, so a waiting request costs no thread.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinrank.api.problems import problem_response, route_of
from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.errors import Unavailable
from twinrank.domain.keys import ALL_COLLECTIONS
from twinrank.load import Allowance, Work

_OTHER_REQUESTS = 24
_REVOCATIONS = 1000
_QUEUED_PER_RUNNING_SEARCH = 16
_BODY_PAUSE_SECONDS = 30
_YIELDS, _YIELD_SECONDS = 10, 0.01
_SEARCH_ROUTES = "/search /passages/read /why /v1/rerank /v2/rerank /v1/dify/retrieval /mcp".split()

_ACTIVE_SECONDS = 10
_MIN_SUSPENDED_BYTES = 256 * limits.KIB


class Admission:
    """Middleware that admits a request to its lane, or refuses it with a 503."""

    def __init__(
        self, app: ASGIApp, work: Work, searches: int, seconds: float, *, is_cpu_bound: bool
    ) -> None:
        self._app, self._work, self._seconds = app, work, seconds
        self._activity = activity = Activity()
        # Searches that mostly wait for a remote model need no limit for each tenant.
        concurrency = math.ceil(searches / _QUEUED_PER_RUNNING_SEARCH) if is_cpu_bound else searches
        self._searches = Lane(searches, concurrency, activity)
        self._reads = Lane(_OTHER_REQUESTS, 2, activity)
        self._writes = Lane(_OTHER_REQUESTS, 2, activity)
        self._revocations = Lane(_REVOCATIONS, 1, None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller: Caller | None = scope.get("user")
        if caller is None or (scope["method"], *route_of(scope)) == ("GET", None, "/metrics"):
            return await self._app(scope, receive, send)
        tenant, lane = _tenant(caller, scope), self._lane(scope)
        self._activity.note(tenant)
        # Each key has a queue of its own for revocations, so no key can hold up another's.
        queue_name = f"{tenant} {caller.id}" if lane is self._revocations else tenant
        try:
            pressure = lane.admit(queue_name)
        except Unavailable as busy:
            return await problem_response(scope, busy)(scope, receive, send)
        deadline = time.monotonic() + self._seconds if lane is self._searches else math.inf
        allowance = Allowance(deadline, pressure, tenant, is_bulk=lane is self._writes)
        # A revocation takes effect even if its caller does not wait to hear of it.
        body = _Body(receive, allowance, may_abandon=lane is not self._revocations)
        scope.setdefault("state", {})["suspended"] = lambda: lane.suspended(queue_name, body.size)
        allowance.suspended = suspension = _Suspension(scope["state"]["suspended"])
        try:
            await lane.start(queue_name)
            try:
                if lane is not self._revocations and lane.has_backlog(tenant):
                    allowance.is_surplus = self._activity.count() > 1
                    await self._let_others_search(tenant)
                with self._work.doing(allowance):
                    await self._app(scope, body.receive, send)
            finally:
                await suspension.close()
                lane.stop(queue_name)
        finally:
            lane.leave(queue_name)
            body.close()

    async def _let_others_search(self, tenant: str) -> None:
        """Delay a busy tenant's request at its start, because parsing it cannot be paused."""
        for _ in range(_YIELDS):
            if not self._searches.has_tenant_without_backlog(besides=tenant):
                return
            await asyncio.sleep(_YIELD_SECONDS)

    def _lane(self, scope: Scope) -> "Lane":
        if scope["method"] in ("PATCH", "DELETE"):
            return self._revocations
        if scope["method"] == "POST" and route_of(scope)[1] in _SEARCH_ROUTES:
            return self._searches
        return self._reads if scope["method"] == "GET" else self._writes


def _tenant(caller: Caller, scope: Scope) -> str:
    """The collection in the path if the key reaches it, else the key's first collection."""
    named, _ = route_of(scope)
    if named and caller.reaches(named):
        return named
    first = caller.grant.collections[0]
    return f"key {caller.id}" if first == ALL_COLLECTIONS else first


class _Body:
    """Reads a request's body within its time, and then watches for the caller to leave."""

    def __init__(self, receive: Receive, allowance: Allowance, *, may_abandon: bool) -> None:
        self._receive, self._allowance, self._may_abandon = receive, allowance, may_abandon
        self._disconnect: asyncio.Future[Message] | None = None
        self.size = 0

    async def receive(self) -> Message:
        if self._disconnect:
            return await asyncio.shield(self._disconnect)
        try:
            # Allow at least a second, so that a late search fails on its deadline and not here.
            async with asyncio.timeout(
                min(max(self._allowance.remaining(), 1), _BODY_PAUSE_SECONDS)
            ):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, "the body came too slowly") from None
        self.size += len(message.get("body", b""))
        # After the body, the only message left is the client's disconnect.
        if self._may_abandon and not message.get("more_body"):
            self._disconnect = asyncio.ensure_future(self._receive())
            self._disconnect.add_done_callback(lambda _: self._allowance.abandon())
        return message

    def close(self) -> None:
        if self._disconnect:
            self._disconnect.cancel()


class _Suspension:
    """Lets a request's thread suspend it. The thread may outlive the request."""

    def __init__(self, suspended: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        self._suspended, self._loop = suspended, asyncio.get_running_loop()
        self._entered, self._is_closed = AsyncExitStack(), False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        # The loop runs these in order, so the thread need not wait for them.
        asyncio.run_coroutine_threadsafe(self._enter(), self._loop)
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(self._entered.aclose(), self._loop)

    async def close(self) -> None:
        self._is_closed = True
        await self._entered.aclose()

    async def _enter(self) -> None:
        if not self._is_closed:
            await self._entered.enter_async_context(self._suspended())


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
    """A lone tenant may use the whole capacity. Several tenants get equal shares of it."""

    def __init__(self, capacity: int, concurrency: int, activity: Activity | None) -> None:
        """`concurrency` limits a tenant's running requests while other tenants are active."""
        self._capacity, self._concurrency, self._activity = capacity, concurrency, activity
        self._admitted: Counter[str] = Counter()
        self._running: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = defaultdict(deque)
        self._suspended_bytes: Counter[str] = Counter()

    def admit(self, tenant: str) -> float:
        """Returns the used fraction of the tenant's share, or raises if the share is full."""
        total, own = self._admitted.total() + 1, self._admitted[tenant] + 1
        taken = min(total, own * len(self._admitted.keys() | {tenant})) / self._capacity
        # A tenant below its share is admitted even to a full lane, up to twice the capacity.
        if taken > 1 or total > 2 * self._capacity:
            raise Unavailable("the server is at capacity; try again shortly", code="overloaded")
        self._admitted[tenant] = own
        return taken

    def has_backlog(self, tenant: str) -> bool:
        return self._admitted[tenant] > self._concurrency

    def has_tenant_without_backlog(self, besides: str) -> bool:
        return any(each != besides and not self.has_backlog(each) for each in self._admitted)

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
    async def suspended(self, tenant: str, body_bytes: int) -> AsyncIterator[None]:
        """Free a running request's slot while it waits for something else."""
        weight = max(body_bytes, _MIN_SUSPENDED_BYTES)
        # Its body stays in memory, so past a limit it still counts as admitted.
        has_left = self._suspended_bytes[tenant] + weight <= limits.WAITING_BYTES
        if has_left:
            self._suspended_bytes[tenant] += weight
            self.leave(tenant)
        self.stop(tenant)
        try:
            yield
        finally:
            if has_left:
                self._suspended_bytes -= {tenant: weight}
                self._admitted[tenant] += 1
            self._running[tenant] += 1

    def _start_next(self, tenant: str) -> None:
        is_alone = self._activity is not None and self._activity.count() <= 1
        queue, most = self._queues[tenant], self._capacity if is_alone else self._concurrency
        while queue and self._running[tenant] < most:
            with suppress(asyncio.InvalidStateError):  # It was cancelled while it waited.
                queue.popleft().set_result(None)
                self._running[tenant] += 1
        if not queue:
            del self._queues[tenant]
