"""Routes for collections, and for reindexing and compacting them."""

from fastapi import APIRouter

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.collections import (
    Collection,
    CollectionList,
    CollectionPatch,
    CollectionRequest,
)
from twinrank.domain.jobs import Job
from twinrank.domain.reindex import ReindexRequest
from twinrank.upkeep.compaction import COMPACTION

router = APIRouter(prefix="/collections", tags=["Collections"])

upkeep_router = APIRouter(
    prefix="/collections/{collection}", tags=["Upkeep"], dependencies=needs(Action.ADMINISTER)
)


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
    """Idempotent. Settings that differ from those of an existing collection are a 409."""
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


@upkeep_router.post("/reindex", status_code=202)
def reindex(
    service: TheService, caller: TheCaller, collection: CollectionName, request: ReindexRequest
) -> Job:
    """Rebuilds with another model, chunking or language. The old index serves meanwhile."""
    return service.reindexer.submit(caller, collection, request)


@upkeep_router.delete("/old-vectors", status_code=204)
def drop_old_vectors(service: TheService, caller: TheCaller, collection: CollectionName) -> None:
    """Frees their space. A rollback is then no longer possible."""
    service.reindexer.drop_old(caller, collection)


@upkeep_router.post("/compactions", status_code=202)
def compact(service: TheService, collection: CollectionName) -> Job:
    """Removes deleted text from the store and the index files. Writes wait; searches go on."""
    return service.jobs.submit(service.collections.record(collection), COMPACTION, {})
