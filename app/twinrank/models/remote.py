"""Models on a Text Embeddings Inference server, or on one that speaks OpenAI's API."""

import hashlib
import math
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import httpx2
import numpy as np

from twinrank import outbound
from twinrank.domain.errors import Unavailable
from twinrank.load import allowance
from twinrank.models.base import Embedder, Floats, ModelCard, unit_vectors
from twinrank.retries import LONGEST_PAUSE_SECONDS, Outcome, Retries, retry_after
from twinrank.settings import RemoteModel

_BATCH = 32
_RETRIES = 3
_ATTEMPT_SECONDS = 60
_BATCH_SECONDS = 150
# The rest of a search's time is left for answering without this model.
_SHARE_OF_DEADLINE = 0.8
_MAX_LEFTOVERS = 2048
# OpenAI's SDK retries the first three, and TEI sends 424 when its backend has failed.
_TRANSIENT = (408, 409, 429, 424)
_TOO_LARGE = (400, 413, 422)
# OpenAI sends these with 429 too, but waiting does not help.
_OUT_OF_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|\w+_(spend|usage)_limit_exceeded"
)


class _ModelServer:
    def __init__(
        self, remote: RemoteModel, card: ModelCard, longest_pause: float = LONGEST_PAUSE_SECONDS
    ) -> None:
        """A longer pause than `longest_pause` is left to the caller, as `retry_after`."""
        self.card = card
        self._remote = remote
        self._longest_pause = longest_pause
        key = remote.api_key
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        self._http = httpx2.AsyncClient(
            base_url=str(remote.url), headers=headers, timeout=httpx2.Timeout(None, connect=5)
        )

    def _in_batches(
        self, route: str, field: str, texts: Sequence[str], **fields: Any
    ) -> Iterator[Any]:
        """One value a text, in order. A batch that the server finds too large is halved."""
        done, size = 0, _BATCH
        while batch := list(texts[done : done + size]):
            outcome = self._post(route, {field: batch, **fields})
            if isinstance(outcome, httpx2.Response) and outcome.is_success:
                yield from self._values(outcome, len(batch))
                done += len(batch)
            elif _is_too_large(outcome) and len(batch) > 1:
                size = (len(batch) + 1) // 2
            else:
                raise self._refusal(outcome)

    def _post(self, route: str, body: dict[str, Any]) -> Outcome:
        budget = allowance()
        seconds = min(_BATCH_SECONDS, _SHARE_OF_DEADLINE * budget.remaining())
        end = time.monotonic() + seconds
        request = self._http.build_request("POST", route, json=body)
        retries = Retries(_is_retryable, _RETRIES, self._longest_pause, deadline=end)
        while True:
            timeout = min(_ATTEMPT_SECONDS, end - time.monotonic())
            outcome = outbound.send(self._http, request, timeout)
            if (pause := retries.pause_after(outcome)) is None:
                return outcome
            budget.sleep(pause)

    def _values(self, response: httpx2.Response, count: int) -> Floats:
        with suppress(ValueError, LookupError, TypeError, OverflowError):
            content = response.json()
            items = content["data"] if isinstance(content, dict) else content
            if items and isinstance(items[0], dict):
                by_index = {
                    item["index"]: item.get("embedding", item.get("score")) for item in items
                }
                items = [by_index[index] for index in range(len(items))]
            values = np.array(items, np.float32)
            if len(values) == count and np.isfinite(values).all() and self._fits(values):
                return values
        raise self._failure("gave a reply that does not fit the request or the model")

    def _fits(self, values: Floats) -> bool:
        return values.ndim == 1

    def _refusal(self, outcome: Outcome) -> Unavailable:
        cause = outbound.describe(outcome)
        if _is_retryable(outcome):
            return Unavailable(
                f"the server of {self.card.name} {cause}; try again later",
                code="model_server_unavailable",
                retry_after=max(math.ceil(retry_after(outcome)), 1),
            )
        if _is_out_of_quota(outcome):
            cause += ": the account's quota is used up"
        elif isinstance(outcome, httpx2.Response) and outcome.status_code in (401, 403):
            cause += "; check its api_key"
        return self._failure(cause)

    def _failure(self, cause: str) -> Unavailable:
        return Unavailable(f"the server of {self.card.name} {cause}", code="model_failed")


class RemoteEmbedder(_ModelServer, Embedder):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Vectors from calls that failed partway, by text hash, so a retry does not pay twice.
        self._leftovers: dict[bytes, Floats] = {}
        self._lock = threading.Lock()

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return self._embed([self.card.query_prompt + text for text in texts])

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self._embed([self.card.passage_prompt + text for text in texts])

    def _embed(self, texts: list[str]) -> Floats:
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with self._lock:
            vectors = {key: self._leftovers.pop(key) for key in keys if key in self._leftovers}
        missing = {
            key: text or " " for key, text in zip(keys, texts, strict=True) if key not in vectors
        }
        try:
            for key, vector in zip(
                missing, self._request_vectors(list(missing.values())), strict=True
            ):
                vectors[key] = vector
        except Exception:
            with self._lock:
                self._leftovers = dict(list((self._leftovers | vectors).items())[-_MAX_LEFTOVERS:])
            raise
        return unit_vectors(np.array([vectors[key] for key in keys], np.float32))

    def _request_vectors(self, texts: list[str]) -> Iterator[Floats]:
        if self._remote.api == "tei":
            return self._in_batches("embed", "inputs", texts, truncate=True)
        return self._in_batches(
            "embeddings", "input", texts, model=self.card.name, encoding_format="float"
        )

    def _fits(self, values: Floats) -> bool:
        # The width is 1 until the model has been measured.
        is_as_wide = values.ndim == 2 and self.card.dimension in (1, values.shape[1])
        return is_as_wide and bool(values.any(axis=1).all())


class RemoteReranker(_ModelServer):
    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        logits: list[float] = []
        for query, group in groupby(pairs, key=lambda pair: pair[0]):
            texts = [text or " " for _, text in group]
            logits += self._in_batches(
                "rerank", "texts", texts, query=query, raw_scores=True, truncate=True
            )
        return np.array(logits, np.float32)


def _is_retryable(outcome: Outcome) -> bool:
    if isinstance(outcome, httpx2.TransportError):
        return True
    is_transient = outcome.status_code in _TRANSIENT or outcome.is_server_error
    return is_transient and not (_is_out_of_quota(outcome) or _is_too_large(outcome))


def _is_too_large(outcome: Outcome) -> bool:
    # OpenAI answers 429 to a request that is larger than a whole minute's limit.
    return isinstance(outcome, httpx2.Response) and (
        outcome.status_code in _TOO_LARGE
        or _error(outcome, "message").startswith("Request too large")
    )


def _is_out_of_quota(outcome: Outcome) -> bool:
    return any(_OUT_OF_QUOTA.fullmatch(_error(outcome, field)) for field in ("code", "type"))


def _error(outcome: Outcome, field: str) -> str:
    """A field of an error in OpenAI's shape."""
    if isinstance(outcome, httpx2.Response):
        with suppress(ValueError, LookupError, TypeError):
            return str(outcome.json()["error"][field])
    return ""
