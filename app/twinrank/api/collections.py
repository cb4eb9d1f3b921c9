"""Routes for collections."""

from fastapi import APIRouter

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.collections import (
    Collection,
    CollectionList,
    CollectionPatch,
    CollectionRequest,
)

router = APIRouter(prefix="/collections", tags=["Collections"])


@router.get("", dependencies=needs(Action.READ))
def list_collections(service: TheService, caller: TheCaller) -> CollectionList:
    """The collections that the key reaches."""
    reached = (record for record in service.collections.records() if caller.reaches(record.name))
    return CollectionList(collections=[service.collections.describe_to(caller, r) for r in reached])


@router.put("/{collection}", dependencies=needs(Action.ADMINISTER))
def create_collection(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    request: CollectionRequest | None = None,
) -> Collection:
    """Repeating it is harmless; contradicting it is a conflict."""
    return service.collections.create(caller, collection, request or CollectionRequest())


@router.get("/{collection}", dependencies=needs(Action.READ))
def get_collection(
    service: TheService, caller: TheCaller, collection: CollectionName
) -> Collection:
    """Its settings and size. The counts include restricted documents."""
    return service.collections.describe_to(caller, service.collections.record(collection))


@router.patch("/{collection}", dependencies=needs(Action.ADMINISTER))
def change_collection(
    service: TheService, caller: TheCaller, collection: CollectionName, patch: CollectionPatch
) -> Collection:
    """A new `default_access` applies to documents created from now on."""
    return service.collections.change(caller.actor, collection, patch)


@router.delete("/{collection}", status_code=204, dependencies=needs(Action.ADMINISTER))
def delete_collection(service: TheService, caller: TheCaller, collection: CollectionName) -> None:
    """Removes it with all its documents. Other keys that name it lose it, or are revoked."""
    service.collections.delete(caller, collection)
