"""Verifies OIDC tokens against the issuer's keys, and maps their claims to a grant."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from typing import Any, get_args

import httpx2
import jwt
from pydantic import ValidationError

from twinrank import outbound
from twinrank.auth.caller import Caller
from twinrank.domain.errors import Forbidden, Unauthenticated, Unavailable, describe_faults
from twinrank.domain.keys import Grant, Role
from twinrank.settings import Oidc

# Never HMAC: with it, the issuer's public key would do as the secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
_LEEWAY_SECONDS = 30

SCOPE_CLAIMS = ("scope", "scp")
"""Claims that list their values in one text, with spaces between (RFC 8693, 4.2)."""

_FETCH_SECONDS = 5
_RETRY_SECONDS = 3
# Authentication has few threads, so waits are short. The request that triggers a fetch waits for
# the longer time. Others wait only until the fetch has run for the shorter time.
_LONG_WAIT_SECONDS = 1.5
_SHORT_WAIT_SECONDS = 0.25

log = logging.getLogger(__name__)


class Tokens:
    def __init__(self, oidc: Oidc) -> None:
        self._oidc = oidc
        self._signing_keys = SigningKeys(oidc)

    def close(self) -> None:
        self._signing_keys.close()

    def authenticate(self, token: str) -> Caller:
        claims = self._verified(token)
        oidc = self._oidc
        granted = {oidc.roles.get(value) for value in _values(claims, oidc.role_claim)}
        role = next(
            (role for role in reversed(get_args(Role)) if role in granted), oidc.default_role
        )
        collections = [*oidc.collections, *_values(claims, oidc.collections_claim)]
        if role is None or not collections:
            raise Forbidden("the token's claims give it no role or no collection")
        principals = None
        if role in ("search", "write"):
            principals = [
                prefix + value
                for claim, prefix in oidc.principals.items()
                for value in _values(claims, claim)
            ]
        try:
            grant = Grant(
                name=claims["sub"],
                role=role,
                collections=collections,
                principals=principals,
            )
        except ValidationError as error:
            raise Forbidden(
                f"the token's claims do not fit: {describe_faults(error.errors())}"
            ) from None
        return Caller("token", grant)

    def _verified(self, token: str) -> dict[str, Any]:
        try:
            return jwt.decode(
                token,
                self._signing_keys.get(jwt.get_unverified_header(token).get("kid")),
                algorithms=_ALGORITHMS,
                audience=self._oidc.audience,
                issuer=self._oidc.issuer,
                leeway=_LEEWAY_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except (jwt.PyJWTError, ValueError, TypeError) as error:
            raise Unauthenticated(f"the token is refused: {str(error)[:100]}") from None


def _values(claims: Mapping[str, Any], name: str | None) -> list[str]:
    """A claim as a list of text."""
    if name is None:
        return []
    if _is_distributed(claims, name):
        raise Forbidden(
            f"the token says that its claim {name} is held elsewhere, as happens when a user has "
            "too many groups; have the issuer or the gateway put the values in the token",
            code="token_incomplete",
        )
    value = _claim(claims, name)
    if value is None:
        return []
    if isinstance(value, str) and name.rpartition(".")[2] in SCOPE_CLAIMS:
        return value.split()
    values = value if isinstance(value, list) else [value]
    if not all(type(each) in (str, int) for each in values):
        # Leaving it out could drop a principal that a `deny` rule names.
        raise Forbidden(f"the token's claim {name} is neither text nor a list of text")
    return list(map(str, values))


def _claim(claims: object, name: str) -> object:
    """`a.b` is a claim of that name, else `b` inside `a`. Either part may have dots of its own."""
    if not isinstance(claims, Mapping):
        return None
    if name in claims:
        return claims[name]
    inner = (_claim(claims.get(outer), name[len(outer) + 1 :]) for outer in _outer_names(name))
    return next((value for value in inner if value is not None), None)


def _outer_names(name: str) -> list[str]:
    return [name[:end] for end, character in enumerate(name) if character == "."]


def _is_distributed(claims: Mapping[str, Any], name: str) -> bool:
    """OIDC's aggregated and distributed claims (Core, 5.6.2), and Entra's `hasgroups`."""
    if name == "groups" and claims.get("hasgroups") not in (None, False, "false"):
        return True
    elsewhere = claims.get("_claim_names") or {}
    if not isinstance(elsewhere, Mapping):
        raise Forbidden("the token's claim _claim_names is not an object")
    return any(each in elsewhere for each in [name, *_outer_names(name)])


class _KeySet(jwt.PyJWKClient):
    """PyJWT's JWKS client, with a time limit on the whole fetch."""

    def __init__(self, url: str) -> None:
        super().__init__(url, cache_jwk_set=False)
        self._http = httpx2.AsyncClient(timeout=None)

    def fetch_data(self) -> Any:
        request = self._http.build_request("GET", self.uri)
        outcome = outbound.send(self._http, request, _FETCH_SECONDS)
        if isinstance(outcome, httpx2.Response) and outcome.is_success:
            return outcome.json()
        raise jwt.PyJWKClientConnectionError(outbound.describe(outcome))


