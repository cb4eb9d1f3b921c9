"""The issuer's public keys, fetched in the background so that an outage does not reach requests."""

import logging
import math
import threading
import time
from typing import Any

import httpx2
import jwt

from twinrank import outbound
from twinrank.domain.errors import Unauthenticated, Unavailable
from twinrank.settings import Oidc

_FETCH_SECONDS = 5
_RETRY_SECONDS = 3
# A request holds one of few threads. The one that asks for a fetch waits the longer time for it,
# and any other only until the fetch is as old as the shorter.
_ASKER_SECONDS = 1.5
_OTHERS_SECONDS = 0.25

log = logging.getLogger(__name__)


class _KeySet(jwt.PyJWKClient):
    """PyJWT's choice of usable keys, over a fetch that has a limit on its whole time."""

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
            seconds = self._fetching_since + _OTHERS_SECONDS - now
        elif now - self._asked_at >= self._oidc.refetch_seconds:
            self._fetching_since = self._asked_at = now
            self._changed.notify_all()
            seconds = _ASKER_SECONDS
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
