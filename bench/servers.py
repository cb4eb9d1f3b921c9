"""Starts each system as a process of its own, behind HTTP on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

import httpx2

KEY = "bench"

_START_SECONDS = 900


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process:
    """`python -m <arguments>`, with a client for it if it is given a port."""

    def __init__(
        self, arguments: list[str], environment: dict[str, str], port: int | None = None
    ) -> None:
        self._command = [sys.executable, "-m", *arguments, *(["--port", str(port)] if port else [])]
        self._environment = os.environ | environment
        if port:
            self.http = client_for(f"http://127.0.0.1:{port}")

    def start(self, probe: str | None = "/readyz") -> None:
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdout=subprocess.DEVNULL
        )
        deadline = time.monotonic() + _START_SECONDS
        while probe:
            try:
                self.http.get(probe)
                return
            except httpx2.HTTPError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.03)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def megabytes(self) -> float:
        """Resident memory, mapped files aside."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def client_for(url: str) -> httpx2.Client:
    return httpx2.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {KEY}"},
        timeout=None,
        event_hooks={"response": [httpx2.Response.raise_for_status]},
    )


def _running_from(checkout: Path | None) -> dict[str, str]:
    return {"PYTHONPATH": str(checkout.resolve() / "app")} if checkout else {}


def twinrank(
    data_dir: Path, command: str = "serve", checkout: Path | None = None, **settings: str
) -> Process:
    """`checkout` has the code to run, if that is not the installed package."""
    settings = {"data_dir": str(data_dir), "admin_key": KEY, "log_format": "text"} | settings
    environment = {f"TWINRANK_{name.upper()}": value for name, value in settings.items()}
    environment |= _running_from(checkout)
    return Process(["twinrank", command], environment, None if command == "worker" else free_port())


def peer(*arguments: str | Path) -> Process:
    return Process(["bench.peer", *map(str, arguments)], {}, free_port())


def command(http: httpx2.Client, *arguments: str | Path, checkout: Path | None = None) -> str:
    """Run a `twinrank` command against a running server, and return what it prints."""
    environment = os.environ | {"TWINRANK_URL": str(http.base_url), "TWINRANK_API_KEY": KEY}
    line = [sys.executable, "-m", "twinrank", *arguments]
    return subprocess.check_output(line, env=environment | _running_from(checkout), text=True)
