"""Times twinrank beside LanceDB with sentence-transformers, each behind HTTP."""

import argparse
import random
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx2

from bench import lab, recall, servers
from bench.datasets import Dataset, passages_of, stored_vectors
from bench.lance import VECTOR_INDEX, build_table
from bench.peer import txtai_index
from bench.timing import door, seconds, taking_turns, timed
from twinrank.domain.documents import Document

_START = datetime(2024, 1, 1, tzinfo=UTC)
_WARM_UP_QUERIES = 15
_CLIENTS = 8


def timestamp(minutes: int) -> str:
    return (_START + timedelta(minutes=minutes)).isoformat()


def stamped(documents: list[Document]) -> list[Document]:
    """Each with a timestamp that no other has."""
    minutes = random.Random(0).sample(range(len(documents)), len(documents))
    return [
        each.model_copy(update={"metadata": each.metadata | {"updated": timestamp(minute)}})
        for each, minute in zip(documents, minutes, strict=True)
    ]


def row(name: str, ours: float, theirs: float, unit: str) -> None:
    print(
        f"| {name} | {ours:,.1f} {unit} | {theirs:,.1f} {unit} | {theirs / ours:.1f}x |", flush=True
    )


def time_ingestion(ours: httpx2.Client, peer: httpx2.Client, documents: list[Document]) -> None:
    passages = passages_of(documents)
    collection = f"timed-{uuid.uuid4().hex}"
    row(
        f"ingestion of {len(passages):,} passages",
        seconds(lambda: lab.ingest(ours, collection, documents)),
        seconds(lambda: peer.post("/ingest", json=passages)),
        "s",
    )
    ours.delete(f"/v1/collections/{collection}")


def scenarios(documents: list[Document]) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """By name: our request, and the peer's equal."""
    guides = Counter(each.metadata["guide"] for each in documents)
    guide = min(guides, key=lambda name: abs(guides[name] - len(documents) / 50))
    half = timestamp(len(documents) // 2)
    filters = {
        "": ({}, {}),
        f", filter passing {guides[guide] / len(documents):.0%}": (
            {"filter": {"guide": guide}},
            {"where": f"guide = '{guide}'"},
        ),
        ", range over unique timestamps passing 50%": (
            {"filter": {"updated": {"$gte": half}}},
            {"where": f"updated >= '{half}'"},
        ),
    }
    return {
        f"search {'with' if rerank else 'without'} rerank{name}": (
            ours | {"rerank": rerank},
            theirs | {"rerank": rerank},
        )
        for rerank in (True, False)
        for name, (ours, theirs) in filters.items()
    } | {"search without rerank, beside txtai": ({"rerank": False}, {"engine": "txtai"})}


def time_searches(
    ours: httpx2.Client, peer: httpx2.Client, dataset: Dataset, documents: list[Document]
) -> None:
    path = f"/v1/collections/{dataset.name}/search"
    titles = [
        each.title or each.id for each in random.Random(0).sample(documents, _WARM_UP_QUERIES)
    ]
    taking_turns(titles, door(ours, path), door(peer, "/search"))
    questions = list(dataset.questions().values())
    for name, (our_fields, their_fields) in scenarios(documents).items():
        step = (6 if "filter" in our_fields else 2) if our_fields["rerank"] else 1
        doors = door(ours, path, **our_fields), door(peer, "/search", **their_fields)
        row(name, *taking_turns(questions[::step], *doors), "ms")


def time_throughput(ours: httpx2.Client, peer: httpx2.Client, dataset: Dataset) -> None:
    questions = list(dataset.questions().values())[1::3]

    def each_takes(http: httpx2.Client, path: str) -> float:
        with ThreadPoolExecutor(_CLIENTS) as clients:
            took, replies = timed(lambda: list(clients.map(door(http, path), questions)))
        if degraded := sum(bool(reply.json().get("degraded")) for reply in replies):
            print(f"{degraded} of {len(replies)} replies were degraded")
        return took / len(questions) * 1000

    row(
        f"search with rerank, time a search at {_CLIENTS} clients",
        each_takes(ours, f"/v1/collections/{dataset.name}/search"),
        each_takes(peer, "/search"),
        "ms",
    )


def print_recall(ours: httpx2.Client, table: Any, dataset: Dataset) -> None:
    queries = recall.searched_as_typed(ours, dataset.name, dataset.questions().values())
    finders = {
        "twinrank": recall.of_twinrank(ours, dataset.name),
        "LanceDB": recall.of_lancedb(table, None),
        "txtai": recall.of_txtai(txtai_index(table)),
    }
    shares = recall.Truth(table, queries).recall(None, *finders.values())
    lab.table(f"Recall@{recall.TOP} against exact search", list(finders), [shares])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="the aws-docs folder")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument(
        "--ingest-every", type=int, default=1, help="time ingestion on every nth document; 0 skips"
    )
    arguments = parser.parse_args()
    dataset, work = Dataset(arguments.dataset), arguments.work
    documents = stamped(dataset.documents())
    with servers.twinrank(work / "twinrank") as server, servers.peer(work / "lancedb") as rival:
        ours, peer = server.http, rival.http
        print("| | twinrank | peer | ratio |\n|---|---|---|---|")
        if arguments.ingest_every:
            time_ingestion(ours, peer, documents[:: arguments.ingest_every])
        lab.ingest(ours, dataset.name, documents)
        passages = passages_of(documents)
        vectors = stored_vectors(work / "twinrank", dataset.name, passages)
        table = build_table(work / "lancedb", "passages", passages, vectors)
        table.create_index("vector", config=VECTOR_INDEX)
        time_searches(ours, peer, dataset, documents)
        time_throughput(ours, peer, dataset)
        print_recall(ours, table, dataset)


if __name__ == "__main__":
    main()
