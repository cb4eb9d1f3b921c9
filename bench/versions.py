"""Times searches over HTTP in two checkouts, side by side, with and without access rules."""

import argparse
import random
import shutil
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx2

from bench import servers
from bench.access import random_rule
from bench.lab import table
from bench.timing import Door, door, taking_turns
from twinrank.client import Client
from twinrank.domain.documents import Document
from twinrank.store.database import slices

_GROUPS = [f"group:{n}" for n in range(200)]
_HELD = 60
_PATHS: dict[str, dict[str, Any]] = {
    "default": {},
    "no rerank": {"rerank": False},
    "keywords alone, no rerank": {"rerank": False, "mode": "sparse"},
}


def _door(http: httpx2.Client, fields: dict[str, Any], ruled: bool) -> Door:
    def ask(query: str) -> object:
        # Each query has principals of its own, which are the same for both checkouts.
        audience = {"principals": random.Random(query).sample(_GROUPS, _HELD)} if ruled else {}
        return door(http, "/v1/collections/kb/search", **fields, **audience)(query)

    return ask


def _restrict_half(clients: list[httpx2.Client], documents: list[Document]) -> None:
    rng = random.Random(0)
    ruled = [
        each.model_copy(update={"access": random_rule(rng, _GROUPS)}).model_dump(mode="json")
        for each in documents[::2]
    ]
    for http in clients:
        for batch in slices(ruled, 200):
            http.post("/v1/collections/kb/documents", json={"documents": batch})


def _rows(clients: list[httpx2.Client], queries: list[str], ruled: bool) -> Iterator[list[object]]:
    for path, fields in _PATHS.items():
        doors = [_door(http, fields, ruled) for http in clients]
        # Each checkout goes first for half of the queries.
        halves = taking_turns(queries[::2], *doors), taking_turns(queries[1::2], *doors[::-1])[::-1]
        old, new = map(statistics.mean, zip(*halves, strict=True))
        yield [path, "rules" if ruled else "no rules", old, new, f"{new / old - 1:+.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, help="a folder to load, such as ms-support-kb")
    parser.add_argument("work", type=Path, help="a scratch folder, kept between runs")
    parser.add_argument("old", type=Path, help="the earlier checkout, which does the loading")
    parser.add_argument("new", type=Path)
    parser.add_argument("--queries", type=int, default=200)
    arguments = parser.parse_args()
    store = arguments.work / "store"
    if not store.exists():
        with servers.twinrank(store, checkout=arguments.old) as server:
            servers.command(
                server.http, "ingest", arguments.files, "-c", "kb", checkout=arguments.old
            )
    with ExitStack() as stack:
        clients = []
        for name in ("old", "new"):
            shutil.rmtree(arguments.work / name, ignore_errors=True)
            data_dir = shutil.copytree(store, arguments.work / name)
            server = servers.twinrank(data_dir, checkout=getattr(arguments, name))
            clients.append(stack.enter_context(server).http)
        documents = list(Client(str(clients[1].base_url), servers.KEY).documents("kb"))
        titles = [each.title for each in documents if each.title]
        queries = random.Random(0).choices(titles, k=arguments.queries)
        rows = list(_rows(clients, queries, ruled=False))
        _restrict_half(clients, documents)
        rows += _rows(clients, queries, ruled=True)
    table("Median milliseconds a search", ["", "", "old", "new", "change"], rows)


if __name__ == "__main__":
    main()
