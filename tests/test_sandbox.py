"""The process that reads files."""

import subprocess
import sys
import time
from contextlib import closing

import pytest

from twinrank import load
from twinrank.domain.errors import Conflict
from twinrank.domain.files import ReadOptions
from twinrank.ingest.sandbox import Sandbox

WITHOUT_UNIX = """
import signal, sys
sys.modules["resource"] = None
del signal.setitimer, signal.ITIMER_REAL
import twinrank.api.server
from twinrank.domain.files import ReadOptions
from twinrank.ingest import sandbox
print(type(sandbox._read("a.md", b"Fine", ReadOptions(), 60)).__name__)
"""


class Endless(bytes):
    """Stands for a file whose reader hangs: unpacking it in the sandbox takes ten minutes."""

    def __reduce__(self):
        return time.sleep, (600,)


class Leaving(load.Allowance):
    checks = 0

    def check(self):
        self.checks += 1
        if self.checks > 2:
            raise Conflict("cancelled")


def test_abandoned_work_stops_its_reader():
    with closing(Sandbox()) as sandbox:
        with load.Work().doing(Leaving()), pytest.raises(Conflict):
            sandbox.read("a.md", Endless(), ReadOptions())
        assert "Fine" in str(sandbox.read("a.md", b"Fine", ReadOptions()))


def test_it_needs_nothing_that_windows_lacks():
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_UNIX], text=True) == "Reading\n"
