"""Models on a Text Embeddings Inference server, or on one that speaks OpenAI's API."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import httpx2
import numpy as np

from twinrank.domain.errors import Unavailable
from twinrank.load import allowance
from twinrank.models.base import Embedder, Floats, ModelCard, unit_vectors
from twinrank.settings import RemoteModel

_BATCH = 32
_ATTEMPTS = 3
_TIMEOUT_SECONDS = 60


class _Remote:
    def __init__(self, remote: RemoteModel, card: ModelCard) -> None:
        self.card = card
        self._remote = remote
        headers = (
            {"Authorization": f"Bearer {remote.api_key.get_secret_value()}"}
            if remote.api_key
            else {}
        )
        self._http = httpx2.Client(base_url=str(remote.url), headers=headers)

    def _in_batches(self, route: str, field: str, texts: Sequence[str], **fields: Any) -> list[Any]:
        """One value a text, in order. A batch that the server finds too large is halved."""
        if len(texts) <= _BATCH:
            response = self._post(route, {field: list(texts), **fields})
            if response.is_success:
                return self._values(response, len(texts))
            if response.status_code not in (413, 422) or len(texts) == 1:
                raise self._failure(
                    f"answered {response.status_code}", lasting=response.status_code < 429
                )
        middle = len(texts) // 2
        halves = texts[:middle], texts[middle:]
        return [
            value for half in halves for value in self._in_batches(route, field, half, **fields)
        ]

    def _post(self, route: str, body: dict[str, Any]) -> httpx2.Response:
        budget = allowance()
        for attempt in range(_ATTEMPTS):
            time.sleep(0.1 * attempt**2)
            budget.check()
            try:
                timeout = min(_TIMEOUT_SECONDS, budget.deadline - time.monotonic())
                response = self._http.post(route, json=body, timeout=max(timeout, 0.01))
            except httpx2.TransportError:
                continue
            if response.status_code < 429:
                return response
        raise self._failure("is down or overloaded", lasting=False)

    def _values(self, response: httpx2.Response, count: int) -> list[Any]:
        try:
            content = response.json()
            items = content["data"] if isinstance(content, dict) else content
            if items and isinstance(items[0], dict):
                by_index = {
                    item["index"]: item.get("embedding", item.get("score")) for item in items
                }
                items = [by_index[index] for index in range(len(items))]
            if len(items) == count and np.isfinite(np.array(items, np.float32)).all():
                return list(items)
        except (ValueError, LookupError, TypeError):
            pass
        raise self._failure("gave a reply that does not fit the request", lasting=True)

    def _failure(self, cause: str, *, lasting: bool) -> Unavailable:
        code = "model_failed" if lasting else "model_server_unavailable"
        return Unavailable(f"the server of {self.card.name} {cause}", code=code)


class RemoteEmbedder(_Remote, Embedder):
    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return self._embed([self.card.query_prompt + text for text in texts])

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self._embed([self.card.passage_prompt + text for text in texts])

    def _embed(self, texts: list[str]) -> Floats:
        filled = [text or " " for text in texts]
        if self._remote.api == "tei":
            vectors = self._in_batches("embed", "inputs", filled, truncate=True)
        else:
            vectors = self._in_batches(
                "embeddings", "input", filled, model=self.card.name, encoding_format="float"
            )
        if self.card.dimension not in (1, len(vectors[0])):
            raise self._failure("gave vectors of another width than before", lasting=True)
        return unit_vectors(np.array(vectors, np.float32))


class RemoteReranker(_Remote):
    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        logits = []
        for query, group in groupby(pairs, key=lambda pair: pair[0]):
            texts = [text or " " for _, text in group]
            logits += self._in_batches(
                "rerank", "texts", texts, query=query, raw_scores=True, truncate=True
            )
        return np.array(logits, np.float32)
