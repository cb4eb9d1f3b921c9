"""The search that all the retrievers share: requests, filters and abstention."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from twinrank.client import AsyncClient, Client, SearchReply, SearchRequest
from twinrank.domain.search import Result

Hits = list[tuple[Result, dict[str, Any]]]
"""Each result, with the metadata that a framework's document should carry."""


@dataclass(frozen=True)
class Retrieval:
    hits: Hits
    verdict: dict[str, Any]
    """`answerable`, and `reason` and `unanswered` where they apply. It outlives abstention."""


@lru_cache(maxsize=16)
def _client(url: str, api_key: str) -> Client:
    return Client(url, api_key, timeout=30)


class Connection:
    """A collection, and the search fields that go with every query."""

    def __init__(
        self, url: str, api_key: str, collection: str, fields: Mapping[str, Any], abstain: bool
    ) -> None:
        self._address, self._collection = (url, api_key), collection
        self._fields, self._abstain = fields, abstain

    def search(self, query: str, **fields: Any) -> Retrieval:
        client = _client(*self._address)
        return self._retrieval(client.search(self._collection, self._request(query, fields)))

    async def search_async(self, query: str, **fields: Any) -> Retrieval:
        # A client belongs to one event loop, and frameworks start several.
        async with AsyncClient(*self._address, timeout=30) as client:
            return self._retrieval(
                await client.search(self._collection, self._request(query, fields))
            )

    def _request(self, query: str, fields: Mapping[str, Any]) -> SearchRequest:
        merged = {"highlight": False, **self._fields, **fields}
        if self._fields.get("filter") and "filter" in fields:
            # A call may narrow the retriever's filter, but not widen it.
            merged["filter"] = {"$and": [self._fields["filter"], fields["filter"] or {}]}
        return SearchRequest.checked(query=query, **merged)

    def _retrieval(self, reply: SearchReply) -> Retrieval:
        verdict = _verdict(reply)
        results = [] if self._abstain and not reply.answerable else reply.results
        hits = [(hit, hit.described() | {"score": hit.score} | verdict) for hit in results]
        return Retrieval(hits, verdict)


def _verdict(reply: SearchReply) -> dict[str, Any]:
    verdict: dict[str, Any] = {"answerable": reply.answerable}
    if reply.reason:
        verdict["reason"] = reply.reason
    if parts := {each.query: each.reason for each in reply.answers or () if not each.answerable}:
        verdict["unanswered"] = parts
    return verdict
