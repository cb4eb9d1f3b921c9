"""Kills servers, workers and PostgreSQL under load, and counts what was lost."""

import itertools
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2

from bench import servers
from bench.lab import Lab, main, table
from tests.postgresql import PostgreSQL
from twinrank.client import Access, Client, Document, DocumentPatch, SearchRequest, TwinrankError
from twinrank.domain.collections import Chunking, CollectionRequest
from twinrank.domain.errors import NotFound
from twinrank.domain.reindex import ReindexRequest, ReindexResult
from twinrank.settings import Settings

KB = "kb"
MODELS = "sentence-transformers/all-MiniLM-L6-v2", Settings().embedding_model
_KILLS = 100
_DOCUMENTS = 60
_SMALL = CollectionRequest(chunking=Chunking(max_tokens=32))


def version_of(document_id: str, version: int) -> Document:
    """Two passages, each of which names the version."""
    parts = (
        f"## {part}\n\nThe {part} words of entry {document_id} in version {version} stand here."
        for part in ("first", "second")
    )
    return Document(id=document_id, text="\n\n".join(parts), metadata={"version": version})


class Ledger:
    """Writes at random, and remembers which versions each document may have."""

    def __init__(self) -> None:
        self.acknowledged = 0
        self._rng, self._versions = random.Random(0), itertools.count(1)
        self._possible: dict[str, set[int | None]] = {f"d{n}": {None} for n in range(_DOCUMENTS)}

    def write(self, client: Client) -> None:
        ids, kind = self._rng.sample(sorted(self._possible), 2), self._rng.random()
        version = None if kind < 0.15 else next(self._versions)
        touched = ids if version else ids[:1]
        # A write that is not acknowledged may or may not have happened.
        for each in touched:
            self._possible[each].add(version)
        if version is None:
            with suppress(NotFound):
                client.delete_document(KB, ids[0])
        else:
            (client.enqueue if kind < 0.35 else client.upsert)(
                KB, [version_of(each, version) for each in ids]
            )
        self._possible |= {each: {version} for each in touched}
        self.acknowledged += 1

    def faults(self, client: Client) -> Counter[str]:
        while client.jobs(KB):
            time.sleep(0.1)
        stored, faults = {each.id: each for each in client.documents(KB)}, Counter[str]()
        for document_id, possible in self._possible.items():
            document = stored.get(document_id)
            version = document and document.metadata["version"]
            faults["lost"] += version not in possible
            faults["half"] += bool(
                document and document.text != version_of(document_id, version).text
            )
            for mode in ("sparse", "dense"):
                request = SearchRequest(
                    query="entry", mode=mode, rerank=False, filter={"$document_id": document_id}
                )
                texts = sorted(hit.text for hit in client.search(KB, request).results)
                faults["index differs"] += "\n\n".join(texts) != (document.text if document else "")
        return faults


@contextmanager
def repeating(*actions: Callable[[], object]) -> Iterator[Counter[str]]:
    """Runs each action over and over on a thread of its own, and counts the outcomes."""
    done, outcomes = threading.Event(), Counter[str]()

    def repeat(action: Callable[[], object]) -> None:
        while not done.is_set():
            try:
                action()
                outcomes["ok"] += 1
            except TwinrankError:
                outcomes["failed"] += 1
                time.sleep(0.05)

    with ThreadPoolExecutor(len(actions)) as pool:
        running = [pool.submit(repeat, action) for action in actions]
        try:
            yield outcomes
        finally:
            done.set()
    for each in running:
        each.result()


def client_of(http: httpx2.Client) -> Client:
    return Client(str(http.base_url), servers.KEY, retries=0)


def kills(_: Lab) -> None:
    rng, ledger, faults, during = random.Random(0), Ledger(), Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as data, servers.twinrank(Path(data)) as server:
        client = client_of(server.http)
        client.create_collection(KB, _SMALL)
        for kill in range(1, _KILLS + 1):
            # Ten before each kill, so that there are a thousand however slow the machine.
            for _ in range(10):
                ledger.write(client)
            with repeating(lambda: ledger.write(client)):
                time.sleep(rng.uniform(0.1, 0.4))
                work = ("writing", "compacting", "re-embedding")[kill % 3]
                with suppress(TwinrankError):  # The last reindex may still be under way.
                    if work == "compacting":
                        client.compact(KB)
                    elif work == "re-embedding":
                        other = MODELS[client.collection(KB).embedding_model == MODELS[0]]
                        client.reindex(KB, ReindexRequest(embedding_model=other))
                time.sleep(rng.uniform(0, 0.08 if work == "compacting" else 0.7))
                server.kill()
                during[work] += 1
            server.start("/healthz")
            if kill % 10 == 0:
                faults.update(ledger.faults(client))
    header = ["kills", "acknowledged writes", *faults]
    table(
        f"kill -9 while {dict(during)}", header, [[_KILLS, ledger.acknowledged, *faults.values()]]
    )


