"""The search that all the retrievers share: requests, filters and abstention."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from twinrank.client import AsyncClient, Client, SearchReply, SearchRequest
from twinrank.domain.search import Result

Hits = list[tuple[Result, dict[str, Any]]]
"""Each result, with the metadata that a framework's document should carry."""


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

    def search(self, query: str, **fields: Any) -> Hits:
        client = _client(*self._address)
        return self._hits(client.search(self._collection, self._request(query, fields)))

    async def search_async(self, query: str, **fields: Any) -> Hits:
        # A client belongs to one event loop, and frameworks start several.
        async with AsyncClient(*self._address, timeout=30) as client:
            return self._hits(await client.search(self._collection, self._request(query, fields)))

    def _request(self, query: str, fields: Mapping[str, Any]) -> SearchRequest:
        merged = {"highlight": False, **self._fields, **fields}
        if self._fields.get("filter") and "filter" in fields:
            # A call may narrow the retriever's filter, but not widen it.
            merged["filter"] = {"$and": [self._fields["filter"], fields["filter"] or {}]}
        return SearchRequest.checked(query=query, **merged)

    def _hits(self, reply: SearchReply) -> Hits:
        if self._abstain and not reply.answerable:
            return []
        verdict = {"answerable": reply.answerable}
        return [(hit, hit.described() | {"score": hit.score} | verdict) for hit in reply.results]
