"""Large collections and many small ones: speed beside LanceDB, recall, memory and start-up."""

import json
import statistics
from functools import partial
from pathlib import Path

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, BTree, IvfPq
from pyroaring import BitMap

from bench import servers
from bench.lab import Lab, main, table
from bench.lance import REFINE
from bench.synthetic import stored_matrix, stored_passages
from bench.timing import door, seconds, taking_turns
from twinrank.domain.documents import Document
from twinrank.index.dense import DenseIndex
from twinrank.index.segment import KEYS, Segment
from twinrank.service import open_models
from twinrank.settings import Settings

_SIZES = {"small": 10_000, "large": 1_000_000}
_BUCKETS = 10_000
_FILTERS = {"none": _BUCKETS, "50%": 5000, "1%": 100, "0.01%": 1}
_TOP = 50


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
        for column, index in (("text", FTS()), ("bucket", BTree()), ("vector", IvfPq())):
            peer.create_index(column, config=index)


def searches(lab: Lab) -> None:
    questions = list(lab.dataset("aws-docs").questions().values())

    def medians(peer: servers.Process, bound: int, queries: list[str]) -> list[float]:
        narrow = bound < _BUCKETS
        ours = {"filter": {"bucket": {"$lt": bound}}} if narrow else {}
        theirs = {"where": f"bucket < {bound}"} if narrow else {}
        return taking_turns(
            queries,
            door(lab.http, "/v1/collections/large/search", rerank=False, **ours),
            door(peer.http, "/search", rerank=False, **theirs),
        )

    with servers.peer(lab.work / "large") as peer:
        medians(peer, _BUCKETS, questions[:20])
        rows = [[name, *medians(peer, bound, questions[20:])] for name, bound in _FILTERS.items()]
    table(
        "Search without rerank at 1M, median ms",
        ["filter", "twinrank", "LanceDB", "ratio"],
        [[name, ours, theirs, theirs / ours] for name, ours, theirs in rows],
    )
    print(f"\nServer memory, mapped files aside: {lab.server.megabytes():,.0f} MB")


def _query_vectors(lab: Lab) -> np.ndarray:
    models = open_models(Settings())
    questions = list(lab.dataset("aws-docs").questions().values())[::3]
    vectors = models.embedder(Settings().embedding_model).embed_queries(questions)
    models.close()
    return vectors


def _share_found(cosines: np.ndarray, found: np.ndarray) -> float:
    """Of the true best, by cosine, so that a tie counts."""
    top = min(_TOP, len(cosines))
    return float((found >= np.partition(cosines, -top)[-top] - 1e-6).sum() / top)


def recall(lab: Lab) -> None:
    """On real vectors, and on the large collection's own segments beside LanceDB's index."""
    queries = _query_vectors(lab)
    real = stored_matrix(lab.work / "twinrank", lab.load("aws-docs"))
    keys = np.array([(row, 0, 0) for row in range(len(real))], KEYS)
    every = BitMap(range(len(real)))
    sealed = Segment.seal(lab.work, [Segment(keys, real)], every)
    shares = [_share_found(real @ q, sealed.nearest(q, every, _TOP)[1]) for q in queries]
    rows = [[f"{len(real):,} real vectors", statistics.mean(shares), ""]]

    dense, peer = _largest_index(lab.work), lancedb.connect(lab.work / "large")["passages"]
    columns = peer.search().select(["row", "bucket"]).limit(None).to_arrow()
    sealed_rows = np.concatenate([each.keys["row"] for each in dense.segments])
    cosines = np.concatenate([each.vectors @ queries.T for each in dense.segments]).T
    for name, bound in _FILTERS.items():
        passing = columns["row"].to_numpy()[columns["bucket"].to_numpy() < bound]
        inside, permitted, shares = np.isin(sealed_rows, passing), BitMap(passing), []
        where = f"bucket < {bound} AND row <= {dense.last_row}"
        for query, exact in zip(queries, cosines, strict=True):
            search = peer.search(query).refine_factor(REFINE).where(where).limit(_TOP)
            theirs = np.stack(search.to_arrow()["vector"].to_numpy()) @ query
            ours = np.array([*dense.nearest(query, permitted, _TOP).values()])
            shares.append([_share_found(exact[inside], found) for found in (ours, theirs)])
        rows.append([f"1M, filter: {name}", *np.mean(shares, axis=0).tolist()])
    table(f"Recall@{_TOP} against exact search", ["", "twinrank", "LanceDB"], rows)


def _largest_index(work: Path) -> DenseIndex:
    saved = work.glob("twinrank/indexes/*/checkpoint.json")
    path = max(saved, key=lambda each: json.loads(each.read_bytes())["sequence"])
    names = json.loads(path.read_bytes())["segments"]
    return DenseIndex(tuple(Segment.open(path.parent / "dense", name) for name in names))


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
    lab.server.stop()
    rows = [["ready, with the large collection", seconds(lab.server.start)]]
    demo = servers.twinrank(lab.work / "demo", "demo")
    with demo:
        for arguments in (["--help"], ["search", "my package never arrived", "-c", "demo"]):
            runs = [seconds(partial(servers.command, demo.http, *arguments)) for _ in range(5)]
            rows.append([f"twinrank {arguments[0]}", statistics.median(runs)])
    rows.append(["ready, with the demo", seconds(demo.start)])
    demo.stop()
    table("Start-up", ["", "seconds"], rows)


def many(lab: Lab) -> None:
    notes = [{"id": str(n), "text": f"Note {n} of a small collection."} for n in range(10)]
    with servers.twinrank(lab.work / "many") as server:
        for n in range(200):
            server.http.put(f"/v1/collections/c{n}", json={})
            server.http.post(f"/v1/collections/c{n}/documents", json={"documents": notes})
            server.http.post(f"/v1/collections/c{n}/search", json={"query": "a note"})
        own = Path(f"/proc/{server.process.pid}")
        counts = [len(list((own / kind).iterdir())) for kind in ("task", "fd")]
        table("200 collections", ["MB", "threads", "files"], [[server.megabytes(), *counts]])


if __name__ == "__main__":
    main(__doc__, [build, searches, recall, writes, start, many])
