"""Times searches over HTTP in two checkouts, side by side, with and without access rules."""

import argparse
import random
import shutil
import statistics
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx2

from bench import servers
from bench.access import random_rule
from bench.lab import ingest, table
from bench.synthetic import multiply
from bench.timing import Door, door, taking_turns
from twinrank.domain.documents import Document
from twinrank.ingest.readers import read_file

_EMBEDDED_DOCUMENTS = 100
_GROUPS = [f"group:{n}" for n in range(200)]
_HELD = 60
_PATHS: dict[str, dict[str, Any]] = {
    "no rerank": {"rerank": False},
    "keywords alone, no rerank": {"rerank": False, "mode": "sparse"},
    "default": {},
}


def _store(old: Path, work: Path, articles: list[Document], passages: int) -> Path:
    """A data dir with the collections `open` and `ruled`, whose vectors are synthetic."""
    data_dir, rng = work / "store", random.Random(0)
    if not data_dir.exists():
        with servers.twinrank(data_dir, checkout=old) as server:
            ingest(server.http, "real", rng.sample(articles, _EMBEDDED_DOCUMENTS))
        multiply(data_dir, "real", "open", articles, passages, lambda _: {})
        multiply(
            data_dir, "real", "ruled", articles, passages,
            lambda n: {"access": random_rule(rng, _GROUPS)} if n % 2 else {},
        )  # fmt: skip
    return data_dir


def _door(http: httpx2.Client, collection: str, fields: dict[str, Any]) -> Door:
    def ask(query: str) -> object:
        # Each query has principals of its own, which are the same for both checkouts.
        held = {"principals": random.Random(query).sample(_GROUPS, _HELD)}
        audience = held if collection == "ruled" else {}
        return door(http, f"/v1/collections/{collection}/search", **fields, **audience)(query)

    return ask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("articles", type=Path, help="a folder of Markdown, such as ms-support-kb")
    parser.add_argument("work", type=Path, help="a scratch folder, kept between runs")
    parser.add_argument("old", type=Path, help="the checkout to compare with")
    parser.add_argument("new", type=Path)
    parser.add_argument("--passages", type=int, default=20_000)
    parser.add_argument("--queries", type=int, default=200, help="for each row of the table")
    arguments = parser.parse_args()
    files = sorted(arguments.articles.rglob("*.md"))
    articles = [d for file in files for d in read_file(file.name, file.read_bytes()).documents]
    store = _store(arguments.old, arguments.work, articles, arguments.passages)
    titles = [each.title for each in articles if each.title]
    rng, rows = random.Random(0), []
    with ExitStack() as stack:
        clients = []
        for name in ("old", "new"):
            data_dir = arguments.work / name
            if not data_dir.exists():
                shutil.copytree(store, data_dir)
            server = servers.twinrank(data_dir, checkout=getattr(arguments, name))
            clients.append(stack.enter_context(server).http)
        for path, fields in _PATHS.items():
            for collection in ("open", "ruled"):
                doors = [_door(http, collection, fields) for http in clients]
                queries = rng.sample(titles, arguments.queries)
                # Each checkout goes first for half of the queries.
                halves = (
                    taking_turns(queries[::2], *doors),
                    taking_turns(queries[1::2], *doors[::-1])[::-1],
                )
                old, new = map(statistics.mean, zip(*halves, strict=True))
                rows.append([path, collection, old, new, f"{new / old - 1:+.0%}"])
    table("Median milliseconds a search", ["", "", "old", "new", "change"], rows)


if __name__ == "__main__":
    main()
