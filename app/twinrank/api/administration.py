"""Routes for what spans collections: API keys, profiles and the audit trail.

Profiles are changed in files, and the trail is never changed, so both are read-only here.
"""

import socket
from typing import Annotated

from fastapi import APIRouter, Path, Query

from twinrank.api.guards import TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.keys import KeyList, KeyRequest, NewKey
from twinrank.domain.profiles import Profile, ProfileList
from twinrank.domain.trail import TrailPage, TrailQuery

keys_router = APIRouter(prefix="/keys", tags=["Keys"], dependencies=needs(Action.ADMINISTER))

profiles_router = APIRouter(prefix="/profiles", tags=["Profiles"], dependencies=needs(Action.READ))

trail_router = APIRouter(prefix="/trail", tags=["Audit trail"], dependencies=needs(Action.REVIEW))


@keys_router.post("", status_code=201)
def create_key(service: TheService, caller: TheCaller, request: KeyRequest) -> NewKey:
    """The secret is in this reply only."""
    return service.keys.create(caller, request)


@keys_router.get("")
def list_keys(service: TheService, caller: TheCaller) -> KeyList:
    """The keys that reach no further than the caller's own."""
    return KeyList(keys=service.keys.visible_to(caller))


@keys_router.delete("/{id}", status_code=204)
def revoke_key(service: TheService, caller: TheCaller, id: str) -> None:
    """It is refused from the next request on."""
    service.keys.revoke(caller, id)


@profiles_router.get("")
def list_profiles(service: TheService) -> ProfileList:
    """The profiles in force on this server."""
    return ProfileList(
        profiles=service.profiles.every(),
        server=socket.gethostname(),
        reload_error=service.profiles.reload_error,
    )


@profiles_router.get("/{name}")
def get_profile(
    service: TheService,
    name: Annotated[str, Path(openapi_examples={"default": {"value": "default"}})],
) -> Profile:
    """Its owner, settings and change log."""
    return service.profiles.get(name)


@trail_router.get("")
def read_trail(
    service: TheService, caller: TheCaller, query: Annotated[TrailQuery, Query()]
) -> TrailPage:
    """Entries about the key's collections. Keys and profiles show to one that reaches all."""
    return service.trail.page(caller, query)
