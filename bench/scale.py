"""Large collections and many small ones: speed beside LanceDB, recall, memory and start-up."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, BTree

from bench import servers
from bench.lab import Lab, main, table
from bench.lance import VECTOR_INDEX
from bench.recall import TOP, Truth, of_lancedb, of_twinrank, searched_as_typed
from bench.synthetic import stored_passages
from bench.timing import door, seconds, taking_turns
from twinrank.domain.documents import Document

_SIZES = {"small": 10_000, "large": 1_000_000}
_BUCKETS = 10_000
# By name: our filter, and the peer's equal.
_FILTERS = {"none": (None, None)} | {
    f"{bound / _BUCKETS * 100:g}%": ({"bucket": {"$lt": bound}}, f"bucket < {bound}")
    for bound in (5000, 100, 1)
}


def build(lab: Lab) -> None:
    for name, passages in _SIZES.items():
        lab.multiply(name, passages, lambda n: {"metadata": {"bucket": n * 7919 % _BUCKETS}})
    build_peer(lab.work)
    lab.restart()


def build_peer(work: Path) -> None:
    database = lancedb.connect(work / "large")
    if not database.list_tables().tables:
        pages = stored_passages(work / "twinrank", "large")
        peer = database.create_table("passages", next(pages))
        peer.add(pa.Table.from_pylist(page, peer.schema) for page in pages)
        for column, index in (("text", FTS()), ("bucket", BTree()), ("vector", VECTOR_INDEX)):
            peer.create_index(column, config=index)


def searches(lab: Lab) -> None:
    questions = list(lab.dataset("aws-docs").questions().values())

    def medians(name: str, queries: list[str]) -> list[float]:
        ours, theirs = _FILTERS[name]
        return taking_turns(
            queries,
            door(lab.http, "/v1/collections/large/search", rerank=False, filter=ours),
            door(peer.http, "/search", rerank=False, where=theirs),
        )

    with servers.peer(lab.work / "large") as peer:
        medians("none", questions[:20])
        rows = [[name, *medians(name, questions[20:])] for name in _FILTERS]
    table(
        "Search without rerank at 1M, median ms",
        ["filter", "twinrank", "LanceDB", "ratio"],
        [[name, ours, theirs, theirs / ours] for name, ours, theirs in rows],
    )
    print(f"\nServer memory, mapped files aside: {lab.server.megabytes():,.0f} MB")


def recall(lab: Lab) -> None:
    questions = lab.dataset("aws-docs").questions().values()
    peer = lancedb.connect(lab.work / "large")["passages"]
    truth = Truth(peer, searched_as_typed(lab.http, "large", questions))

    def both(ours: object, theirs: str | None) -> list[float]:
        finders = of_twinrank(lab.http, "large", filter=ours), of_lancedb(peer, theirs)
        return truth.recall(theirs, *finders)

    rows = ([name, *both(*filters)] for name, filters in _FILTERS.items())
    table(f"Recall@{TOP} against exact search", ["filter", "twinrank", "LanceDB"], rows)


def writes(lab: Lab) -> None:
    def timed(name: str, n: int) -> list[float]:
        text = f"Revision {n} of a note about the {name} collection, {np.random.random()}."
        note = Document(id="note", text=text)
        hidden = Document.model_validate(note.model_dump() | {"access": {"allow": ["staff"]}})
        steps = (
            partial(lab.client.upsert, name, [note]),
            partial(lab.client.upsert, name, [hidden]),
            partial(lab.http.delete, f"/v1/collections/{name}/documents/note"),
        )
        return [seconds(step) * 1000 for step in steps]

    rows = ([name, *np.median([timed(name, n) for n in range(15)], 0).tolist()] for name in _SIZES)
    table("One write until searchable, median ms", ["", "written", "restricted", "deleted"], rows)


def start(lab: Lab) -> None:
    def until_ready(server: servers.Process) -> float:
        server.stop()
        return seconds(server.start)

    def median(measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(5))

    rows = [["ready, with the large collection", median(partial(until_ready, lab.server))]]
    with servers.twinrank(lab.work / "demo", "demo") as demo:
        rows.append(["ready, with the demo", median(partial(until_ready, demo))])
        for arguments in (["--help"], ["search", "my package never arrived", "-c", "demo"]):
            command = partial(servers.command, demo.http, *arguments)
            rows.append([f"twinrank {arguments[0]}", median(partial(seconds, command))])
    table("Start-up", ["", "median seconds"], rows)


def many(lab: Lab) -> None:
    notes = [{"id": str(n), "text": f"Note {n} of a small collection."} for n in range(10)]
    with servers.twinrank(lab.work / "many") as server:
        for n in range(200):
            server.http.put(f"/v1/collections/c{n}", json={})
            server.http.post(f"/v1/collections/c{n}/documents", json={"documents": notes})
            server.http.post(f"/v1/collections/c{n}/search", json={"query": "a note"})
        time.sleep(3)  # The least used indexes are closed once a second.
        own = Path(f"/proc/{server.process.pid}")
        counts = [len(list((own / kind).iterdir())) for kind in ("task", "fd")]
        closed = seconds(partial(door(server.http, "/v1/collections/c0/search"), "a note")) * 1000
        header = ["MB", "threads", "files", "ms to search a closed one"]
        table("200 collections", header, [[server.megabytes(), *counts, closed]])


if __name__ == "__main__":
    main(__doc__, [build, searches, recall, writes, start, many])
