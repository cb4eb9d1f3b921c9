"""The outermost layer: the gateway's path prefix, request ids, the access log and metrics."""

import logging
import re
import time
import uuid
from ipaddress import ip_address
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from twinrank.metrics import Metrics
from twinrank.settings import PREFIX_PATTERN, Settings

_REQUEST_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)

log = logging.getLogger("twinrank.access")


class Edge:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._app: Any = ProxyHeadersMiddleware(app, list(map(str, settings.trusted_proxies)))  # type: ignore[arg-type]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, start, status = Headers(scope=scope), time.perf_counter(), 500
        offered = headers.get("x-request-id", "")
        request_id = offered if _REQUEST_ID.fullmatch(offered) else uuid.uuid4().hex
        if prefix := self._prefix(scope, headers):
            scope["root_path"] = prefix
            # The gateway may or may not have stripped the prefix from the path.
            if not f"{scope['path']}/".startswith(f"{prefix}/"):
                scope["path"] = prefix + scope["path"]
            elif scope["path"] == prefix:
                scope["path"] += "/"

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(
                    {"X-Request-ID": request_id, "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        finally:
            # The route's name and not the path, which may hold a document's id.
            route = getattr(scope.get("route"), "name", "none")
            seconds = time.perf_counter() - start
            self._metrics.count_request(route, status, seconds)
            if log.isEnabledFor(logging.INFO):
                fields = {
                    "request_id": request_id,
                    "route": route,
                    "collection": scope.get("path_params", {}).get("collection"),
                    "status": status,
                    "ms": round(seconds * 1000, 1),
                    "client": (scope.get("client") or [None])[0],
                    "caller": getattr(scope.get("user"), "id", None),
                }
                log.info("request", extra={"fields": fields})

    def _prefix(self, scope: Scope, headers: Headers) -> str:
        forwarded = headers.get("x-forwarded-prefix", "").rstrip("/")
        if forwarded and re.fullmatch(PREFIX_PATTERN, forwarded) and scope.get("client"):
            peer = ip_address(scope["client"][0])
            if any(peer in network for network in self._settings.trusted_proxies):
                return forwarded
        return self._settings.root_path
