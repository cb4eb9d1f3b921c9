"""A model server that is limited, failing or hanging, and the Python client's retries."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from twinrank import load, retries
from twinrank.client import AsyncClient, Client
from twinrank.domain.errors import Conflict, TooManyRequests, Unavailable
from twinrank.models.base import ModelCard
from twinrank.models.remote import RemoteEmbedder
from twinrank.settings import RemoteModel

TEXTS = [str(n) for n in range(900)]


class Api(ThreadingHTTPServer):
    """Embeds a number as `[1, number]`, and allows `limit` texts a period."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.limit, self.period, self.used = 10_000, "5", 0
        self.faults, self.billed, self.calls = [], [], 0
        self.reached, self.hung_up = threading.Event(), threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        api = self.server
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("input")
        api.calls += 1
        if api.faults:
            fault = api.faults.pop(0)
            return fault(self) if callable(fault) else self.reply(*fault)
        if len(texts) > api.limit:
            return self.reply(429, {"error": {"message": "Request too large for the model"}})
        if api.used + len(texts) > api.limit:
            return self.reply(429, {"error": {"code": "rate_limit_exceeded"}}, api.period)
        api.used += len(texts)
        api.billed += texts
        data = [{"index": n, "embedding": [1, int(text)]} for n, text in enumerate(texts)]
        return self.reply(200, {"data": data})

    def reply(self, status, content=None, retry_after=None):
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def hang(self):
        self.server.reached.set()
        self.rfile.read(1)
        self.server.hung_up.set()

    def drop(self):
        pass

    def log_message(self, *_):
        pass


class Skipping(load.Allowance):
    """Notes each pause, and starts the API's next period in its place."""

    def __init__(self, api, **fields):
        super().__init__(**fields)
        self.api, self.pauses = api, []

    def sleep(self, seconds):
        self.pauses.append(seconds)
        self.api.used = 0


@pytest.fixture
def api():
    with Api() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def embed(api):
    card = ModelCard(name="m", revision="r", runtime="remote", max_tokens=64, inputs=[])
    embedder = RemoteEmbedder(RemoteModel(url=api.url, model="m", api="openai"), card)

    def run(texts, allowance=None):
        with load.Work().doing(allowance or Skipping(api)):
            return [str(round(y / x)) for x, y in embedder.embed_passages(texts)]

    return run


@pytest.mark.parametrize("limit", [600, 20])
def test_a_rate_limit_is_waited_out_and_no_text_is_billed_twice(api, embed, limit):
    api.limit, allowance, texts = limit, Skipping(api), TEXTS[: limit * 3 // 2]
    assert embed(texts, allowance) == api.billed == texts
    assert [int(pause) for pause in allowance.pauses] == [5]


def test_a_long_wait_is_left_to_the_caller_and_finished_vectors_are_kept(api, embed):
    api.limit, api.period = 600, "60"
    with pytest.raises(Unavailable, match="answered 429") as refusal:
        embed(TEXTS)
    assert (refusal.value.code, refusal.value.retry_after) == ("model_server_unavailable", 60)
    api.used = 0
    assert embed(TEXTS) == api.billed == TEXTS


@pytest.mark.parametrize("fault", [(408,), (409,), (424,), (429,), (500,), (503,), Handler.drop])
def test_a_passing_fault_is_tried_again_and_then_reported(api, embed, fault):
    api.faults, allowance = [fault] * 7, Skipping(api)
    cause = "cannot be reached" if callable(fault) else f"answered {fault[0]}"
    with pytest.raises(Unavailable, match=cause) as refusal:
        embed(["1"], allowance)
    assert refusal.value.code == "model_server_unavailable"
    first, second, third = allowance.pauses
    assert 0.25 <= first <= second < third
    assert embed(["1"]) == ["1"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((401,), "answered 401; check its api_key"),
        ((404,), "answered 404"),
        ((429, {"error": {"type": "insufficient_quota", "code": None}}), "quota"),
        ((429, {"error": {"code": "project_spend_limit_exceeded"}}), "quota"),
        ((200, [0.5]), "does not fit"),
        ((200, [[0, 0]]), "does not fit"),
    ],
)
def test_a_lasting_fault_is_not_tried_again(api, embed, fault, cause):
    api.faults = [fault]
    with pytest.raises(Unavailable, match=cause) as refusal:
        embed(["1"])
    assert (refusal.value.code, api.calls) == ("model_failed", 1)


def test_no_pause_reaches_past_a_deadline(api, embed):
    api.faults, allowance = [(429, None, "9")], Skipping(api, deadline=time.monotonic() + 9)
    with pytest.raises(Unavailable) as refusal:
        embed(["1"], allowance)
    assert (refusal.value.retry_after, allowance.pauses) == (9, [])


def test_abandoned_work_hangs_up_on_a_server_that_hangs(api, embed):
    api.faults, allowance = [Handler.hang], load.Allowance()
    threading.Thread(
        target=lambda: api.reached.wait(30) and allowance.abandon(Conflict("cancelled"))
    ).start()
    with pytest.raises(Conflict):
        embed(["1"], allowance)
    assert api.hung_up.wait(30)
    assert api.calls == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, 1.5),
        ({"Retry-After": formatdate(90, usegmt=True), "Date": formatdate(60, usegmt=True)}, 30),
        ({"Retry-After": "Thu Jan  1 00:01:30 1970", "Date": formatdate(60, usegmt=True)}, 30),
        ({"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, 86_400),
        *(({"Retry-After": odd}, 0) for odd in ("-1", "nan", "soon", "", formatdate(0))),
        ({"Retry-After": "inf"}, 86_400),
    ],
)
def test_retry_after_in_each_form(headers, seconds):
    assert retries.retry_after(httpx2.Response(429, headers=headers)) == seconds


async def test_both_clients_retry_and_leave_a_long_wait_to_their_caller(api):
    api.faults = [(503,), (429, None, "60")] * 2
    with Client(api.url, "key") as client, pytest.raises(TooManyRequests) as blocking:
        client.search("kb", "refund")
    async with AsyncClient(api.url, "key") as client:
        with pytest.raises(TooManyRequests) as awaited:
            await client.search("kb", "refund")
    assert (blocking.value.retry_after, awaited.value.retry_after, api.calls) == (60, 60, 4)
