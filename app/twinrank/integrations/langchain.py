"""A LangChain retriever."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import Field, SecretStr

from twinrank.integrations.connection import Connection, Hits

VERDICT_EVENT = "twinrank_verdict"


class TwinrankRetriever(BaseRetriever):
    """`invoke` takes `k`, and any search field, such as `principals`.

    Each search sends its verdict as a custom event, which arrives even when no document does.
    """

    url: str
    api_key: SecretStr
    collection: str
    k: int = 5
    search_kwargs: dict[str, Any] = Field(default_factory=dict)
    abstain: bool = False
    """Return nothing when the question is not answerable."""

    def _get_relevant_documents(
        self, query: str, *, run_manager: Any, k: int | None = None, **fields: Any
    ) -> list[Document]:
        found = self._connection().search(query, **self._fields(k, fields))
        run_manager.get_child().on_custom_event(VERDICT_EVENT, found.verdict, run_manager.run_id)
        return _documents(found.hits)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, k: int | None = None, **fields: Any
    ) -> list[Document]:
        found = await self._connection().search_async(query, **self._fields(k, fields))
        callbacks = run_manager.get_child()
        await callbacks.on_custom_event(VERDICT_EVENT, found.verdict, run_manager.run_id)
        return _documents(found.hits)

    def _fields(self, k: int | None, fields: dict[str, Any]) -> dict[str, Any]:
        return {"limit": k or self.k} | {name: fields[name] for name in fields.keys() - {"verbose"}}

    def _connection(self) -> Connection:
        key = self.api_key.get_secret_value()
        return Connection(self.url, key, self.collection, self.search_kwargs, self.abstain)


def _documents(hits: Hits) -> list[Document]:
    return [Document(hit.text, id=hit.passage_id, metadata=metadata) for hit, metadata in hits]
