"""A language model behind OpenAI's chat-completions API, asked for one JSON reply at a time."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

from twinrank import outbound
from twinrank.domain import limits
from twinrank.domain.errors import Unavailable
from twinrank.load import allowance, searches
from twinrank.retries import Outcome, retry_after
from twinrank.settings import ChatEndpoint

# OpenAI's reasoning models refuse `max_tokens`, and spend this limit on their reasoning too.
_DEFAULT_PARAMETERS = {"temperature": 0, "max_completion_tokens": 1024}
_LONGEST_PAUSE_SECONDS = 60
_HINTS = {
    400: "check its model and parameters",
    401: "check its api_key",
    403: "check its api_key",
    404: "check its model, and that its url ends in /v1",
}

log = logging.getLogger(__name__)


class ChatModel:
    """It never retries, since a search is waiting and has a verdict of its own to fall back on."""

    def __init__(self, endpoint: ChatEndpoint) -> None:
        self._endpoint = endpoint
        base, key = httpx2.URL(str(endpoint.url)), endpoint.api_key
        # Joined by hand to keep a query string, such as Azure's `api-version`.
        self._url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
        self._http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=None,
            limits=httpx2.Limits(max_connections=None),
        )
        self._parameters: dict[str, Any] = _DEFAULT_PARAMETERS | endpoint.parameters
        self._paused_until = 0.0
        self._calls: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Whether the current tenant may make a call now. It holds the call's place if so."""
        tenant = allowance().tenant
        with self._lock:
            self._calls[tenant] += 1
            has_room = self._calls[tenant] <= self._endpoint.max_calls
        try:
            yield has_room and time.monotonic() >= self._paused_until
        finally:
            with self._lock:
                self._calls -= {tenant: 1}

    def complete(self, instructions: str, data: str, schema: dict[str, Any], seconds: float) -> str:
        """The reply's text. A server may ignore `schema`, so the caller must check it."""
        shape = {"name": "reply", "strict": True, "schema": schema}
        body = {
            "response_format": {"type": "json_schema", "json_schema": shape},
            **self._parameters,
            "model": self._endpoint.model,
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": data},
            ],
        }
        sent = {name: value for name, value in body.items() if value is not None}
        request = self._http.build_request("POST", self._url, json=sent)
        with searches.waiting():
            outcome = outbound.send(self._http, request, seconds)
        if isinstance(outcome, httpx2.Response) and outcome.is_success:
            return _unwrapped(_content(outcome))
        self._adapt_to(outcome)
        hint = _HINTS.get(outcome.status_code) if isinstance(outcome, httpx2.Response) else None
        raise failure(outbound.describe(outcome) + (f"; {hint}" if hint else ""))

    def _adapt_to(self, refusal: Outcome) -> None:
        if pause := min(retry_after(refusal), _LONGEST_PAUSE_SECONDS):
            self._paused_until = time.monotonic() + pause
        # OpenAI's reasoning models take no temperature but their own.
        if _field(refusal, "error", "param") == "temperature":
            log.warning("The language model refuses a temperature, so later calls leave it out")
            self._parameters = self._parameters | {"temperature": None}


def failure(cause: str) -> Unavailable:
    """`cause` is logged, so it must quote neither the request nor the reply."""
    return Unavailable(f"the language model's server {cause}", code="model_failed")


def _content(response: httpx2.Response) -> str:
    if _field(response, "choices", 0, "finish_reason") == "length":
        raise failure("ran out of tokens; raise max_completion_tokens, or turn reasoning off")
    content = _field(response, "choices", 0, "message", "content")
    if not isinstance(content, str):
        raise failure("gave a reply with no text")
    return content


def _unwrapped(content: str) -> str:
    """Without reasoning and a code fence. Some chat templates open `<think>` in the prompt."""
    text = content.rpartition("</think>")[2].strip()
    if text.startswith("```") and text.endswith("```"):
        return text.strip("`").removeprefix("json").strip()
    return text


def _field(outcome: Outcome, *path: str | int) -> Any:
    if isinstance(outcome, httpx2.Response) and len(outcome.content) <= limits.MIB:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = outcome.json()
            for step in path:
                value = value[step]
            return value
    return None
