"""PgBouncer in transaction mode, where each transaction may get another connection."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support import doc, eventually, ok, serving
from twinrank.store.database import Database

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@pytest.fixture
def pooled_url(postgresql):
    url = sa.make_url(postgresql.new_database())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"twinrank" ""\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={url.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        # It refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([PGBOUNCER, "-q", "pgbouncer.ini"], cwd=folder, user=user) as pooler:
            try:
                eventually(is_listening)
                yield str(url.set(port=port))
            finally:
                pooler.kill()


def test_no_statement_is_prepared(postgresql):
    with closing(Database(postgresql.new_database())) as database, database.read() as connection:
        count = sa.text("SELECT count(*) FROM pg_prepared_statements")
        assert {connection.scalar(count) for _ in range(10)} == {0}


@pytest.mark.skipif(PGBOUNCER is None, reason="PgBouncer is not installed")
def test_the_service_runs_behind_pgbouncer(tmp_path, pooled_url):
    with serving(tmp_path, database_url=pooled_url) as site:
        kb, key = site.collection(), site.key("search")
        for n in range(10):
            kb.put(doc(str(n), f"Error E{n}00"))
            assert kb.ids(f"E{n}00", key, rerank=False)[0] == str(n)
        assert site.finished(kb.enqueue(doc("late", "Refunds")))["error"] is None
        kb.delete("0")
        assert ok(site.http.get(kb.path))["documents"] == 10
