"""Routes for API keys."""

from fastapi import APIRouter

from twinrank.api.guards import TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.keys import KeyList, KeyRequest, NewKey

router = APIRouter(prefix="/keys", tags=["Keys"], dependencies=needs(Action.ADMINISTER))


@router.post("", status_code=201)
def create_key(service: TheService, caller: TheCaller, request: KeyRequest) -> NewKey:
    """The secret is in this reply only."""
    return service.keys.create(caller, request)


@router.get("")
def list_keys(service: TheService, caller: TheCaller) -> KeyList:
    """The keys that reach no further than the caller's own."""
    return KeyList(keys=service.keys.visible_to(caller))


@router.delete("/{id}", status_code=204)
def revoke_key(service: TheService, caller: TheCaller, id: str) -> None:
    """It is refused from the next request on."""
    service.keys.revoke(caller, id)
