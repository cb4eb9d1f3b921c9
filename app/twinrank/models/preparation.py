"""Runs `prepare.py` in a child process, so the server never imports torch, and logs progress."""

import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen

from pydantic import BaseModel

from twinrank.models.base import Kind, Runtime, unavailable

CARD_FILE = "card.json"
DOWNLOADING = "downloading and loading it"

_REMINDER_SECONDS = 10

log = logging.getLogger(__name__)


class Preparation(BaseModel):
    """What the child process is asked to do."""

    kind: Kind
    name: str
    revision: str | None
    runtime: Runtime
    samples: list[tuple[str, str]]
    """Questions, each with the passage that answers it."""
    scratch: Path

    @property
    def folder(self) -> Path:
        """Where the child leaves the prepared model."""
        return self.scratch / "model"

    def begin_step(self, step: str) -> None:
        # A file, because the libraries that the child uses write to both of its streams.
        (self.scratch / "step").write_text(step, "utf-8")

    def run(self) -> None:
        log.info("Preparing %s. This happens once, and takes about a minute.", self.name)
        self.folder.mkdir()
        self.begin_step("starting")
        request, output = self.scratch / "request.json", self.scratch / "output"
        request.write_text(self.model_dump_json(), "utf-8")
        command = [sys.executable, "-m", "twinrank.models.prepare", str(request)]
        with (
            output.open("wb") as errors,
            Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=errors) as child,
        ):
            try:
                self._log_progress(child)
            finally:
                child.kill()
        if child.returncode:
            last_line = output.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise unavailable(self.name, last_line[:500])

    def _log_progress(self, child: Popen[bytes]) -> None:
        """Until the child ends, log each new step, and repeat a step that takes long."""
        step, started = "starting", time.monotonic()
        logged_at = started
        while child.poll() is None:
            now, latest = time.monotonic(), (self.scratch / "step").read_text("utf-8") or step
            if latest != step or now - logged_at >= _REMINDER_SECONDS:
                step, logged_at = latest, now
                size = _downloaded_bytes(self.name) if step == DOWNLOADING else 0
                so_far = f", {size / 1e6:,.0f} MB so far" if size else ""
                log.info("Preparing %s: %s%s (%.0f s)", self.name, step, so_far, now - started)
            time.sleep(0.2)


def _downloaded_bytes(name: str) -> int:
    from huggingface_hub.constants import HF_HUB_CACHE

    # A file is renamed when its download ends, so it may be gone by the time it is measured.
    with suppress(OSError):
        blobs = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "blobs")
        return sum(file.stat().st_size for file in blobs.iterdir())
    return 0
