"""The asyncio client: searching, reading and writing. `Client` has the rest of the API."""

import asyncio
from collections.abc import Sequence
from typing import Self

import httpx2

from twinrank.client import calls
from twinrank.client.calls import Call, Shape
from twinrank.domain.documents import Document, DocumentPatch, UpsertResult
from twinrank.domain.labels import FeedbackRequest
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.search import ReadRequest, SearchReply, SearchRequest
from twinrank.retries import Outcome, Retries


class AsyncClient:
    """A call that still fails after its retries raises the server's `TwinrankError`."""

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
        return await self._send(calls.search(collection, request))

    async def read(self, collection: str, request: ReadRequest) -> list[IndexedPassage]:
        return (await self._send(calls.read(collection, request))).passages

    async def offer_feedback(self, collection: str, request: FeedbackRequest) -> None:
        await self._send(calls.feedback(collection, request))

    async def upsert(self, collection: str, documents: Sequence[Document]) -> UpsertResult:
        return await self._send(calls.upsert(collection, documents))

    async def document(self, collection: str, document_id: str) -> Document:
        return await self._send(calls.document(collection, document_id))

    async def patch_document(
        self, collection: str, document_id: str, patch: DocumentPatch
    ) -> Document:
        return await self._send(calls.patch_document(collection, document_id, patch))

    async def delete_document(self, collection: str, document_id: str) -> None:
        await self._send(calls.delete_document(collection, document_id))

    async def _send(self, call: Call[Shape]) -> Shape:
        retries = Retries(call.is_retryable, self._retries)
        while True:
            outcome: Outcome
            try:
                outcome = await self._http.send(call.request(self._http))
            except httpx2.TransportError as error:
                outcome = error
            if (pause := retries.pause_after(outcome)) is None:
                return call.read(outcome, self._url)
            await asyncio.sleep(pause)
