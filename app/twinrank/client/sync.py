"""The blocking client, for the whole API."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import httpx2
import tenacity
from pydantic import BaseModel

from twinrank.client import calls
from twinrank.client.calls import Call, Nothing, Shape, body, path
from twinrank.domain.audit import Audit, AuditRequest
from twinrank.domain.collections import (
    Collection,
    CollectionList,
    CollectionPatch,
    CollectionRequest,
)
from twinrank.domain.diagnosis import Diagnosis, DiagnosisRequest
from twinrank.domain.documents import Document, DocumentPage, DocumentPatch, UpsertResult
from twinrank.domain.errors import Conflict, error_for
from twinrank.domain.evaluation import Evaluation, EvaluationRequest, LabelledQuestion, Tuning
from twinrank.domain.files import (
    UPLOADS,
    DetectedLanguage,
    PruneRequest,
    PruneResult,
    ReadOptions,
    SourceFile,
    SourceListing,
)
from twinrank.domain.health import Health
from twinrank.domain.jobs import Job, JobList
from twinrank.domain.keys import Key, KeyList, KeyRequest, NewKey
from twinrank.domain.labels import FeedbackRequest, LabelledSets, Questions
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile, ProfileList
from twinrank.domain.reindex import ReindexRequest
from twinrank.domain.search import ReadRequest, SearchReply, SearchRequest
from twinrank.domain.sources import Source, SourceChange, SourceList, SourceRequest
from twinrank.domain.trail import TrailEntry, TrailPage, TrailQuery
from twinrank.retries import Outcome, policy

OnProgress = Callable[[float], None] | None

_LONGEST_POLL_SECONDS = 0.25


class Client:
    """Failures raise the `TwinrankError` that the server sent, once the retries are spent."""

    def __init__(
        self, url: str, api_key: str, timeout: float | None = 600, retries: int = 2
    ) -> None:
        self._url, self._retries = url, retries
        self._http = httpx2.Client(**calls.http_options(url, api_key, timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def with_key(self, api_key: str) -> "Client":
        return Client(self._url, api_key)

    def server_version(self) -> str:
        return self._do(Call(Health, "GET", "healthz")).version

    # Searching

    def search(self, collection: str, request: SearchRequest | str) -> SearchReply:
        return self._do(calls.search(collection, request))

    def read(self, collection: str, request: ReadRequest) -> list[IndexedPassage]:
        return self._do(calls.read(collection, request)).passages

    def why(self, collection: str, request: DiagnosisRequest) -> Diagnosis:
        return self._do(
            Call(Diagnosis, "POST", path("collections", collection, "why"), body(request))
        )

    # Collections

    def collections(self) -> list[Collection]:
        return self._do(Call(CollectionList, "GET", path("collections"))).collections

    def collection(self, name: str) -> Collection:
        return self._do(Call(Collection, "GET", path("collections", name)))

    def create_collection(self, name: str, request: CollectionRequest | None = None) -> Collection:
        settings = body(request or CollectionRequest())
        return self._do(Call(Collection, "PUT", path("collections", name), settings))

    def change_collection(self, name: str, patch: CollectionPatch) -> Collection:
        return self._do(Call(Collection, "PATCH", path("collections", name), body(patch)))

    def delete_collection(self, name: str) -> None:
        self._do(Call(Nothing, "DELETE", path("collections", name)))

    # Documents

    def upsert(self, collection: str, documents: Sequence[Document]) -> UpsertResult:
        return self._do(calls.upsert(collection, documents))

    def enqueue(self, collection: str, documents: Sequence[Document]) -> Job:
        """Upsert in the background."""
        call = calls.upsert(collection, documents)
        return self._do(Call(Job, call.method, call.path, call.json, {"wait": False}))

    def documents(self, collection: str) -> Iterator[Document]:
        call = Call(DocumentPage, "GET", path("collections", collection, "documents"))
        cursor: str | None = ""
        while cursor is not None:
            page = self._do(replace(call, params={"cursor": cursor, "limit": 500}))
            yield from page.documents
            cursor = page.next_cursor

    def document(self, collection: str, document_id: str) -> Document:
        return self._do(calls.document(collection, document_id))

    def patch_document(self, collection: str, document_id: str, patch: DocumentPatch) -> Document:
        return self._do(calls.patch_document(collection, document_id, patch))

    def delete_document(self, collection: str, document_id: str) -> None:
        self._do(calls.delete_document(collection, document_id))

    # Files

    def sources(self, collection: str) -> list[Source]:
        return self._do(Call(SourceList, "GET", path("collections", collection, "sources"))).sources

    def configure_source(self, collection: str, request: SourceRequest) -> SourceChange:
        route = path("collections", collection, "sources")
        return self._do(Call(SourceChange, "POST", route, body(request)))

    def files(self, collection: str, source: str = UPLOADS) -> dict[str, SourceFile]:
        route = path("collections", collection, "files")
        return self._do(Call(SourceListing, "GET", route, params={"source": source})).files

    def upload(
        self,
        collection: str,
        files: Mapping[str, bytes],
        options: ReadOptions | None = None,
        source: str = UPLOADS,
        mirrored: bool = False,
        superseded: Sequence[str] = (),
        gone: Sequence[str] = (),
        reset_access: bool = False,
        load_id: str | None = None,
    ) -> Job:
        """The job's result is an `UploadResult`."""
        fields = {"source": source, "mirrored": mirrored, "reset_access": reset_access}
        fields |= {"superseded": json.dumps(superseded), "gone": json.dumps(gone)}
        fields |= {"load_id": load_id} if load_id else {}
        form = _form(files, options or ReadOptions(), fields)
        route = path("collections", collection, "files")
        return self._do(Call(Job, "POST", route, params={"wait": False}, options=form))

    def prune(self, collection: str, request: PruneRequest) -> PruneResult:
        route = path("collections", collection, "files", "prune")
        return self._do(Call(PruneResult, "POST", route, body(request)))

    def detect_language(self, files: Mapping[str, bytes], options: ReadOptions) -> str:
        form = _form(files, options, {})
        return self._do(Call(DetectedLanguage, "POST", path("languages"), options=form)).language

    # Labels

    def offer_feedback(self, collection: str, request: FeedbackRequest) -> None:
        self._do(calls.feedback(collection, request))

    def labelled_sets(self, collection: str) -> dict[str, int]:
        return self._do(Call(LabelledSets, "GET", path("collections", collection, "labels"))).sets

    def questions(self, collection: str, name: str) -> list[LabelledQuestion]:
        return self._do(
            Call(Questions, "GET", path("collections", collection, "labels", name))
        ).questions

    def add_questions(
        self, collection: str, name: str, questions: Sequence[LabelledQuestion]
    ) -> None:
        """A `NewQuestion` may leave its id out, and then replaces no other."""
        route = path("collections", collection, "labels", name)
        self._do(Call(LabelledSets, "POST", route, {"questions": list(map(body, questions))}))

    # Jobs

    def evaluate(
        self, collection: str, request: EvaluationRequest, on_progress: OnProgress = None
    ) -> Evaluation:
        return self.result(self._start(collection, "evaluations", request), Evaluation, on_progress)

    def tune(
        self, collection: str, request: EvaluationRequest, on_progress: OnProgress = None
    ) -> Tuning:
        return self.result(self._start(collection, "tunings", request), Tuning, on_progress)

    def audit(
        self, collection: str, request: AuditRequest, on_progress: OnProgress = None
    ) -> Audit:
        return self.result(self._start(collection, "audits", request), Audit, on_progress)

    def reindex(self, collection: str, request: ReindexRequest) -> Job:
        """The job's result is a `ReindexResult`."""
        return self._start(collection, "reindex", request)

    def drop_old_vectors(self, collection: str) -> None:
        self._do(Call(Nothing, "DELETE", path("collections", collection, "old-vectors")))

    def compact(self, collection: str) -> Job:
        return self._start(collection, "compactions", Nothing())

    def jobs(self, collection: str) -> list[Job]:
        return self._do(Call(JobList, "GET", path("jobs"), params={"collection": collection})).jobs

    def pause(self, job_id: str, paused: bool = True) -> Job:
        return self._do(Call(Job, "PATCH", path("jobs", job_id), {"paused": paused}))

    def job(self, job_id: str) -> Job:
        return self._do(Call(Job, "GET", path("jobs", job_id)))

    def cancel(self, job_id: str) -> Job:
        return self._do(Call(Job, "DELETE", path("jobs", job_id)))

    def result(self, job: Job, shape: type[Shape], on_progress: OnProgress = None) -> Shape:
        """Wait for a job, and return its result or raise its error."""
        pause = 0.01
        while not job.is_finished:
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
            job = self.job(job.id)
            if on_progress:
                on_progress(job.progress)
        if job.error:
            raise error_for(job.error.status, job.error.code, job.error.detail)
        if job.result is None:
            raise Conflict("the job was cancelled", code="job_cancelled")
        return shape.model_validate(job.result)

    # Administration

    def keys(self) -> list[Key]:
        return self._do(Call(KeyList, "GET", path("keys"))).keys

    def create_key(self, request: KeyRequest) -> NewKey:
        return self._do(Call(NewKey, "POST", path("keys"), body(request), repeatable=False))

    def revoke_key(self, key_id: str) -> None:
        self._do(Call(Nothing, "DELETE", path("keys", key_id)))

    def profiles(self) -> list[Profile]:
        return self._do(Call(ProfileList, "GET", path("profiles"))).profiles

    def trail(self, query: TrailQuery) -> Iterator[TrailEntry]:
        params = query.model_dump(mode="json", exclude_none=True)
        while True:
            page = self._do(Call(TrailPage, "GET", path("trail"), params=params))
            yield from page.entries
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor

    def _start(self, collection: str, kind: str, request: BaseModel) -> Job:
        route = path("collections", collection, kind)
        return self._do(Call(Job, "POST", route, body(request), repeatable=False))

    def _do(self, call: Call[Shape]) -> Shape:
        def send() -> Outcome:
            try:
                return self._http.send(call.request(self._http))
            except httpx2.TransportError as error:
                return error

        retrying = tenacity.Retrying(**policy(call.may_pass, self._retries + 1))
        return call.read(retrying(send), self._url)


def _form(
    files: Mapping[str, bytes], options: ReadOptions, fields: dict[str, Any]
) -> dict[str, Any]:
    given = {name: value for name, value in options.model_dump().items() if value is not None}
    data = {name: v if isinstance(v, str) else json.dumps(v) for name, v in given.items()}
    return {"files": [("file", each) for each in files.items()], "data": data | fields}
