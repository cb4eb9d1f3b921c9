"""A LlamaIndex retriever."""

from typing import Any

from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from twinrank.integrations.connection import Connection, Retrieval


class VerdictEvent(BaseEvent):  # type: ignore[misc]
    """Sent for each search, so that a handler learns the verdict even when no node is returned."""

    query: str
    verdict: dict[str, Any]

    @classmethod
    def class_name(cls) -> str:
        return "TwinrankVerdictEvent"


class TwinrankRetriever(BaseRetriever):  # type: ignore[misc]
    """Other keywords are search fields, such as `limit` and `principals`."""

    def __init__(
        self, url: str, api_key: str, collection: str, *, abstain: bool = False, **fields: Any
    ) -> None:
        super().__init__()
        self._connection = Connection(url, api_key, collection, fields, abstain)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _reported(query_bundle, self._connection.search(query_bundle.query_str))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _reported(query_bundle, await self._connection.search_async(query_bundle.query_str))


def _reported(query: QueryBundle, found: Retrieval) -> list[NodeWithScore]:
    """Send the verdict to the event handlers, and return the nodes."""
    get_dispatcher(__name__).event(VerdictEvent(query=query.query_str, verdict=found.verdict))
    return [
        NodeWithScore(
            node=TextNode(id_=hit.passage_id, text=hit.text, metadata=metadata), score=hit.score
        )
        for hit, metadata in found.hits
    ]
