"""A real PostgreSQL on loopback, for the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (debian and debian[-1])
    return Path(found).parent if found else None


PROGRAMS = _programs()


class PostgreSQL:
    def __enter__(self):
        self._folder = tempfile.mkdtemp()
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        assert (
            self._run("initdb", "-U", "twinrank", "-A", "trust", "-E", "UTF8", "--no-sync").wait()
            == 0
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self):
        self._server = self._run("postgres", "-p", str(self._port), "-h", "127.0.0.1", "-k", "")
        deadline = time.monotonic() + 60
        while True:
            try:
                return psycopg.connect(self._url("postgres")).close()
            except psycopg.OperationalError:
                assert time.monotonic() < deadline, "PostgreSQL did not start"
                if self._server.poll() is not None:  # Its last children had not gone yet.
                    return self.start()
                time.sleep(0.1)

    def kill(self):
        """Like a crash: no checkpoint, and recovery from the log at the next start."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://twinrank@127.0.0.1:{self._port}/{database}"

    def _run(self, program, *arguments):
        command = [PROGRAMS / program, "-D", self._folder, *arguments]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, user=self._user, cwd="/", **quiet)
