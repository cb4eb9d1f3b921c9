"""The blocking client, for the whole API."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import httpx2
from pydantic import BaseModel

from twinrank.client import calls
from twinrank.client.calls import Call, Empty, Shape, body, collection_path, path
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
from twinrank.retries import Outcome, Retries

OnProgress = Callable[[float], None] | None

_LONGEST_POLL_SECONDS = 0.25


class Client:
    """A call that still fails after its retries raises the server's `TwinrankError`."""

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
        return self._send(Call(Health, "GET", "healthz")).version

    # Searching

    def search(self, collection: str, request: SearchRequest | str) -> SearchReply:
        return self._send(calls.search(collection, request))

    def read(self, collection: str, request: ReadRequest) -> list[IndexedPassage]:
        return self._send(calls.read(collection, request)).passages

    def why(self, collection: str, request: DiagnosisRequest) -> Diagnosis:
        return self._send(
            Call(Diagnosis, "POST", collection_path(collection, "why"), body(request))
        )

    # Collections

    def collections(self) -> list[Collection]:
        return self._send(Call(CollectionList, "GET", path("collections"))).collections

    def collection(self, name: str) -> Collection:
        return self._send(Call(Collection, "GET", collection_path(name)))

    def create_collection(self, name: str, request: CollectionRequest | None = None) -> Collection:
        settings = body(request or CollectionRequest())
        return self._send(Call(Collection, "PUT", collection_path(name), settings))

    def change_collection(self, name: str, patch: CollectionPatch) -> Collection:
        return self._send(Call(Collection, "PATCH", collection_path(name), body(patch)))

    def delete_collection(self, name: str) -> None:
        self._send(Call(Empty, "DELETE", collection_path(name)))

    # Documents

    def upsert(self, collection: str, documents: Sequence[Document]) -> UpsertResult:
        return self._send(calls.upsert(collection, documents))

    def enqueue(self, collection: str, documents: Sequence[Document]) -> Job:
        """Upsert in the background."""
        call = calls.upsert(collection, documents)
        return self._send(Call(Job, call.method, call.path, call.json, {"wait": False}))

    def documents(self, collection: str) -> Iterator[Document]:
        call = Call(DocumentPage, "GET", collection_path(collection, "documents"))
        cursor: str | None = ""
        while cursor is not None:
            page = self._send(replace(call, params={"cursor": cursor, "limit": 500}))
            yield from page.documents
            cursor = page.next_cursor

    def document(self, collection: str, document_id: str) -> Document:
        return self._send(calls.document(collection, document_id))

    def patch_document(self, collection: str, document_id: str, patch: DocumentPatch) -> Document:
        return self._send(calls.patch_document(collection, document_id, patch))

    def delete_document(self, collection: str, document_id: str) -> None:
        self._send(calls.delete_document(collection, document_id))

    # Files

    def sources(self, collection: str) -> list[Source]:
        return self._send(Call(SourceList, "GET", collection_path(collection, "sources"))).sources

    def configure_source(self, collection: str, request: SourceRequest) -> SourceChange:
        route = collection_path(collection, "sources")
        return self._send(Call(SourceChange, "POST", route, body(request)))

    def files(self, collection: str, source: str = UPLOADS) -> dict[str, SourceFile]:
        route = collection_path(collection, "files")
        return self._send(Call(SourceListing, "GET", route, params={"source": source})).files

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
        route = collection_path(collection, "files")
        return self._send(Call(Job, "POST", route, params={"wait": False}, options=form))

    def prune(self, collection: str, request: PruneRequest) -> PruneResult:
        route = collection_path(collection, "files", "prune")
        return self._send(Call(PruneResult, "POST", route, body(request)))

    def detect_language(self, files: Mapping[str, bytes], options: ReadOptions) -> str:
        form = _form(files, options, {})
        return self._send(Call(DetectedLanguage, "POST", path("languages"), options=form)).language

    # Labels

    def offer_feedback(self, collection: str, request: FeedbackRequest) -> None:
        self._send(calls.feedback(collection, request))

    def labelled_sets(self, collection: str) -> dict[str, int]:
        return self._send(Call(LabelledSets, "GET", collection_path(collection, "labels"))).sets

    def questions(self, collection: str, name: str) -> list[LabelledQuestion]:
        return self._send(
            Call(Questions, "GET", collection_path(collection, "labels", name))
        ).questions

    def add_questions(
        self, collection: str, name: str, questions: Sequence[LabelledQuestion]
    ) -> None:
        """A question replaces the one with the same id. A `NewQuestion` needs no id."""
        route = collection_path(collection, "labels", name)
        self._send(Call(LabelledSets, "POST", route, {"questions": list(map(body, questions))}))

    # Jobs

    def evaluate(
        self, collection: str, request: EvaluationRequest, on_progress: OnProgress = None
    ) -> Evaluation:
        return self.result(
            self._start_job(collection, "evaluations", request), Evaluation, on_progress
        )

    def tune(
        self, collection: str, request: EvaluationRequest, on_progress: OnProgress = None
    ) -> Tuning:
        """Give a `TuningRequest` to set `max_wrong`."""
        return self.result(self._start_job(collection, "tunings", request), Tuning, on_progress)

    def audit(
        self, collection: str, request: AuditRequest, on_progress: OnProgress = None
    ) -> Audit:
        return self.result(self._start_job(collection, "audits", request), Audit, on_progress)

    def reindex(self, collection: str, request: ReindexRequest) -> Job:
        """The job's result is a `ReindexResult`."""
        return self._start_job(collection, "reindex", request)

    def drop_old_vectors(self, collection: str) -> None:
        self._send(Call(Empty, "DELETE", collection_path(collection, "old-vectors")))

    def compact(self, collection: str) -> Job:
        return self._start_job(collection, "compactions", Empty())

    def jobs(self, collection: str) -> list[Job]:
        return self._send(
            Call(JobList, "GET", path("jobs"), params={"collection": collection})
        ).jobs

    def pause(self, job_id: str, paused: bool = True) -> Job:
        return self._send(Call(Job, "PATCH", path("jobs", job_id), {"paused": paused}))

    def job(self, job_id: str) -> Job:
        return self._send(Call(Job, "GET", path("jobs", job_id)))

    def cancel(self, job_id: str) -> Job:
        return self._send(Call(Job, "DELETE", path("jobs", job_id)))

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
        return self._send(Call(KeyList, "GET", path("keys"))).keys

    def create_key(self, request: KeyRequest) -> NewKey:
        return self._send(Call(NewKey, "POST", path("keys"), body(request), idempotent=False))

    def revoke_key(self, key_id: str) -> None:
        self._send(Call(Empty, "DELETE", path("keys", key_id)))

    def profiles(self) -> list[Profile]:
        return self._send(Call(ProfileList, "GET", path("profiles"))).profiles

    def trail(self, query: TrailQuery) -> Iterator[TrailEntry]:
        params = query.model_dump(mode="json", exclude_none=True)
        while True:
            page = self._send(Call(TrailPage, "GET", path("trail"), params=params))
            yield from page.entries
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor

    def _start_job(self, collection: str, kind: str, request: BaseModel) -> Job:
        route = collection_path(collection, kind)
        return self._send(Call(Job, "POST", route, body(request), idempotent=False))

    def _send(self, call: Call[Shape]) -> Shape:
        retries = Retries(call.is_retryable, self._retries)
        while True:
            outcome: Outcome
            try:
                outcome = self._http.send(call.request(self._http))
            except httpx2.TransportError as error:
                outcome = error
            if (pause := retries.pause_after(outcome)) is None:
                return call.read(outcome, self._url)
            time.sleep(pause)


def _form(
    files: Mapping[str, bytes], options: ReadOptions, fields: dict[str, Any]
) -> dict[str, Any]:
    given = {name: value for name, value in options.model_dump().items() if value is not None}
    data = {name: v if isinstance(v, str) else json.dumps(v) for name, v in given.items()}
    return {"files": [("file", each) for each in files.items()], "data": data | fields}
