"""Helpers that drive a real server over HTTP."""

import json
import socket
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx2

from twinrank.api.server import Server
from twinrank.settings import Settings

ROOT = Path(__file__).parents[1]
MODES = ("hybrid", "sparse", "dense")
EVERY_PATH = [{"mode": mode, "rerank": rerank} for mode in MODES for rerank in (True, False)]


def doc(id, text, metadata=None, **fields):
    return {"id": id, "text": text, "metadata": metadata or {}, **fields}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def problem(response, status):
    """The problem details of a refusal."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    body = ok(response, status)
    assert body["status"] == status
    assert body["code"]
    return body


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


class Site:
    """A running server, as its admin sees it."""

    def __init__(self, server):
        self.url = server.url
        self.service = server.service
        self.admin_key = server.service.admin_key
        self.http = httpx2.Client(base_url=self.url, headers=bearer(self.admin_key), timeout=120)

    def collection(self, *documents, name=None, **settings):
        collection = Collection(self, name or f"c{uuid.uuid4().hex[:12]}")
        ok(self.http.put(collection.path, json=settings))
        if documents:
            collection.put(*documents)
        return collection

    def key(self, role, collections=("*",), **fields):
        """The headers of a new key."""
        request = {"name": "test", "role": role, "collections": list(collections), **fields}
        return bearer(ok(self.http.post("/v1/keys", json=request), 201)["key"])

    def finished(self, job):
        def outcome():
            current = ok(self.http.get(f"/v1/jobs/{job['id']}"))
            return current if current["status"] not in ("queued", "running") else None

        return eventually(outcome, seconds=120)


class Collection:
    def __init__(self, site, name):
        self.site, self.http, self.name = site, site.http, name
        self.path = f"/v1/collections/{name}"

    def at(self, document_id):
        return f"{self.path}/documents/{quote(document_id, safe='').replace('.', '%2E')}"

    def post(self, *documents, **options):
        return self.http.post(f"{self.path}/documents", json={"documents": documents}, **options)

    def put(self, *documents):
        return ok(self.post(*documents))

    def enqueue(self, *documents):
        return ok(self.post(*documents, params={"wait": False}), 202)

    def get(self, document_id):
        return ok(self.http.get(self.at(document_id)))

    def patch(self, document_id, **changes):
        return ok(self.http.patch(self.at(document_id), json=changes))

    def delete(self, document_id):
        ok(self.http.delete(self.at(document_id)), 204)

    def ask(self, query, headers=None, **fields):
        return self.http.post(
            f"{self.path}/search", json={"query": query, **fields}, headers=headers
        )

    def search(self, query, headers=None, **fields):
        return ok(self.ask(query, headers, **fields))

    def read(self, passage_id, headers=None, **fields):
        request = {"passage_id": passage_id, **fields}
        return self.http.post(f"{self.path}/passages/read", json=request, headers=headers)

    def ids(self, query, headers=None, **fields):
        return [hit["document_id"] for hit in self.search(query, headers, **fields)["results"]]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@contextmanager
def hanging_up(site, path, request):
    """Sends a request, and leaves without its reply when the block ends."""
    body = json.dumps(request)
    lines = [f"POST {path} HTTP/1.1", f"Authorization: Bearer {site.admin_key}", "Host: x"]
    lines += [
        "Accept: application/json, text/event-stream",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
        "",
        body,
    ]
    with socket.create_connection(("127.0.0.1", site.http.base_url.port)) as caller:
        caller.sendall("\r\n".join(lines).encode())
        yield


@contextmanager
def serving(data_dir, **settings):
    settings = Settings(**{"data_dir": data_dir, "config_dir": ROOT / "config", **settings})
    with Server(settings, "127.0.0.1", 0).running() as server:
        site = Site(server)
        with site.http:
            yield site


class EmbedderTap:
    """Watches the real embedder, and can hold it back or make it fail."""

    def __init__(self, site, monkeypatch):
        self.texts = []
        self.failure = None
        self.reached = threading.Event()
        self._open = threading.Event()
        self._open.set()
        embedder = site.service.models.embedder(site.service.settings.embedding_model)
        real = embedder.embed_passages

        def embed_passages(texts):
            self.reached.set()
            assert self._open.wait(60)
            if self.failure:
                raise self.failure
            self.texts += texts
            return real(texts)

        monkeypatch.setattr(embedder, "embed_passages", embed_passages)

    @contextmanager
    def held(self):
        self.reached.clear()
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()
