"""Routes for files, and the sources that they come from."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from starlette.concurrency import run_in_threadpool

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.api.jobs import outcome_of
from twinrank.auth.caller import Action
from twinrank.domain.errors import Forbidden, InvalidRequest, TooLarge
from twinrank.domain.files import (
    UPLOADS,
    DetectedLanguage,
    PathText,
    PruneRequest,
    PruneResult,
    ReadOptions,
    SourceListing,
    SourceName,
    UploadResult,
)
from twinrank.domain.jobs import Job
from twinrank.domain.shapes import Label, Strict
from twinrank.domain.sources import SourceChange, SourceList, SourceRequest
from twinrank.ingest.intake import Upload
from twinrank.text.json_lines import parse_json


async def _require_no_fixed_filter(caller: TheCaller) -> None:
    if caller.grant.filter:
        raise Forbidden("a key with a fixed filter cannot load files; use the documents route")


router = APIRouter(
    tags=["Files"], dependencies=[*needs(Action.WRITE), Depends(_require_no_fixed_filter)]
)


class FilesForm(Strict):
    file: list[UploadFile]
    """One or more. A name may have folders in it."""
    metadata: str | None = None
    """JSON, for every document."""
    access: str | None = None
    """JSON. A file's own rule can only narrow it."""
    columns: str | None = None
    """JSON, such as `{"text": "Reply"}`."""
    date_order: str | None = None

    def contents(self) -> dict[str, bytes]:
        names = [_Name.checked(file=each.filename).file for each in self.file]
        if len(set(names)) < len(names):
            raise InvalidRequest("file: two have the same name")
        return {name: each.file.read() for name, each in zip(names, self.file, strict=True)}

    def options(self) -> ReadOptions:
        given = {
            name: _json(name, getattr(self, name)) for name in ("metadata", "access", "columns")
        }
        present = {name: value for name, value in given.items() if value is not None}
        return ReadOptions.checked(**present, date_order=self.date_order)


class UploadForm(FilesForm):
    source: SourceName = UPLOADS
    """Where the files come from; its settings apply. If it is omitted, a file that is a new version
    of one source's file replaces that file.
    """
    mirrored: bool = False
    """Whether the source is synced, in which case no other source may take its ids."""
    superseded: str | None = None
    """JSON: the source's deleted or changed files, whose ids and rules may move to others."""
    gone: str | None = None
    """JSON: the deleted files. One that has only moved is removed from its old place."""
    reset_access: bool = False
    """Give the documents only the rules that they and their source state. It can open them."""
    load_id: Label | None = None
    """Shared by the uploads that make up one load."""

    def upload(self) -> Upload:
        lists = {name: _json(name, getattr(self, name)) or [] for name in _Names.model_fields}
        fields = self.model_dump(include={"source", "mirrored", "reset_access", "load_id"})
        return Upload(self.contents(), self.options(), **fields, **dict(_Names.checked(**lists)))


class _Name(Strict):
    file: PathText


class _Names(Strict):
    superseded: frozenset[PathText]
    gone: frozenset[PathText]


def _json(field: str, text: str | None) -> Any:
    try:
        return parse_json(text) if text else None
    except InvalidRequest as error:
        raise InvalidRequest(f"{field}: {error.detail}") from None


Multipart = Form(media_type="multipart/form-data")


@router.post("/collections/{collection}/files", responses={202: {"model": Job}})
async def upload_files(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    form: Annotated[UploadForm, Multipart],
    request: Request,
    response: Response,
    wait: bool = True,
) -> UploadResult | Job:
    """Reads files into documents. A bad file does not stop the rest; sent alone, it is a 422."""
    job = await run_in_threadpool(
        lambda: service.files.accept(
            caller, service.collections.record(collection), form.upload(), wait
        )
    )
    if not wait:
        service.jobs.wake()
        response.status_code = 202
        return job
    result = UploadResult.model_validate(await outcome_of(service.jobs, job, request))
    if len(result.files) == 1 and (only := result.files[0]).error:
        refusal = TooLarge if only.code == "too_large" else InvalidRequest
        effects = dict.fromkeys(note.detail for note in only.notes)
        raise refusal("; ".join([f"{only.file}: {only.error}", *effects]), code=only.code)
    return result


@router.get("/collections/{collection}/files")
def list_files(
    service: TheService, collection: CollectionName, source: SourceName = UPLOADS
) -> SourceListing:
    """A source's files as they were last read."""
    return service.mirror.listing(service.collections.record(collection), source)


@router.post("/collections/{collection}/files/prune")
def prune_files(
    service: TheService, caller: TheCaller, collection: CollectionName, request: PruneRequest
) -> PruneResult:
    """Deletes the source's documents that none of its files holds any more."""
    return service.mirror.prune(caller, service.collections.record(collection), request)


@router.get("/collections/{collection}/sources")
def list_sources(service: TheService, collection: CollectionName) -> SourceList:
    """Each source, with the settings that every load of its files uses."""
    return SourceList(sources=service.sources.every(service.collections.record(collection)))


@router.post("/collections/{collection}/sources")
def configure_source(
    service: TheService, caller: TheCaller, collection: CollectionName, request: SourceRequest
) -> SourceChange:
    """Creates or changes a source. Rules apply at once, and other settings from the next load."""
    return service.sources.configure(caller, service.collections.record(collection), request)


@router.post("/languages")
def detect_language(service: TheService, form: Annotated[FilesForm, Multipart]) -> DetectedLanguage:
    """The `language` that suits a new collection of such files. Nothing is stored."""
    return DetectedLanguage(language=service.files.language_of(form.contents(), form.options()))
