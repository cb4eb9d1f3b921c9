"""Bounds the requests in flight, and gives each search its allowance."""

import asyncio
import time
from collections import Counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinrank import load
from twinrank.api.problems import problem_response
from twinrank.domain.errors import Unavailable

OTHER_REQUESTS = 24

_SEARCHES = ("/search", "/passages/read", "/why", "/rerank", "/dify/retrieval", "/mcp")
_PROBES = ("/healthz", "/readyz", "/metrics")


class Admission:
    """It runs on the event loop, so a refusal costs no thread and no trip to the store."""

    def __init__(self, app: ASGIApp, searches: int, seconds: float) -> None:
        self._app = app
        self._seconds = seconds
        self._room = {"search": searches, "write": OTHER_REQUESTS, "read": OTHER_REQUESTS}
        self._in_flight: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].endswith(_PROBES):
            return await self._app(scope, receive, send)
        # Writes have room of their own, so a flood of searches cannot keep a revocation out.
        kind = "read" if scope["method"] == "GET" else "write"
        if scope["method"] == "POST" and scope["path"].endswith(_SEARCHES):
            kind = "search"
        if self._in_flight[kind] >= self._room[kind]:
            busy = Unavailable("the server is at capacity; try again shortly", code="overloaded")
            return await problem_response(scope["path"], busy)(scope, receive, send)
        self._in_flight[kind] += 1
        try:
            if kind == "search":
                return await self._search(scope, receive, send)
            return await self._app(scope, receive, send)
        finally:
            self._in_flight[kind] -= 1

    async def _search(self, scope: Scope, receive: Receive, send: Send) -> None:
        pressure = self._in_flight["search"] / self._room["search"]
        allowance = load.Allowance(time.monotonic() + self._seconds, pressure)
        load.grant(allowance)
        departure: asyncio.Future[Message] | None = None

        async def watching() -> Message:
            """Once the body is in, the only message left is that the caller has gone."""
            nonlocal departure
            if departure:
                return await asyncio.shield(departure)
            try:
                async with asyncio.timeout(allowance.deadline - time.monotonic()):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the body came too slowly") from None
            if not message.get("more_body"):
                departure = asyncio.ensure_future(receive())
                departure.add_done_callback(lambda _: allowance.abandon())
            return message

        try:
            await self._app(scope, watching, send)
        finally:
            if departure:
                departure.cancel()
