"""Routes that work on a whole collection."""

from fastapi import APIRouter

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.jobs import Job
from twinrank.domain.reindex import ReindexRequest
from twinrank.upkeep.compaction import COMPACTION

router = APIRouter(
    prefix="/collections/{collection}", tags=["Upkeep"], dependencies=needs(Action.ADMINISTER)
)


@router.post("/reindex", status_code=202)
def reindex(
    service: TheService, caller: TheCaller, collection: CollectionName, request: ReindexRequest
) -> Job:
    """Builds for another model, chunking or language while the old serves, then switches."""
    return service.reindexer.submit(caller, collection, request)


@router.delete("/old-vectors", status_code=204)
def drop_old_vectors(service: TheService, caller: TheCaller, collection: CollectionName) -> None:
    """Frees their space. A rollback is then no longer possible."""
    service.reindexer.drop_old(caller, collection)


@router.post("/compactions", status_code=202)
def compact(service: TheService, collection: CollectionName) -> Job:
    """Removes deleted text from the store and the index files. Writes wait; searches go on."""
    return service.jobs.submit(service.collections.record(collection), COMPACTION, {})
