"""One collection abuses each route in turn, while another searches and revokes. Then SIGTERM."""

import argparse
import itertools
import json
import random
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import numpy as np

from bench import servers
from bench.lab import table
from bench.timing import seconds
from twinrank import demo

_COPIES = 100
_ABUSER, _VICTIM = "/v1/collections/abuser", "/v1/collections/demo"
_ARTICLES = [each.model_dump(mode="json") for each in demo.documents()]
_QUESTIONS = [each.model_dump(mode="json") for each in demo.labelled_sets()["default"]]
_WORDS = " ".join(each["text"] for each in _ARTICLES).split()
_JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@dataclass(frozen=True)
class Abuse:
    path: str
    body: Callable[[int], Any]
    """Gives the nth request's body. Bytes are sent as a file."""
    clients: int = 8
    method: str = "POST"
    pause: float = 0
    stretch: int = 1
    """How many times the usual duration it needs, to get through all its steps."""


def _prose(seed: int, words: int) -> str:
    return " ".join(random.Random(seed).choices(_WORDS, k=words))


def _chinese(seed: int, length: int) -> str:
    return "".join(map(chr, random.Random(seed).choices(range(0x4E00, 0x6000), k=length)))


def _batch(seed: int, size: int, prefix: str = "") -> dict[str, Any]:
    texts = ((f"{prefix or seed}-{n}", _prose(seed * size + n, 300)) for n in range(size))
    return {"documents": [{"id": key, "text": text} for key, text in texts]}


def _copies(number: int, **metadata: Any) -> list[dict[str, Any]]:
    """They need no embedding, so they reach the store and the indexes at full speed."""
    own = ({"id": f"{number}/{a['id']}", "access": {}} for a in _ARTICLES)
    return [
        article | fields | {"metadata": {"path": fields["id"], **metadata}}
        for article, fields in zip(_ARTICLES, own, strict=True)
    ]


