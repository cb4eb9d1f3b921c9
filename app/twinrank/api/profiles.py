"""Routes for profiles. They are changed in files, not here."""

import socket
from typing import Annotated

from fastapi import APIRouter, Path

from twinrank.api.guards import TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.profiles import Profile, ProfileList

router = APIRouter(prefix="/profiles", tags=["Profiles"], dependencies=needs(Action.READ))


@router.get("")
def list_profiles(service: TheService) -> ProfileList:
    """The profiles in force on this server."""
    return ProfileList(
        profiles=service.profiles.every(),
        server=socket.gethostname(),
        reload_error=service.profiles.reload_error,
    )


@router.get("/{name}")
def get_profile(
    service: TheService,
    name: Annotated[str, Path(openapi_examples={"default": {"value": "default"}})],
) -> Profile:
    """Its owner, settings and change log."""
    return service.profiles.get(name)