def switch(lab: Lab) -> None:
    client, ledger = client_of(lab.http), Ledger()
    client.create_collection(KB, _SMALL)
    try:
        for _ in range(100):
            ledger.write(client)
        with repeating(
            lambda: ledger.write(client), lambda: client.search(KB, "entry")
        ) as outcomes:
            job = client.reindex(
                KB, ReindexRequest(embedding_model=MODELS[0], passages_per_second=60)
            )
            switched = client.result(job, ReindexResult).switched
            time.sleep(2)
        faults = ledger.faults(client)
    finally:
        client.delete_collection(KB)
    header = ["switched", "requests", "failed", *faults]
    table(
        "A switch of model",
        header,
        [[switched, outcomes.total(), outcomes["failed"], *faults.values()]],
    )


@contextmanager
def traefik(replicas: list[servers.Process], folder: Path) -> Iterator[httpx2.Client]:
    """The shipped configuration, with only its addresses changed."""
    routes = Path("deploy/traefik.yml").read_text()
    for name, replica in zip(("replica-1", "replica-2"), replicas, strict=True):
        routes = routes.replace(f"http://{name}:8000", str(replica.http.base_url))
    (folder / "routes.yml").write_text(routes)
    port = servers.free_port()
    options = (
        f"--entrypoints.web.address=127.0.0.1:{port}",
        f"--providers.file.filename={folder}/routes.yml",
    )
    with subprocess.Popen(
        [
            shutil.which("traefik") or "traefik",
            *options,
            "--global.checknewversion=false",
            "--log.level=ERROR",
        ]
    ) as process:
        try:
            time.sleep(3)
            yield servers.client_for(f"http://127.0.0.1:{port}/twinrank")
        finally:
            process.terminate()


def replicas(_: Lab) -> None:
    with ExitStack() as stack:
        folder, database = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(PostgreSQL()),
        )
        shared = {
            "database_url": database.new_database(),
            "trusted_proxies": "127.0.0.1",
            "run_jobs": "false",
        }
        pair = [stack.enter_context(servers.twinrank(folder / str(n), **shared)) for n in range(2)]
        worker = servers.twinrank(folder / "worker", "worker", **shared)
        worker.start(None)
        stack.callback(worker.stop)
        gateway, ledger = client_of(stack.enter_context(traefik(pair, folder))), Ledger()
        gateway.create_collection(KB, _SMALL)

        leaks = 0
        for writer, reader in [
            list(map(client_of, (p.http for p in order))) for order in (pair, pair[::-1])
        ] * 25:
            writer.upsert(KB, [Document(id="secret", text="Override", access=Access())])
            request = SearchRequest(
                query="override", rerank=False, filter={"$document_id": "secret"}
            )
            assert reader.search(KB, request).results
            writer.patch_document(KB, "secret", DocumentPatch(access=Access(allow=[])))
            leaks += len(reader.search(KB, request).results)
        table("Revocations through one replica", ["tried", "seen on the other"], [[50, leaks]])

        def after_killing(
            name: str, kill: Callable[[], None], restart: Callable[[], None]
        ) -> list[object]:
            with repeating(
                lambda: ledger.write(gateway), lambda: gateway.search(KB, "entry")
            ) as outcomes:
                time.sleep(2)
                kill()
                time.sleep(1)
                restart()
                time.sleep(4)
            return [name, outcomes["ok"], outcomes["failed"], ledger.faults(gateway).total()]

        victims = [
            ("a replica", pair[0].kill, pair[0].start),
            ("the worker", worker.kill, lambda: worker.start(None)),
            ("PostgreSQL", database.kill, database.start),
        ]
        header = ["killed", "requests answered", "refused meanwhile", "faults afterwards"]
        table("Behind Traefik", header, (after_killing(*victim) for victim in victims))


if __name__ == "__main__":
    main(__doc__, [kills, switch, replicas])
