"""Issues, checks and revokes API keys, and enforces their rate limits."""

import hashlib
import hmac
import math
import secrets
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import limits

from twinrank.auth.caller import Caller
from twinrank.auth.tokens import Tokens
from twinrank.domain.errors import Forbidden, NotFound, TooManyRequests, Unauthenticated
from twinrank.domain.keys import ALL_COLLECTIONS, Grant, Key, KeyRequest, NewKey
from twinrank.settings import Settings
from twinrank.store import keys, trail
from twinrank.store.database import Database

_ADMIN = Caller("admin", Grant(name="admin", role="admin", collections=[ALL_COLLECTIONS]))


def _new_secret() -> str:
    return f"twr_{secrets.token_urlsafe(32)}"


def _hash(secret: str) -> str:
    # Secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def admin_key(settings: Settings) -> str:
    """The configured key, else the one in the data dir, which the first start writes."""
    if settings.admin_key:
        return settings.admin_key.get_secret_value()
    path = settings.admin_key_file
    if not path.exists() or not path.read_text().strip():
        # A temporary file is created with mode 0600.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(_new_secret())
        Path(draft.name).replace(path)
    return path.read_text().strip()


class Keys:
    def __init__(self, database: Database, admin_secret: str, tokens: Tokens | None) -> None:
        self._tokens = tokens
        self._windows = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())
        self._database = database
        self._admin_hash = _hash(admin_secret)

    def authenticate(self, secret: str) -> Caller:
        secret_hash = _hash(secret)
        if hmac.compare_digest(secret_hash, self._admin_hash):
            return _ADMIN
        if self._tokens and secret.count(".") == 2:
            return self._tokens.authenticate(secret)
        with self._database.read() as connection:
            key = keys.find(connection, secret_hash)
        if key is None:
            raise Unauthenticated("the key is unknown or revoked; ask an admin for a new one")
        if key.expires_at and key.expires_at <= datetime.now(UTC):
            raise Unauthenticated(
                "the key has expired; ask an admin for a new one", code="key_expired"
            )
        if key.rate_limit:
            self._check_rate(key.id, key.rate_limit)
        return Caller(key.id, key)

    def create(self, caller: Caller, request: KeyRequest) -> NewKey:
        if isinstance(own := caller.grant, Key):
            # A key's own expiry and rate limit bind the keys that it makes.
            if own.expires_at and not (request.expires_at and request.expires_at <= own.expires_at):
                raise Forbidden("expires_at: a key cannot make one that outlives it")
            if own.rate_limit and request.rate_limit != own.rate_limit:
                raise Forbidden(f"rate_limit: this key's own is {own.rate_limit}; give the same")
        secret = _new_secret()
        with self._database.write() as connection:
            # Read again, since a collection may have been deleted while the request was arriving.
            maker = keys.get(connection, caller.id) if isinstance(own, Key) else own
            if not (maker and _covers(Caller(caller.id, maker), request)):
                raise Forbidden("collections: a key cannot make one that reaches more than it does")
            key = keys.create(connection, request, _hash(secret), caller.id)
            grant = request.model_dump(mode="json", exclude_none=True)
            trail.record(connection, caller.actor, "key", "created", key.id, grant)
        return NewKey(**dict(key), key=secret)

    def visible_to(self, caller: Caller) -> list[Key]:
        with self._database.read() as connection:
            return [key for key in keys.every(connection) if _covers(caller, key)]

    def revoke(self, caller: Caller, key_id: str) -> None:
        if key_id not in {key.id for key in self.visible_to(caller)}:
            raise NotFound(
                f"there is no key {key_id!r}; GET /v1/keys lists them", code="key_not_found"
            )
        with self._database.write() as connection:
            keys.delete(connection, key_id)
            trail.record(connection, caller.actor, "key", "revoked", key_id, {})

    def _check_rate(self, key_id: str, rate_limit: str) -> None:
        """Each server process counts separately."""
        rate = limits.parse(rate_limit)
        if not self._windows.hit(rate, key_id):
            wait = self._windows.get_window_stats(rate, key_id).reset_time - time.time()
            raise TooManyRequests(
                f"this key is limited to {rate_limit}; wait and try again",
                retry_after=max(1, math.ceil(wait)),
            )


def _covers(caller: Caller, grant: Grant) -> bool:
    return all(map(caller.reaches, grant.collections))
