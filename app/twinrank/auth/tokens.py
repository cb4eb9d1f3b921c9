"""Identity from a gateway: OIDC tokens, their claims mapped to a grant by configuration."""

from collections.abc import Mapping
from typing import Any, get_args

import jwt
from pydantic import ValidationError

from twinrank.auth.caller import Caller
from twinrank.domain.errors import Forbidden, Unauthenticated, Unavailable, describe_faults
from twinrank.domain.keys import Grant, Role
from twinrank.settings import Oidc

# Never HMAC: with it, the issuer's public key would do as the secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
_LEEWAY_SECONDS = 30
_FETCH_SECONDS = 5


class Tokens:
    def __init__(self, oidc: Oidc) -> None:
        self._oidc = oidc
        self._signing_keys = jwt.PyJWKClient(
            str(oidc.jwks_url), timeout=_FETCH_SECONDS, cooldown_duration=oidc.refetch_seconds
        )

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
                self._signing_keys.get_signing_key_from_jwt(token),
                algorithms=_ALGORITHMS,
                audience=self._oidc.audience,
                issuer=self._oidc.issuer,
                leeway=_LEEWAY_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWKClientConnectionError as error:
            raise Unavailable(
                "the issuer's keys cannot be fetched", code="issuer_unavailable"
            ) from error
        except (jwt.PyJWTError, ValueError, TypeError) as error:
            raise Unauthenticated(f"the token is refused: {str(error)[:100]}") from None


def _values(claims: Mapping[str, Any], name: str | None) -> list[str]:
    """A claim as a list of text. `a.b` is a claim of that name, else `b` inside `a`."""
    if name is None:
        return []
    if _is_held_elsewhere(claims, name):
        raise Forbidden(
            f"the token says that its claim {name} is held elsewhere, as happens when a user has "
            "too many groups; have the issuer or the gateway put the values in the token",
            code="token_incomplete",
        )
    value: Any = claims
    for part in [name] if name in claims else name.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    if value is None:
        return []
    values = value if isinstance(value, list) else [value]
    if not all(type(each) in (str, int) for each in values):
        # Leaving it out could drop a principal that a `deny` rule names.
        raise Forbidden(f"the token's claim {name} is neither text nor a list of text")
    return list(map(str, values))


def _is_held_elsewhere(claims: Mapping[str, Any], name: str) -> bool:
    """OIDC's aggregated and distributed claims (Core, 5.6.2), and Entra's `hasgroups`."""
    if name == "groups" and claims.get("hasgroups") not in (None, False, "false"):
        return True
    elsewhere = claims.get("_claim_names") or {}
    if not isinstance(elsewhere, Mapping):
        raise Forbidden("the token's claim _claim_names is not an object")
    return name in elsewhere or name.partition(".")[0] in elsewhere
