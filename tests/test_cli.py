import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, Collection, doc, ok, serving
from twinrank.client import Client
from twinrank.domain.errors import Unavailable


@pytest.fixture
def folder(tmp_path):
    for name, text in {
        "billing/refunds.md": "---\nplan: pro\n---\n# Refunds\n\nRefunds take five days.",
        "override.md": "---\naccess: {allow: [staff]}\n---\nThe refund override code.",
        "notes.txt": "Refund notes.",
        "more.jsonl": '{"id": "x", "text": "Refund by cheque."}',
        "logo.png": "not a document",
        ".drafts/refund.md": "A hidden refund draft.",
    }.items():
        path = tmp_path / "kb" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "kb"


def test_ingest_then_search(cli, folder):
    assert "3 open, 1 restricted (4 new" in cli("ingest", folder, "-c", "cli").out
    assert json.loads(cli("ingest", folder, "-c", "cli", "--json").out)["unchanged"] == 4
    assert (
        "billing/refunds" in cli("search", "refund", "-c", "cli", "--filter", '{"plan": "pro"}').out
    )
    assert "override" not in cli("search", "refund", "-c", "cli").out
    reply = cli("search", "override", "-c", "cli", "--principal", "staff", "--json").out
    assert json.loads(reply)["results"][0]["document_id"] == "override"


def test_a_file_with_unclear_access_is_never_published(site, cli, folder):
    (folder / "secret.md").write_text("---\nacess: {allow: [board]}\n---\nRefund secrets.")
    assert "secret.md: its access" in cli("ingest", folder, "-c", "cli-bad", status=1).err
    assert sorted(Collection(site, "cli-bad").ids("refund")) == ["billing/refunds", "notes", "x"]


def test_keys(cli, demo, monkeypatch):
    key = json.loads(cli("keys", "create", "bot [/b]", "-c", "demo", "--json").out)
    assert "bot [/b]" in cli("keys").out
    with monkeypatch.context() as as_bot:
        as_bot.setenv("TWINRANK_API_KEY", key["key"])
        assert "Returns" in cli("search", "refund", "-c", "demo").out
        assert "may not" in cli("keys", "list", status=1).err
    cli("keys", "revoke", key["id"])
    assert key["id"] not in cli("keys", "list", "--json").out


def test_failures_are_one_line(cli, site, monkeypatch):
    assert cli("search", "x", "-c", "absent", status=1).err.startswith(
        "error: there is no collection"
    )
    assert "--filter" in cli("search", "x", "-c", "demo", "--filter", "{", status=1).err
    monkeypatch.setenv("TWINRANK_URL", site.url)
    assert "TWINRANK_API_KEY" in cli("keys", status=1).err


def test_text_cannot_steer_the_terminal(site, cli):
    kb = site.collection(doc("a", "Refund \x1b]0;owned\x07 now", title="\x1b[2J"))
    assert not {"\x1b", "\x07"} & set(cli("search", "refund", "-c", kb.name).out)


def test_without_a_server_commands_run_in_process(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "data"))
    cli("ingest", folder, "-c", "alone")
    assert "five days" in cli("search", "how long for a refund", "-c", "alone", "--no-rerank").out


def test_the_demo_prints_a_curl_line_that_works(site, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "twinrank", "demo", "--port", "0"],
        env=os.environ | {"TWINRANK_DATA_DIR": str(tmp_path)},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            curl = next(line for line in server.stdout if line.startswith("curl"))
            reply = json.loads(subprocess.check_output(curl, shell=True))
        finally:
            server.terminate()
            server.communicate()
    assert server.returncode == 0
    assert reply["results"][0]["title"] == "ORA-01555: snapshot too old"
    assert reply["took_ms"]["rerank"] > 0


def test_the_client_says_when_the_server_is_gone(tmp_path):
    with serving(tmp_path) as stopped:
        pass
    with Client(stopped.url, "key") as client, pytest.raises(Unavailable, match="cannot reach"):
        client.collections()


def test_the_command_line_loads_no_engine():
    script = (
        "import sys, twinrank.cli.main;"
        "print([m for m in ('numpy', 'tantivy', 'fastapi', 'sqlalchemy') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
