"""Bounds the requests in flight, shares them among tenants, and gives each its allowance."""

import asyncio
import math
import re
import time

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinrank.api.lanes import Activity, Lane
from twinrank.api.problems import problem_response
from twinrank.auth.caller import Caller
from twinrank.domain.errors import Unavailable
from twinrank.domain.keys import ALL_COLLECTIONS
from twinrank.load import Allowance, Work

_OTHER_REQUESTS = 24
_REVOCATIONS = 1000
_SEARCHES_A_TURN = 16
_BODY_PAUSE_SECONDS = 30
_YIELDS, _YIELD_SECONDS = 10, 0.01
_SEARCHES = ("/search", "/passages/read", "/why", "/rerank", "/dify/retrieval", "/mcp")
_COLLECTION = re.compile(r"/v1/collections/([^/]+)")


class Admission:
    """It runs on the event loop, so neither a refusal nor a wait costs a thread."""

    def __init__(
        self, app: ASGIApp, work: Work, searches: int, seconds: float, *, is_cpu_bound: bool
    ) -> None:
        self._app, self._work, self._seconds = app, work, seconds
        self._activity = activity = Activity()
        # Searches that mostly wait for another server gain nothing from taking turns.
        turns = math.ceil(searches / _SEARCHES_A_TURN) if is_cpu_bound else searches
        self._searches = Lane(searches, turns, activity)
        self._reads = Lane(_OTHER_REQUESTS, 2, activity)
        self._writes = Lane(_OTHER_REQUESTS, 2, activity)
        self._revocations = Lane(_REVOCATIONS, 1, None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller: Caller | None = scope.get("user")
        if caller is None or (scope["method"], _path(scope)) == ("GET", "/metrics"):
            return await self._app(scope, receive, send)
        tenant, lane = _tenant(caller, scope), self._lane(scope)
        self._activity.note(tenant)
        # Each key has a queue of its own for revocations, so no key can hold up another's.
        holder = f"{tenant} {caller.id}" if lane is self._revocations else tenant
        try:
            pressure = lane.admit(holder)
        except Unavailable as busy:
            return await problem_response(scope["path"], busy)(scope, receive, send)
        deadline = time.monotonic() + self._seconds if lane is self._searches else math.inf
        allowance = Allowance(deadline, pressure, tenant, is_bulk=lane is self._writes)
        # A revocation takes effect even if its caller does not wait to hear of it.
        body = _Body(receive, allowance, may_abandon=lane is not self._revocations)
        scope.setdefault("state", {})["vacated"] = lambda: lane.vacated(holder, body.size)
        try:
            await lane.start(holder)
            try:
                if lane is not self._revocations and lane.is_crowded_by(tenant):
                    allowance.is_surplus = self._activity.count() > 1
                    await self._let_others_search(tenant)
                with self._work.doing(allowance):
                    await self._app(scope, body.receive, send)
            finally:
                lane.stop(holder)
        finally:
            lane.leave(holder)
            body.close()

    async def _let_others_search(self, tenant: str) -> None:
        """Reading a request cannot pause once it has begun, so a busy tenant's begins late."""
        for _ in range(_YIELDS):
            if not self._searches.has_uncrowded(besides=tenant):
                return
            await asyncio.sleep(_YIELD_SECONDS)

    def _lane(self, scope: Scope) -> Lane:
        if scope["method"] in ("PATCH", "DELETE"):
            return self._revocations
        if scope["method"] == "POST" and scope["path"].endswith(_SEARCHES):
            return self._searches
        return self._reads if scope["method"] == "GET" else self._writes


def _path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))


def _tenant(caller: Caller, scope: Scope) -> str:
    """The collection that the request is for. Where the path does not tell, the key may."""
    named = _COLLECTION.match(_path(scope))
    if named and caller.reaches(named[1]):
        return named[1]
    first = caller.grant.collections[0]
    return f"key {caller.id}" if first == ALL_COLLECTIONS else first


class _Body:
    """Reads a request's body within its time, and then watches for the caller to leave."""

    def __init__(self, receive: Receive, allowance: Allowance, *, may_abandon: bool) -> None:
        self._receive, self._allowance, self._may_abandon = receive, allowance, may_abandon
        self._departure: asyncio.Future[Message] | None = None
        self.size = 0

    async def receive(self) -> Message:
        if self._departure:
            return await asyncio.shield(self._departure)
        try:
            # A search that has waited out its deadline is refused for that, not for its body.
            async with asyncio.timeout(
                min(max(self._allowance.remaining(), 1), _BODY_PAUSE_SECONDS)
            ):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, "the body came too slowly") from None
        self.size += len(message.get("body", b""))
        # Once the body is in, the only message left is that the caller has gone.
        if self._may_abandon and not message.get("more_body"):
            self._departure = asyncio.ensure_future(self._receive())
            self._departure.add_done_callback(lambda _: self._allowance.abandon())
        return message

    def close(self) -> None:
        if self._departure:
            self._departure.cancel()
