"""The asyncio client: what a bot needs while it serves. Administration is in `Client`."""

from collections.abc import Sequence
from typing import Self

import httpx2
import tenacity

from twinrank.client import calls
from twinrank.client.calls import Call, Shape
from twinrank.domain.documents import Document, DocumentPatch, UpsertResult
from twinrank.domain.labels import FeedbackRequest
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.search import ReadRequest, SearchReply, SearchRequest
from twinrank.retries import Outcome, policy


class AsyncClient:
    """Failures raise the `TwinrankError` that the server sent, once the retries are spent."""

    def __init__(
        self, url: str, api_key: str, timeout: float | None = 600, retries: int = 2
    ) -> None:
        self._url, self._retries = url, retries
        self._http = httpx2.AsyncClient(**calls.http_options(url, api_key, timeout))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def search(self, collection: str, request: SearchRequest | str) -> SearchReply:
        return await self._do(calls.search(collection, request))

    async def read(self, collection: str, request: ReadRequest) -> list[IndexedPassage]:
        return (await self._do(calls.read(collection, request))).passages

    async def offer_feedback(self, collection: str, request: FeedbackRequest) -> None:
        await self._do(calls.feedback(collection, request))

    async def upsert(self, collection: str, documents: Sequence[Document]) -> UpsertResult:
        return await self._do(calls.upsert(collection, documents))

    async def document(self, collection: str, document_id: str) -> Document:
        return await self._do(calls.document(collection, document_id))

    async def patch_document(
        self, collection: str, document_id: str, patch: DocumentPatch
    ) -> Document:
        return await self._do(calls.patch_document(collection, document_id, patch))

    async def delete_document(self, collection: str, document_id: str) -> None:
        await self._do(calls.delete_document(collection, document_id))

    async def _do(self, call: Call[Shape]) -> Shape:
        async def send() -> Outcome:
            try:
                return await self._http.send(call.request(self._http))
            except httpx2.TransportError as error:
                return error

        retrying = tenacity.AsyncRetrying(**policy(call.may_pass, self._retries + 1))
        return call.read(await retrying(send), self._url)