class SigningKeys:
    """The issuer's public keys, fetched in the background so that requests survive an outage."""

    def __init__(self, oidc: Oidc) -> None:
        self._oidc = oidc
        self._source = _KeySet(str(oidc.jwks_url))
        self._changed = threading.Condition()
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched_at = self._asked_at = -math.inf
        self._fetching_since: float | None = time.monotonic()
        self._fault: str | None = None
        self._closed = False
        threading.Thread(target=self._keep_fresh, name="signing-keys", daemon=True).start()

    def get(self, key_id: str | None) -> jwt.PyJWK:
        with self._changed:
            if key := self._usable(key_id):
                return key
            self._await_fetch()
            if key := self._usable(key_id):
                return key
            # The token may be good, with a key that could not be fetched.
            if self._fault or self._fetching_since is not None:
                raise Unavailable(
                    f"the issuer's keys cannot be fetched: it {self._fault or 'is slow to answer'}",
                    code="issuer_unavailable",
                    retry_after=_RETRY_SECONDS,
                )
        raise Unauthenticated("the token is refused: its issuer lists no signing key of that id")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _usable(self, key_id: str | None) -> jwt.PyJWK | None:
        is_stale = time.monotonic() - self._fetched_at > self._oidc.outage_seconds
        return None if self._fault and is_stale else self._keys.get(key_id)

    def _await_fetch(self) -> None:
        now = time.monotonic()
        if self._fetching_since is not None:
            seconds = self._fetching_since + _SHORT_WAIT_SECONDS - now
        elif now - self._asked_at >= self._oidc.refetch_seconds:
            self._fetching_since = self._asked_at = now
            self._changed.notify_all()
            seconds = _LONG_WAIT_SECONDS
        else:
            return
        awaited = self._fetching_since
        self._changed.wait_for(lambda: self._fetching_since != awaited, seconds)

    def _keep_fresh(self) -> None:
        while not self._closed:
            keys, fault = self._fetch()
            if fault and fault != self._fault:
                log.warning("The issuer's keys cannot be fetched: it %s.", fault)
            with self._changed:
                if not fault:
                    self._keys, self._fetched_at = keys, time.monotonic()
                self._fault, self._fetching_since = fault, None
                self._changed.notify_all()
                self._changed.wait_for(
                    lambda: self._closed or self._fetching_since is not None,
                    min(self._oidc.refresh_seconds, _RETRY_SECONDS if fault else math.inf),
                )
                self._fetching_since = self._fetching_since or time.monotonic()

    def _fetch(self) -> tuple[dict[str | None, jwt.PyJWK], str | None]:
        try:
            return {key.key_id: key for key in reversed(self._source.get_signing_keys())}, None
        except jwt.PyJWKClientConnectionError as error:
            return {}, str(error)
        except Exception:
            return {}, "did not answer with a set of signing keys"
