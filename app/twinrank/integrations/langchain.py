"""A LangChain retriever."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import Field, SecretStr

from twinrank.integrations.connection import Connection, Hits


class TwinrankRetriever(BaseRetriever):
    """`invoke` takes `k`, and any search field, such as `principals`."""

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
        return _documents(self._connection().search(query, **self._fields(k, fields)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, k: int | None = None, **fields: Any
    ) -> list[Document]:
        return _documents(await self._connection().search_async(query, **self._fields(k, fields)))

    def _fields(self, k: int | None, fields: dict[str, Any]) -> dict[str, Any]:
        return {"limit": k or self.k} | {name: fields[name] for name in fields.keys() - {"verbose"}}

    def _connection(self) -> Connection:
        key = self.api_key.get_secret_value()
        return Connection(self.url, key, self.collection, self.search_kwargs, self.abstain)


def _documents(hits: Hits) -> list[Document]:
    return [Document(hit.text, id=hit.passage_id, metadata=metadata) for hit, metadata in hits]
