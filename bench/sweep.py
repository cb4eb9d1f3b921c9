"""How the server's time and memory grow with each shape of input. It needs Linux.

Each shape is sent at a usual size and at ten times it. The exit status is 1 if any is flagged.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np

from bench.servers import twinrank
from bench.shapes import SHAPES, Call, Shape
from twinrank.settings import Settings
from twinrank.text.fingerprints import short_hash

_MEMORY_CAP = 3 << 30
_MOST_GROWTH, _MOST_MEGABYTES = 15, 300
# The kernel counts CPU time in ticks, so a shorter time gives no ratio worth reading.
_LEAST_SECONDS = 0.05
# Memory that an earlier request left to the allocator would hide what the next one needs.
_RESTART_MEGABYTES = 60
_DIMENSION = 32


class _Embedder(BaseHTTPRequestHandler):
    """Speaks TEI's API at no cost, so that the model does not drown out the rest."""

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
        vectors = [np.random.default_rng(short_hash(t)).normal(size=_DIMENSION) for t in texts]
        body = json.dumps(np.round(vectors, 3).tolist()).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Cost(NamedTuple):
    status: int
    """0 if the server died."""
    seconds: float
    megabytes: float


class Subject:
    """A server under a memory cap, and what the kernel says that it spends."""

    def __init__(self, data_dir: Path, embedder_url: str, checkout: Path | None) -> None:
        embedder = {"url": embedder_url, "model": "mock", "tokenizer": Settings().embedding_model}
        self._server = twinrank(
            data_dir,
            checkout=checkout,
            embedding_model="mock",
            remote_embedder=json.dumps(embedder),
            access_log="false",
            deadline_seconds="60",
        )
        self._start()

    def measure(self, shape: Shape, size: int) -> Cost:
        path = "/v1/collections/sweep"
        if self._server.megabytes() > self._rested + _RESTART_MEGABYTES:
            self._server.stop()
            self._start()
        self._server.http.put(path, json={})
        for call in shape.preparation(size):
            self._send(path, call)
        call = shape.call(size)
        self._proc("clear_refs").write_text("5")  # Resets the peak.
        seconds, megabytes = self._seconds(), self._peak()
        try:
            status = self._send(path, call)
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
        except httpx2.TransportError:
            return Cost(0, 0, 0)
        cost = Cost(status, self._seconds() - seconds, self._peak() - megabytes)
        self._server.http.delete(path)
        return cost

    def stop(self) -> None:
        self._server.stop()

    def _start(self) -> None:
        self._server.start()
        resource.prlimit(self._server.process.pid, resource.RLIMIT_DATA, (_MEMORY_CAP,) * 2)
        # Models, the language detector and the readers' process all start on first use.
        path = "/v1/collections/warm"
        self._server.http.put(path, json={})
        self._send(path, Call("files", files={"file": ("a.csv", b"question,answer\nWhy?,So.")}))
        self._send(path, Call("search", {"query": "why 密码"}))
        self._server.http.delete(path)
        self._rested = self._server.megabytes()

    def _send(self, path: str, call: Call) -> int:
        url = call.route if call.route.startswith("/") else f"{path}/{call.route}"
        return self._server.http.post(url, json=call.json, files=call.files).status_code

    def _proc(self, name: str) -> Path:
        return Path("/proc", str(self._server.process.pid), name)

    def _peak(self) -> float:
        return int(self._proc("status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def _seconds(self) -> float:
        """With those of its children, running or ended."""
        children = " ".join(each.read_text() for each in self._proc("task").glob("*/children"))
        stats = [self._proc("stat"), *(Path("/proc", pid, "stat") for pid in children.split())]
        fields = (stat.read_text().rpartition(")")[2].split()[11:15] for stat in stats)
        return sum(int(ticks) for each in fields for ticks in each) / os.sysconf("SC_CLK_TCK")


@contextmanager
def _subject(checkout: Path | None) -> Iterator[Subject]:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Embedder) as embedder,
        tempfile.TemporaryDirectory() as data_dir,
    ):
        threading.Thread(target=embedder.serve_forever, daemon=True).start()
        subject = Subject(Path(data_dir), f"http://127.0.0.1:{embedder.server_port}", checkout)
        try:
            yield subject
        finally:
            subject.stop()
            embedder.shutdown()


def _report(subject: Subject, shape: Shape) -> tuple[bool, bool]:
    """Prints a shape's row. Returns whether it is flagged, and whether the server died."""
    small = subject.measure(shape, shape.size)
    large = subject.measure(shape, shape.size * 10) if small.status else small
    growth = large.seconds / max(small.seconds, _LEAST_SECONDS)
    megabytes = max(small.megabytes, large.megabytes)
    faults = {
        "DIED": not large.status,
        "STATUS": large.status != shape.status,
        "TIME": growth > _MOST_GROWTH,
        "MEMORY": megabytes > _MOST_MEGABYTES,
    }
    flags = " ".join(name for name, is_so in faults.items() if is_so)
    print(
        f"| {shape.name} | {shape.size * 10:,} {shape.unit} | {large.status} | {small.seconds:.2f} "
        f"| {large.seconds:.2f} | {growth:.1f} | {megabytes:.0f} | {flags} |",
        flush=True,
    )
    return bool(flags), faults["DIED"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the shapes whose names hold one of these")
    parser.add_argument("--checkout", type=Path, help="measure this checkout's server")
    arguments = parser.parse_args()
    waiting = [s for s in SHAPES if any(word in s.name for word in arguments.words or [""])]
    print("| shape | large size | status | CPU s, usual | CPU s, large | growth | MB added | |")
    print("|---" * 8 + "|")
    flagged = 0
    while waiting:
        with _subject(arguments.checkout) as subject:
            died = False
            while waiting and not died:
                is_flagged, died = _report(subject, waiting.pop(0))
                flagged += is_flagged
    sys.exit(bool(flagged))


if __name__ == "__main__":
    main()
