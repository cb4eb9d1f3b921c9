"""Authenticates a request before its body is read, and limits the body's size."""

import anyio.to_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinrank.api import console
from twinrank.api.problems import problem_response, route_of
from twinrank.auth.keys import Keys
from twinrank.domain import limits
from twinrank.domain.errors import TwinrankError, Unauthenticated

DOCS_ASSETS = "/docs/assets"

_THREADS = 8
_UPLOAD_BYTES = limits.UPLOAD_BYTES + limits.MIB  # with room for the other fields
_BODY_BYTES = {
    "/search": limits.SEARCH_BODY_BYTES,
    "/feedback": 64 * limits.KIB,
    "/files": _UPLOAD_BYTES,
    "/v1/languages": _UPLOAD_BYTES,
}
_PUBLIC_FOLDERS = (f"{DOCS_ASSETS}/", f"{console.ASSETS}/")
_PUBLIC = ("", "/", "/healthz", "/readyz", "/docs", "/openapi.json")


class Gate:
    """Closed by default: a route is public only by being named here."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys
        self._threads = anyio.CapacityLimiter(_THREADS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] == "lifespan" or path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS):
            return await self._app(scope, receive, send)
        try:
            scope["user"] = await anyio.to_thread.run_sync(
                self._keys.authenticate, _bearer(scope), limiter=self._threads
            )
        except TwinrankError as error:
            return await problem_response(scope, error)(scope, receive, send)
        most_bytes = _BODY_BYTES.get(route_of(scope)[1], limits.BODY_BYTES)
        return await self._app(scope, _limited(receive, most_bytes), send)


def _limited(receive: Receive, most_bytes: int) -> Receive:
    # FastAPI's own limit answers in plain text, and errors here are problem details.
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise HTTPException(413, f"the body is over {most_bytes:,} bytes; send less at once")
        return message

    return counted


def _bearer(scope: Scope) -> str:
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated(
            "send a key, as the header Authorization: Bearer <key>", code="no_key"
        )
    return secret.strip()
