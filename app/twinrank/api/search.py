"""Routes for searching."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.diagnosis import Diagnosis, DiagnosisRequest
from twinrank.domain.errors import NotFound
from twinrank.domain.passages import Boundaries, Boundary
from twinrank.domain.search import ReadReply, ReadRequest, SearchReply, SearchRequest
from twinrank.quality.diagnosis import diagnose

router = APIRouter(prefix="/collections/{collection}", tags=["Search"])


@router.post("/search", dependencies=needs(Action.SEARCH))
async def search(
    service: TheService, caller: TheCaller, collection: CollectionName, request: SearchRequest
) -> SearchReply:
    """The passages that best answer a query, from those that the principals may see."""
    # A plain `def` would take a second trip through the thread pool, to check the reply.
    return await run_in_threadpool(
        lambda: service.searcher.search(caller, service.collections.record(collection), request)
    )


@router.post("/passages/read", dependencies=needs(Action.SEARCH))
def read_passages(
    service: TheService, caller: TheCaller, collection: CollectionName, request: ReadRequest
) -> ReadReply:
    """A passage and its neighbours. Forbidden and absent give the same 404."""
    return service.searcher.read(caller, service.collections.record(collection), request)


@router.get("/passages", dependencies=needs(Action.READ))
def list_passages(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    document_id: Annotated[str, Query(openapi_examples={"demo": {"value": "store/returns"}})],
) -> Boundaries:
    """Where one document is cut."""
    stored = service.documents.get(caller, service.collections.record(collection), document_id)
    cuts = (
        Boundary(passage_id=p.id, span=(p.start, p.end), section=p.section) for p in stored.passages
    )
    return Boundaries(passages=list(cuts))


@router.post("/why", dependencies=needs(Action.REVIEW))
def why(
    service: TheService, caller: TheCaller, collection: CollectionName, request: DiagnosisRequest
) -> Diagnosis:
    """Which rule, filter or stage decided whether this search returns one document."""
    record = service.collections.record(collection)
    document = None
    with suppress(NotFound):
        document = service.documents.get(caller, record, request.document_id).document
    return diagnose(service.searcher, caller, record, request, document)
