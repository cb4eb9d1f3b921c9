"""The dearest reads inside the limits: CPU time, added memory, and the longest hold on the GIL.

python -m bench.queries [CASE ...]
"""

import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx2

from twinrank.api.server import Server
from twinrank.domain import limits
from twinrank.settings import Settings

_SEARCH = "/v1/collections/kb/search"
_WORDS = "refund parcel invoice printer router password account delivery warranty screen".split()
_ARTICLES, _TAGS = 200, 1000

Request = tuple[str, dict[str, Any]]

rng = random.Random(0)


def _prose(words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words))


def _chinese(characters: int) -> str:
    return "".join(rng.choices([chr(0x4E00 + n) for n in range(2000)], k=characters))


def _search(**fields: Any) -> Request:
    return _SEARCH, {"query": "refund for a parcel", "rerank": False, **fields}


def _nine(query: Callable[[], str], **fields: Any) -> Request:
    return _search(query=query(), queries=[query() for _ in range(limits.MORE_QUERIES)], **fields)


def _rerank(query: str, documents: list[str]) -> Request:
    return "/v1/rerank", {"query": query, "documents": documents}


def _broad(clauses: int) -> dict[str, Any]:
    """Each clause matches about half of the tags, and together they leave out a few articles."""
    texts = [{"tags": {"$contains": str(n % 10)}} for n in range(clauses - 1)]
    return {"$and": [*texts, {"group": {"$lt": 2}}]}


def _codes() -> str:
    return " ".join(f"ERR-{n + 1000}" for n in rng.sample(range(900), 900))


def _misspelt() -> str:
    return " ".join("".join(rng.choices("bcdfghaeiou", k=20)) for _ in range(30))


CASES: dict[str, Callable[[], Request]] = {
    "ordinary": _search,
    "reranked": lambda: _search(rerank=True),
    "budget": lambda: _search(limit=limits.RESULTS, max_tokens=100_000),
    "16-clauses": lambda: _search(filter=_broad(16)),
    "128-clauses": lambda: _search(filter=_broad(limits.FILTER_CLAUSES)),
    "clauses-and-codes": lambda: _nine(_codes, filter=_broad(16), mode="sparse"),
    "principals": lambda: _search(principals=[f"g{n}" for n in range(limits.SEARCH_PRINCIPALS)]),
    "exclude": lambda: _search(exclude=[f"{n:016x}" for n in range(limits.EXCLUDED)]),
    "locales": lambda: _search(locales=[f"l{n}" for n in range(limits.LOCALES)]),
    "codes": lambda: _nine(_codes, rerank=True),
    "misspellings": lambda: _nine(_misspelt, mode="sparse"),
    "chinese": lambda: _nine(partial(_chinese, limits.QUERY_CHARACTERS), rerank=True),
    "punctuation": lambda: _nine(lambda: "refund" + ",;" * 4000, rerank=True),
    "spaces": lambda: _nine(lambda: _prose(60) + " " * 7000 + "x", mode="sparse"),
    "history": lambda: _search(query="and it?", history=[_chinese(3000)] * 50, rerank=True),
    "rerank-unspaced": lambda: _rerank("refund", ["a," * 3_500_000]),
    "rerank-long": lambda: _rerank(_prose(30), [_prose(900_000)]),
    "rerank-lines": lambda: _rerank("退款", ["\n".join(_chinese(50) for _ in range(40_000))]),
    "rerank-chinese": lambda: _rerank(_chinese(limits.QUERY_CHARACTERS), [_chinese(2000)] * 16),
}


def _article(number: int) -> dict[str, Any]:
    tags = [f"{rng.randrange(10**9):09}" for _ in range(_TAGS)]
    return {
        "id": str(number),
        "text": f"ERR-{number + 1000}. {_prose(150)}.",
        "metadata": {"tags": tags, "group": number % 20, "locale": f"l{number % 40}"},
    }


def _resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def _measured(send: Callable[[], httpx2.Response]) -> str:
    done, start = threading.Event(), _resident_megabytes()
    peak, stall = start, 0.0

    def watch() -> None:
        nonlocal peak, stall
        before = time.perf_counter()
        while not done.wait(0.01):
            stall, before = max(stall, time.perf_counter() - before), time.perf_counter()
            peak = max(peak, _resident_megabytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    began = time.process_time()
    status = send().status_code
    spent = time.process_time() - began
    done.set()
    watcher.join()
    return f"{status}  {spent:7.3f} s of CPU  {peak - start:5.0f} MB  stalled {stall:.2f} s"


def main(names: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Settings(data_dir=Path(folder)), "127.0.0.1", 0).running() as server,
        httpx2.Client(base_url=server.url, timeout=600) as http,
    ):
        http.headers["Authorization"] = f"Bearer {server.service.admin_key}"
        http.put("/v1/collections/kb", json={}).raise_for_status()
        for first in range(0, _ARTICLES, 20):
            batch = {"documents": [_article(first + n) for n in range(20)]}
            http.post("/v1/collections/kb/documents", json=batch).raise_for_status()
        http.post(_SEARCH, json={"query": "warming up the modells"}).raise_for_status()
        for name in names or CASES:
            path, body = CASES[name]()
            print(f"{name:18} {_measured(partial(http.post, path, json=body))}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
