"""Routes for searching."""

from fastapi import APIRouter

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.search import SearchReply, SearchRequest

router = APIRouter(prefix="/collections/{collection}", tags=["Search"])


@router.post("/search", dependencies=needs(Action.SEARCH))
def search(
    service: TheService, caller: TheCaller, collection: CollectionName, request: SearchRequest
) -> SearchReply:
    """The passages that best answer a query, from those that the principals may see."""
    return service.pipeline.search(caller, service.collections.record(collection), request)