def _copies_batch(seed: int) -> dict[str, Any]:
    batches = (_copies(n, seed=seed) for n in range(1000 // len(_ARTICLES)))
    return {"documents": list(itertools.chain(*batches))}


def _sheet(seed: int) -> bytes:
    rows = (f"r{seed}-{n},Is it so?,It is so." for n in range(20_000))
    return "\n".join(["id,question,answer", *rows]).encode()


def _mcp(seed: int) -> dict[str, Any]:
    call = {"name": "search", "arguments": {"query": _prose(seed, 30)}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}


_SEARCH = f"{_ABUSER}/search"
_BROAD = {"$and": [{"path": {"$contains": "/"}}] * 100}
_ABUSES = {
    "searches, 40 clients": Abuse(_SEARCH, lambda n: {"query": _prose(n, 8)}, 40),
    "nine long Chinese queries": Abuse(
        _SEARCH,
        lambda n: {
            "query": _chinese(n, 600),
            "queries": [_chinese(n + k, 600) for k in range(1, 9)],
        },
    ),
    "the largest budget": Abuse(
        _SEARCH, lambda n: {"query": _prose(n, 8), "limit": 100, "max_tokens": 100_000}
    ),
    "100 broad filter clauses": Abuse(_SEARCH, lambda n: {"query": _prose(n, 8), "filter": _BROAD}),
    "MCP": Abuse("/mcp", _mcp, 16),
    "rerank, 1,000 texts": Abuse(
        "/v1/rerank", lambda n: {"query": "refund", "documents": [_prose(n, 200)] * 1000}
    ),
    "upserts of new text": Abuse(f"{_ABUSER}/documents", lambda n: _batch(n, 200), 24),
    "upserts of the same ids": Abuse(f"{_ABUSER}/documents", lambda n: _batch(n, 200, "same"), 30),
    "queued upserts": Abuse(f"{_ABUSER}/documents?wait=false", lambda n: _batch(n, 200), 4),
    "upserts of 1,000 known texts": Abuse(f"{_ABUSER}/documents", _copies_batch, 4),
    "sheets of 20,000 rows": Abuse(f"{_ABUSER}/files", _sheet, 2, stretch=6),
    "patches": Abuse(
        f"{_ABUSER}/documents/0/store/returns", lambda n: {"metadata": {"n": n}}, 24, "PATCH"
    ),
    "pages of documents": Abuse(f"{_ABUSER}/documents?limit=1000", lambda _: None, 8, "GET"),
    "feedback": Abuse(
        f"{_ABUSER}/feedback",
        lambda n: {"search_id": "1", "query": _prose(n, 8), "passage_id": "1", "helpful": True},
        24,
    ),
    "evaluations": Abuse(f"{_ABUSER}/evaluations", lambda _: {"questions": _QUESTIONS}, 1, pause=1),
    "audits": Abuse(f"{_ABUSER}/audits", lambda _: {}, 1, pause=1),
    "a reindex": Abuse(
        f"{_ABUSER}/reindex", lambda _: {"chunking": {"max_tokens": 128}}, 1, pause=1
    ),
    "compactions": Abuse(f"{_ABUSER}/compactions", lambda _: None, 1, pause=1),
}
_BODIES = 8


def _prepare(data_dir: Path) -> str:
    """Returns the abuser's key."""
    if not data_dir.exists():
        with servers.twinrank(data_dir, "demo") as server:
            server.http.put(_ABUSER)
            for number in range(_COPIES):
                server.http.post(f"{_ABUSER}/documents", json={"documents": _copies(number)})
            grant = {"name": "abuser", "role": "admin", "collections": ["abuser"]}
            (data_dir / "abuser.key").write_text(
                server.http.post("/v1/keys", json=grant).json()["key"]
            )
    return (data_dir / "abuser.key").read_text()


def _start(abuse: Abuse, url: httpx2.URL, key: str, statuses: Counter[int]) -> None:
    """The clients run until the server has gone. Their bodies are made first, to cost little."""
    requests: list[dict[str, Any]] = [
        {"files": {"file": ("rows.csv", body)}}
        if isinstance(body, bytes)
        else {"content": None if body is None else json.dumps(body).encode(), "headers": _JSON}
        for body in map(abuse.body, range(max(abuse.clients, _BODIES)))
    ]
    turns = itertools.cycle(requests)
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    http = httpx2.Client(
        base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=None, limits=limits
    )

    def keep_asking() -> None:
        while True:
            try:
                reply = http.request(abuse.method, abuse.path, **next(turns))
            except httpx2.TransportError:
                return
            statuses[reply.status_code] += 1
            time.sleep(abuse.pause or (0 if reply.is_success else 0.2))

    for _ in range(abuse.clients):
        threading.Thread(target=keep_asking, daemon=True).start()


def _victim(http: httpx2.Client, duration: float) -> tuple[float, int, list[int]]:
    """The searches' p95 and how many were degraded; the slowest revocation in each collection."""
    end, searches, degraded = time.monotonic() + duration, [], []

    def revoke(route: str) -> int:
        times = []
        for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            rule = {"access": {"deny": [f"user:{number}"]}}
            times.append(seconds(partial(http.patch, route, json=rule)))
            time.sleep(0.8)
        return round(max(times) * 1000)

    def search(query: str) -> None:
        degraded.extend(http.post(f"{_VICTIM}/search", json={"query": query}).json()["degraded"])

    routes = f"{_VICTIM}/documents/store/returns", f"{_ABUSER}/documents/99/store/returns"
    with ThreadPoolExecutor() as revokers:
        slowest = revokers.map(revoke, routes)
        questions = itertools.cycle(_QUESTIONS)
        while time.monotonic() < end:
            searches.append(seconds(partial(search, next(questions)["query"])))
            time.sleep(0.1)
        return float(np.percentile(searches, 95)) * 1000, len(degraded), list(slowest)


def _rows(work: Path, names: list[str], duration: float) -> Iterator[list[object]]:
    key, idle = _prepare(work / "prepared"), 0.0
    for name in ["idle", *names]:
        shutil.rmtree(work / "abused", ignore_errors=True)
        server = servers.twinrank(shutil.copytree(work / "prepared", work / "abused"))
        server.start()
        _victim(server.http, 1)
        statuses: Counter[int] = Counter()
        if abuse := _ABUSES.get(name):
            _start(abuse, server.http.base_url, key, statuses)
        p95, degraded, revocations = _victim(
            server.http, duration * (abuse.stretch if abuse else 1)
        )
        idle, seen = idle or p95, dict(statuses)
        stop = seconds(server.stop)
        yield [
            name,
            round(p95),
            f"{p95 / idle:.1f}x",
            degraded,
            *revocations,
            f"{stop:.1f}",
            seen,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder, kept between runs")
    parser.add_argument("--seconds", type=float, default=10, help="for each abuse")
    parser.add_argument("--only", nargs="+", default=[""], help="words in the abuses' names")
    arguments = parser.parse_args()
    names = [name for name in _ABUSES if any(word in name for word in arguments.only)]
    header = ["abuse", "search p95 ms", "of idle", "degraded", "slowest revocation ms"]
    header += ["the same in the abuser's", "SIGTERM s", "the abuser's statuses"]
    table("The other collection", header, _rows(arguments.work, names, arguments.seconds))


if __name__ == "__main__":
    main()
