"""Routes for documents."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.api.jobs import outcome_of
from twinrank.auth.caller import Action
from twinrank.domain import limits
from twinrank.domain.documents import (
    Document,
    DocumentBatch,
    DocumentPage,
    DocumentPatch,
    UpsertResult,
)
from twinrank.domain.jobs import Job
from twinrank.domain.shapes import text_within


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # `path` stops at a line break, and an id may hold one


register_url_convertor("text", _AnyText())

router = APIRouter(prefix="/collections/{collection}/documents", tags=["Documents"])

IdInPath = Annotated[
    str,
    Path(openapi_examples={"demo": {"value": "store/returns"}}),
    text_within(limits.ID_BYTES),
]


@router.post("", dependencies=needs(Action.WRITE), responses={202: {"model": Job}})
async def upsert_documents(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    batch: DocumentBatch,
    request: Request,
    response: Response,
    wait: bool = True,
) -> UpsertResult | Job:
    """All or nothing. 200 means durable and searchable; with `wait=false`, 202 means durable."""
    record = await run_in_threadpool(service.collections.record, collection)
    job = await run_in_threadpool(service.documents.accept, caller, record, batch.documents, wait)
    if wait:
        return UpsertResult.model_validate(await outcome_of(service.jobs, job, request))
    response.status_code = 202
    return job


@router.get("", dependencies=needs(Action.READ))
def list_documents(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    cursor: str | None = None,
    limit: Annotated[int, Query(ge=1, le=limits.BATCH_DOCUMENTS)] = 100,
) -> DocumentPage:
    """Every document, restricted ones too, in the order of their ids."""
    return service.documents.page(caller, service.collections.record(collection), cursor, limit)


@router.get("/{id:text}", dependencies=needs(Action.READ))
def get_document(
    service: TheService, caller: TheCaller, collection: CollectionName, id: IdInPath
) -> Document:
    """The document as stored, with its access rule."""
    return service.documents.get(caller, service.collections.record(collection), id).document


@router.patch("/{id:text}", dependencies=needs(Action.WRITE))
def patch_document(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    id: IdInPath,
    patch: DocumentPatch,
) -> Document:
    """Changes metadata, access or URL without embedding. It holds from the next search on."""
    return service.documents.patch(caller, service.collections.record(collection), id, patch)


@router.delete("/{id:text}", status_code=204, dependencies=needs(Action.WRITE))
def delete_document(
    service: TheService, caller: TheCaller, collection: CollectionName, id: IdInPath
) -> None:
    """It is gone from the next search on."""
    service.documents.delete(caller, service.collections.record(collection), id)
