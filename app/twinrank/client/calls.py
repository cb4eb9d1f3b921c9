"""What both clients share: the requests, how replies are read, and when to try again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel

from twinrank import retries
from twinrank.domain.documents import Document, DocumentPatch, UpsertResult
from twinrank.domain.errors import TwinrankError, Unavailable, error_for
from twinrank.domain.labels import FeedbackRequest
from twinrank.domain.search import ReadReply, ReadRequest, SearchReply, SearchRequest
from twinrank.domain.shapes import Reply
from twinrank.retries import Outcome

Shape = TypeVar("Shape", bound=BaseModel)


class Nothing(Reply):
    """The reply of a call that has none."""


def http_options(url: str, api_key: str, timeout: float | None) -> dict[str, Any]:
    return {
        "base_url": f"{url.rstrip('/')}/",
        "headers": {"Authorization": f"Bearer {api_key}"},
        "timeout": httpx2.Timeout(timeout, connect=5),
        # Loading the trust store takes longer than a search, and plain HTTP has no use for it.
        "verify": not url.startswith("http://"),
    }


def path(*segments: str) -> str:
    # Dots too, or an id of `..` would be resolved away.
    return "/".join(quote(segment, safe="").replace(".", "%2E") for segment in ("v1", *segments))


def body(shape: BaseModel) -> dict[str, Any]:
    return shape.model_dump(mode="json", exclude_unset=True)


@dataclass(frozen=True)
class Call(Generic[Shape]):
    shape: type[Shape]
    method: str
    path: str
    json: object = None
    params: dict[str, Any] = field(default_factory=dict)
    repeatable: bool = True
    """Whether doing it twice is as good as once."""
    options: dict[str, Any] = field(default_factory=dict)

    def request(self, http: httpx2.Client | httpx2.AsyncClient) -> httpx2.Request:
        return http.build_request(
            self.method, self.path, json=self.json, params=self.params, **self.options
        )

    def may_pass(self, outcome: Outcome) -> bool:
        """Whether trying again could help, and is safe."""
        if isinstance(outcome, httpx2.TransportError):
            never_sent = isinstance(outcome, httpx2.ConnectError | httpx2.ConnectTimeout)
            return self.repeatable or never_sent
        # Our own 409 and 500 would come again.
        return outcome.status_code in ((408, 429, 502, 503, 504) if self.repeatable else (429,))

    def read(self, outcome: Outcome, url: str) -> Shape:
        if isinstance(outcome, httpx2.TransportError):
            raise Unavailable(f"cannot reach {url}: {outcome}", code="unreachable") from outcome
        if not outcome.is_success:
            error = _error(outcome, url)
            error.retry_after = max(math.ceil(retries.retry_after(outcome)), 1)
            raise error
        return self.shape.model_validate_json(outcome.content or b"{}", extra="ignore")


def _error(response: httpx2.Response, url: str) -> TwinrankError:
    if response.headers.get("content-type") != "application/problem+json":
        detail = f"{url} answered {response.status_code} {response.reason_phrase}"
        return error_for(response.status_code, "unexpected_reply", detail)
    problem = response.json()
    return error_for(response.status_code, problem["code"], problem["detail"])


def search(collection: str, request: SearchRequest | str) -> Call[SearchReply]:
    asked = {"query": request} if isinstance(request, str) else body(request)
    return Call(SearchReply, "POST", path("collections", collection, "search"), asked)


def read(collection: str, request: ReadRequest) -> Call[ReadReply]:
    return Call(
        ReadReply, "POST", path("collections", collection, "passages", "read"), body(request)
    )


def feedback(collection: str, request: FeedbackRequest) -> Call[Nothing]:
    return Call(Nothing, "POST", path("collections", collection, "feedback"), body(request))


def upsert(collection: str, documents: Sequence[Document]) -> Call[UpsertResult]:
    batch = {"documents": list(map(body, documents))}
    return Call(UpsertResult, "POST", path("collections", collection, "documents"), batch)


def document(collection: str, document_id: str) -> Call[Document]:
    return Call(Document, "GET", path("collections", collection, "documents", document_id))


def patch_document(collection: str, document_id: str, patch: DocumentPatch) -> Call[Document]:
    return Call(Document, "PATCH", document(collection, document_id).path, body(patch))


def delete_document(collection: str, document_id: str) -> Call[Nothing]:
    return Call(Nothing, "DELETE", document(collection, document_id).path)
