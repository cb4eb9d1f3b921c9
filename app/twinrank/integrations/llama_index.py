"""A LlamaIndex retriever."""

from typing import Any

from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from twinrank.integrations.connection import Connection, Hits


class TwinrankRetriever(BaseRetriever):  # type: ignore[misc]
    """Other keywords are search fields, such as `limit` and `principals`."""

    def __init__(
        self, url: str, api_key: str, collection: str, *, abstain: bool = False, **fields: Any
    ) -> None:
        super().__init__()
        self._connection = Connection(url, api_key, collection, fields, abstain)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(self._connection.search(query_bundle.query_str))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(await self._connection.search_async(query_bundle.query_str))


def _nodes(hits: Hits) -> list[NodeWithScore]:
    return [
        NodeWithScore(
            node=TextNode(id_=hit.passage_id, text=hit.text, metadata=metadata), score=hit.score
        )
        for hit, metadata in hits
    ]
