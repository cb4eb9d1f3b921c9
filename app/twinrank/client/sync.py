"""The blocking client."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel

from twinrank.domain.collections import (
    Collection,
    CollectionList,
    CollectionPatch,
    CollectionRequest,
)
from twinrank.domain.diagnosis import Diagnosis, DiagnosisRequest
from twinrank.domain.documents import Document, DocumentPage, DocumentPatch, UpsertResult
from twinrank.domain.errors import Conflict, Unavailable, error_for
from twinrank.domain.evaluation import Evaluation, EvaluationRequest, Tuning
from twinrank.domain.jobs import Job
from twinrank.domain.keys import Key, KeyList, KeyRequest, NewKey
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile, ProfileList
from twinrank.domain.search import ReadReply, ReadRequest, SearchReply, SearchRequest
from twinrank.domain.trail import TrailEntry, TrailPage, TrailQuery

Shape = TypeVar("Shape", bound=BaseModel)
OnProgress = Callable[[float], None] | None

_LONGEST_POLL_SECONDS = 0.25


def _path(*segments: str) -> str:
    # Dots too, or an id of `..` would be resolved away.
    return "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


def _json(shape: BaseModel) -> dict[str, Any]:
    return shape.model_dump(mode="json", exclude_unset=True)


class Client:
    """Failures raise the `TwinrankError` that the server sent."""

    def __init__(self, url: str, api_key: str, timeout: float | None = 600) -> None:
        self._url = url
        self._http = httpx2.Client(
            base_url=f"{url.rstrip('/')}/v1/",
            headers={"Authorization": f"Bearer {api_key}"},
            timeout=httpx2.Timeout(timeout, connect=5),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def search(self, collection: str, request: SearchRequest | str) -> SearchReply:
        body = {"query": request} if isinstance(request, str) else _json(request)
        return self._call(SearchReply, "POST", _path("collections", collection, "search"), body)

    def read(self, collection: str, request: ReadRequest) -> list[IndexedPassage]:
        path = _path("collections", collection, "passages", "read")
        return self._call(ReadReply, "POST", path, _json(request)).passages

    def why(self, collection: str, request: DiagnosisRequest) -> Diagnosis:
        return self._call(
            Diagnosis, "POST", _path("collections", collection, "why"), _json(request)
        )

    def trail(self, query: TrailQuery) -> Iterator[TrailEntry]:
        params = query.model_dump(mode="json", exclude_none=True)
        while True:
            page = self._call(TrailPage, "GET", "trail", **params)
            yield from page.entries
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor

    def server_version(self) -> str:
        return str(self._send("GET", f"{self._url.rstrip('/')}/healthz").json()["version"])

    def with_key(self, api_key: str) -> "Client":
        return Client(self._url, api_key)

    def collections(self) -> list[Collection]:
        return self._call(CollectionList, "GET", "collections").collections

    def collection(self, name: str) -> Collection:
        return self._call(Collection, "GET", _path("collections", name))

    def create_collection(self, name: str, request: CollectionRequest | None = None) -> Collection:
        body = _json(request or CollectionRequest())
        return self._call(Collection, "PUT", _path("collections", name), body)

    def change_collection(self, name: str, patch: CollectionPatch) -> Collection:
        return self._call(Collection, "PATCH", _path("collections", name), _json(patch))

    def delete_collection(self, name: str) -> None:
        self._send("DELETE", _path("collections", name))

    def upsert(self, collection: str, documents: Sequence[Document]) -> UpsertResult:
        body = {"documents": list(map(_json, documents))}
        return self._call(UpsertResult, "POST", _path("collections", collection, "documents"), body)

    def enqueue(self, collection: str, documents: Sequence[Document]) -> Job:
        """Upsert in the background."""
        body = {"documents": list(map(_json, documents))}
        return self._call(
            Job, "POST", _path("collections", collection, "documents"), body, wait=False
        )

    def documents(self, collection: str) -> Iterator[Document]:
        path = _path("collections", collection, "documents")
        cursor: str | None = ""
        while cursor is not None:
            page = self._call(DocumentPage, "GET", path, cursor=cursor)
            yield from page.documents
            cursor = page.next_cursor

    def document(self, collection: str, document_id: str) -> Document:
        return self._call(
            Document, "GET", _path("collections", collection, "documents", document_id)
        )

    def patch_document(self, collection: str, document_id: str, patch: DocumentPatch) -> Document:
        path = _path("collections", collection, "documents", document_id)
        return self._call(Document, "PATCH", path, _json(patch))

    def delete_document(self, collection: str, document_id: str) -> None:
        self._send("DELETE", _path("collections", collection, "documents", document_id))

    def evaluate(
        self, collection: str, request: EvaluationRequest, on_progress: OnProgress = None
    ) -> Evaluation:
        job = self._call(
            Job, "POST", _path("collections", collection, "evaluations"), _json(request)
        )
        return self.result(job, Evaluation, on_progress)

    def tune(
        self, collection: str, request: EvaluationRequest, on_progress: OnProgress = None
    ) -> Tuning:
        job = self._call(Job, "POST", _path("collections", collection, "tunings"), _json(request))
        return self.result(job, Tuning, on_progress)

    def job(self, job_id: str) -> Job:
        return self._call(Job, "GET", _path("jobs", job_id))

    def cancel(self, job_id: str) -> Job:
        return self._call(Job, "DELETE", _path("jobs", job_id))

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

    def keys(self) -> list[Key]:
        return self._call(KeyList, "GET", "keys").keys

    def create_key(self, request: KeyRequest) -> NewKey:
        return self._call(NewKey, "POST", "keys", _json(request))

    def revoke_key(self, key_id: str) -> None:
        self._send("DELETE", _path("keys", key_id))

    def profiles(self) -> list[Profile]:
        return self._call(ProfileList, "GET", "profiles").profiles

    def _call(
        self, shape: type[Shape], method: str, path: str, body: object = None, **params: Any
    ) -> Shape:
        content = self._send(method, path, body, **params).content
        return shape.model_validate_json(content, extra="ignore")

    def _send(self, method: str, path: str, body: object = None, **params: Any) -> httpx2.Response:
        try:
            response = self._http.request(method, path, json=body, params=params)
        except httpx2.TransportError as error:
            raise Unavailable(f"cannot reach {self._url}: {error}", code="unreachable") from error
        if response.is_success:
            return response
        if response.headers.get("content-type") != "application/problem+json":
            detail = f"{self._url} answered {response.status_code} {response.reason_phrase}"
            raise error_for(response.status_code, "unexpected_reply", detail)
        problem = response.json()
        raise error_for(response.status_code, problem["code"], problem["detail"])
