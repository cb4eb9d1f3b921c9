"""A retriever for Rasa Pro's enterprise search policy."""

from typing import Any

from rasa.core.information_retrieval.information_retrieval import (
    InformationRetrieval,
    InformationRetrievalException,
    SearchResult,
    SearchResultList,
)

from twinrank.client import TwinrankError
from twinrank.integrations.connection import Connection


class TwinrankRetriever(InformationRetrieval):  # type: ignore[misc]
    """An unanswerable question gets no results, which starts Rasa's cannot-handle pattern.

    Rasa drops the metadata of an empty list, so `responses` can give a reason a text to return.
    """

    def connect(self, config: Any) -> None:
        options = config.kwargs
        fields = options.get("search", {})
        self._responses = options.get("responses") or {}
        if not isinstance(self._responses, dict) or not all(
            isinstance(text, str) for text in self._responses.values()
        ):
            raise ValueError("vector_store.responses must map reasons, such as small_talk, to text")
        self._connection = Connection(
            config.url, config.token, options["collection"], fields, abstain=True
        )

    async def search(
        self, query: str, tracker_state: dict[str, Any], threshold: float = 0.0
    ) -> Any:
        # No identity is taken from the tracker: a model may have filled its slots.
        try:
            found = await self._connection.search_async(query, min_score=threshold)
        except TwinrankError as error:
            raise InformationRetrievalException() from error
        results = [
            SearchResult(text=hit.text, metadata={"answer": hit.text} | metadata, score=hit.score)
            for hit, metadata in found.hits
        ]
        if response := self._responses.get(found.verdict.get("reason")):
            metadata = {"answer": response} | found.verdict
            results = [SearchResult(text=response, metadata=metadata, score=1.0)]
        return SearchResultList(results=results, metadata=found.verdict)
