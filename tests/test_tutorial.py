"""Runs the tutorial's commands in one shell, and checks the output that the page shows."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support import ROOT

STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
END_OF_STEP = "--end-of-step--"


def matches(shown, printed):
    """`...` stands for any text, and the amount of white space does not count."""
    parts = ("".join(part.split()) for part in shown.split("..."))
    return re.fullmatch(".*".join(map(re.escape, parts)), "".join(printed.split()))


def run_in_bash(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            printed, _ = shell.communicate(timeout=600)
        finally:
            # A step that fails leaves the server running.
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, printed
    return printed


def test_the_tutorial_prints_what_it_shows(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    page = (ROOT / "docs/tutorial.md").read_text("utf-8").replace("8100", str(free_port))
    (install, _), *steps = STEP.findall(page)
    # `scripts/test` has taken this step already.
    assert install == "scripts/setup\n. .venv/bin/activate\n"
    assert sum(bool(shown) for _, shown in steps) == page.count("```text")

    script = f"echo {END_OF_STEP}\n".join(commands for commands, _ in steps)
    outputs = run_in_bash(script, tmp_path).split(END_OF_STEP)

    for (commands, shown), printed in zip(steps, outputs, strict=True):
        assert matches(shown, printed), f"{commands}\nprinted:\n{printed}"
