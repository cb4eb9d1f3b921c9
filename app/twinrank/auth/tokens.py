"""Identity from a gateway: OIDC tokens, their claims mapped to a grant by configuration."""

from collections.abc import Mapping
from typing import Any, get_args

import jwt
from pydantic import ValidationError

from twinrank.auth.caller import Caller
from twinrank.auth.signing_keys import SigningKeys
from twinrank.domain.errors import Forbidden, Unauthenticated, describe_faults
from twinrank.domain.keys import Grant, Role
from twinrank.settings import Oidc

# Never HMAC: with it, the issuer's public key would do as the secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
_LEEWAY_SECONDS = 30

SCOPE_CLAIMS = ("scope", "scp")
"""Claims that list their values in one text, with spaces between (RFC 8693, 4.2)."""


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
    if _is_held_elsewhere(claims, name):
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


def _is_held_elsewhere(claims: Mapping[str, Any], name: str) -> bool:
    """OIDC's aggregated and distributed claims (Core, 5.6.2), and Entra's `hasgroups`."""
    if name == "groups" and claims.get("hasgroups") not in (None, False, "false"):
        return True
    elsewhere = claims.get("_claim_names") or {}
    if not isinstance(elsewhere, Mapping):
        raise Forbidden("the token's claim _claim_names is not an object")
    return any(each in elsewhere for each in [name, *_outer_names(name)])
