"""Starts each system as a process of its own, behind HTTP on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

KEY = "bench"

_START_SECONDS = 900


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(arguments: list[str], environment: dict[str, str]) -> Iterator[httpx2.Client]:
    """Run `python -m <arguments> --port N` until the block ends."""
    port = free_port()
    process = subprocess.Popen(
        [sys.executable, "-m", *arguments, "--port", str(port)],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
    )
    try:
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {KEY}"},
            timeout=None,
            event_hooks={"response": [httpx2.Response.raise_for_status]},
        ) as http:
            _wait_until_ready(http, process)
            yield http
    finally:
        process.terminate()
        process.wait()


def _wait_until_ready(http: httpx2.Client, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            http.get("/readyz")
        except httpx2.HTTPError:
            time.sleep(0.05)
        else:
            return
    raise RuntimeError(f"{process.args} did not become ready")


def twinrank(data_dir: Path):
    environment = {"TWINRANK_DATA_DIR": str(data_dir), "TWINRANK_ADMIN_KEY": KEY}
    return running(["twinrank", "serve"], environment)


def command(http: httpx2.Client, *arguments: str | Path) -> str:
    """Run a `twinrank` command against a running server, and return what it prints."""
    environment = os.environ | {"TWINRANK_URL": str(http.base_url), "TWINRANK_API_KEY": KEY}
    line = [sys.executable, "-m", "twinrank", *arguments]
    return subprocess.check_output(line, env=environment, text=True)
