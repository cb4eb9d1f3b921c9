"""What MCP's specification asks before a key is read: an Origin check, and OAuth discovery."""

from ipaddress import ip_address
from typing import Any, get_args
from urllib.parse import urlsplit

from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinrank.api.problems import problem_response
from twinrank.auth.tokens import SCOPE_CLAIMS
from twinrank.domain.errors import Forbidden, NotFound
from twinrank.domain.keys import Role
from twinrank.settings import Oidc, Settings

_MCP = "/mcp"
_METADATA = "/.well-known/oauth-protected-resource"


class McpGate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._oidc = settings.oidc
        self._public_url = str(settings.public_url or "").rstrip("/")
        named = [*settings.mcp_origins, *filter(None, [self._public_url])]
        self._origins = {_origin(url) for url in named} - {None}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = scope.get("root_path", "")
        path = scope.get("path", "").removeprefix(prefix).rstrip("/")
        app = self._app
        if path != _MCP and not path.startswith(_METADATA):
            return await app(scope, receive, send)
        # RFC 9728 puts the prefix after the well-known part, where a gateway may not route it.
        if path in (_METADATA, _METADATA + _MCP, _METADATA + prefix + _MCP):
            app = self._metadata(scope)
        elif path == _MCP and not self._is_origin_allowed(scope):
            detail = "this Origin may not call MCP; add it to TWINRANK_MCP_ORIGINS"
            app = problem_response(scope, Forbidden(detail, code="origin_not_allowed"))
        elif path == _MCP and self._oidc:
            send = self._with_challenge(scope, send)
        origin = Headers(scope=scope).get("origin", "")
        if scope["type"] == "http" and _origin(origin) in self._origins:
            app = CORSMiddleware(
                app, [origin], ["*"], ["*"], expose_headers=["WWW-Authenticate", "Retry-After"]
            )
        return await app(scope, receive, send)

    def _is_origin_allowed(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        if "origin" not in headers:
            return True
        origin = _origin(headers["origin"])
        if origin is None or origin in self._origins:
            return origin is not None
        scheme, host, _ = origin
        if origin != _origin(f"{scheme}://{headers.get('host', '')}"):
            return False
        # In a DNS rebinding attack the Host matches the Origin, but the attacker has no certificate
        # for this server. So plain HTTP is accepted only on loopback, or if our name is unknown.
        is_name_known = self._public_url or _is_loopback((scope.get("server") or [""])[0])
        return scheme == "https" or _is_loopback(host) or not is_name_known

    def _metadata(self, scope: Scope) -> ASGIApp:
        if not self._oidc:
            detail = "OAuth is not set up here; send a key, or set TWINRANK_OIDC"
            return problem_response(scope, NotFound(detail, code="route_not_found"))
        metadata: dict[str, Any] = {
            "resource": self._base_url(scope) + _MCP,
            "resource_name": "twinrank",
            "authorization_servers": [self._oidc.issuer],
            "bearer_methods_supported": ["header"],
        }
        if scopes := _scopes(self._oidc):
            metadata["scopes_supported"] = scopes
        return JSONResponse(metadata)

    def _with_challenge(self, scope: Scope, send: Send) -> Send:
        async def send_with_challenge(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 401:
                challenge = f'Bearer resource_metadata="{self._base_url(scope)}{_METADATA}{_MCP}"'
                if "authorization" in Headers(scope=scope):
                    challenge += ', error="invalid_token"'
                MutableHeaders(scope=message)["WWW-Authenticate"] = challenge
            await send(message)

        return send_with_challenge

    def _base_url(self, scope: Scope) -> str:
        reached = scope | {"path": scope.get("root_path", ""), "query_string": b""}  # type: ignore[operator]
        return self._public_url or str(URL(scope=reached))


def _scopes(oidc: Oidc) -> list[str]:
    """Clients request every listed scope, so only those of the narrowest role are listed."""
    if oidc.scopes or oidc.role_claim not in SCOPE_CLAIMS:
        return oidc.scopes
    narrowest = min(oidc.roles.values(), key=get_args(Role).index, default=None)
    if oidc.default_role and narrowest != "search":
        return []
    return [scope for scope, role in oidc.roles.items() if role == narrowest]


def _origin(url: str) -> tuple[str, str, int | None] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname else None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
