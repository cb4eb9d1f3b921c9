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


class Empty(Reply):
    """A request or a reply without a body."""


def http_options(url: str, api_key: str, timeout: float | None) -> dict[str, Any]:
    return {
        "base_url": f"{url.rstrip('/')}/",
        "headers": {"Authorization": f"Bearer {api_key}"},
        "timeout": httpx2.Timeout(timeout, connect=5),
        # Loading the trust store takes longer than a search, and plain HTTP has no use for it.
        "verify": not url.startswith("http://"),
    }


def path(*segments: str) -> str:
    # Dots are escaped too, or the HTTP client would read an id of `..` as the parent path.
    return "/".join(quote(segment, safe="").replace(".", "%2E") for segment in ("v1", *segments))


def collection_path(collection: str, *segments: str) -> str:
    return path("collections", collection, *segments)


def body(shape: BaseModel) -> dict[str, Any]:
    return shape.model_dump(mode="json", exclude_unset=True)


@dataclass(frozen=True)
class Call(Generic[Shape]):
    """One request, and the shape of its reply."""

    shape: type[Shape]
    method: str
    path: str
    json: object = None
    params: dict[str, Any] = field(default_factory=dict)
    idempotent: bool = True
    """Whether sending it twice has the same effect as sending it once."""
    options: dict[str, Any] = field(default_factory=dict)

    def request(self, http: httpx2.Client | httpx2.AsyncClient) -> httpx2.Request:
        return http.build_request(
            self.method, self.path, json=self.json, params=self.params, **self.options
        )

    def is_retryable(self, outcome: Outcome) -> bool:
        """Whether trying again could help, and is safe."""
        if isinstance(outcome, httpx2.TransportError):
            never_sent = isinstance(outcome, httpx2.ConnectError | httpx2.ConnectTimeout)
            return self.idempotent or never_sent
        # A 409 or a 500 from twinrank would only be repeated.
        return outcome.status_code in ((408, 429, 502, 503, 504) if self.idempotent else (429,))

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
    return Call(SearchReply, "POST", collection_path(collection, "search"), asked)


def read(collection: str, request: ReadRequest) -> Call[ReadReply]:
    return Call(ReadReply, "POST", collection_path(collection, "passages", "read"), body(request))


def feedback(collection: str, request: FeedbackRequest) -> Call[Empty]:
    return Call(Empty, "POST", collection_path(collection, "feedback"), body(request))


def upsert(collection: str, documents: Sequence[Document]) -> Call[UpsertResult]:
    batch = {"documents": list(map(body, documents))}
    return Call(UpsertResult, "POST", collection_path(collection, "documents"), batch)


def document(collection: str, document_id: str) -> Call[Document]:
    return Call(Document, "GET", collection_path(collection, "documents", document_id))


def patch_document(collection: str, document_id: str, patch: DocumentPatch) -> Call[Document]:
    return Call(Document, "PATCH", document(collection, document_id).path, body(patch))


def delete_document(collection: str, document_id: str) -> Call[Empty]:
    return Call(Empty, "DELETE", document(collection, document_id).path)
