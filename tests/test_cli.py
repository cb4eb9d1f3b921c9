import io
import json
import os
import subprocess
import sys
import threading

import pytest

from tests.support import ROOT, Collection, doc, serving
from twinrank import __version__
from twinrank.cli import connection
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


def answer(monkeypatch, reply):
    terminal = io.StringIO(f"{reply}\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", terminal)


def test_version(cli):
    assert cli("--version").out == f"twinrank {__version__}\n"


def test_documents_are_listed_and_shown(site, cli):
    kb = site.collection(
        doc("../a", "Refunds\r\ntake \x1b[2J days", {"plan": "pro"}, title="[/b]"),
        doc("b", "Override", access={"allow": ["staff"]}),
    )
    listing = cli("documents", "list", "-c", kb.name).out.splitlines()
    assert [line.split() for line in listing[1:]] == [
        ["../a", "[/b]", "open"],
        ["b", '{"allow":["staff"]}'],
    ]
    first = json.loads(cli("documents", "list", "-c", kb.name, "--limit", 1, "--json").out)
    assert first == {"documents": [kb.get("../a")], "more": True}
    shown = cli("documents", "show", "../a", "-c", kb.name).out
    assert shown.endswith('{"plan": "pro"}\naccess: open\n\nRefunds\ntake \ufffd[2J days\n')
    assert json.loads(cli("documents", "show", "b", "-c", kb.name, "--json").out) == kb.get("b")
    assert "empty" in cli("documents", "show", "", "-c", kb.name, status=2).err


def test_restrict_only_narrows(site, cli):
    kb = site.collection(doc("a", "Refunds", access={"require": ["eu"], "deny": ["temp"]}))

    def restrict(*flags, status=0):
        return cli("documents", "restrict", "a", "-c", kb.name, *flags, status=status)

    assert '"allow":["staff","board"]' in restrict("--allow", "staff", "--allow", "board").out
    assert kb.ids("refund", principals=["board", "eu"]) == ["a"]
    output = restrict("--allow", "staff", "--require", "mfa", "--deny", "guest", "--json")
    rule = {"allow": ["staff"], "require": ["eu", "mfa"], "deny": ["guest", "temp"]}
    assert json.loads(output.out) == {"id": "a", "access": rule}
    assert kb.ids("refund", principals=["board", "eu", "mfa"]) == []
    assert "board would widen" in restrict("--allow", "board", "--deny", "x", status=1).err
    assert "--allow" in restrict(status=1).err
    assert kb.get("a")["access"] == rule
    kb.patch("a", access={"allow": []})
    assert "would widen" in restrict("--allow", "staff", status=1).err


def test_deleting_needs_confirmation(site, cli, monkeypatch):
    kb = site.collection(doc("a", "Refunds"), doc("b", "Refunds by cheque"))
    document = "documents", "delete", "a", "-c", kb.name
    collection = "collections", "delete", kb.name
    for command in document, collection:
        monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
        assert "--yes" in cli(*command, status=1).err
        answer(monkeypatch, "n")
        cli(*command, status=1)
    assert len(kb.ids("refund")) == 2
    answer(monkeypatch, "y")
    cli(*document)
    assert kb.ids("refund") == ["b"]
    assert kb.name in cli("collections", "list").out
    assert json.loads(cli(*collection, "--yes", "--json").out) == {"deleted": kb.name}
    assert kb.name not in cli("collections", "list", "--json").out
    assert "no collection" in cli(*collection, "--yes", status=1).err


def test_ingest_says_that_it_waits_for_a_model(site, cli, folder, monkeypatch):
    reminded, notify, embedder = threading.Event(), connection.notify, site.service.models.embedder
    monkeypatch.setattr(connection, "_REMINDER_SECONDS", 0.01)
    monkeypatch.setattr(connection, "notify", lambda text: (notify(text), reminded.set()))
    monkeypatch.setattr(
        site.service.models, "embedder", lambda *name: reminded.wait(30) and embedder(*name)
    )
    output = cli("ingest", folder, "-c", "cli-waiting", "--json")
    assert "preparing a new model" in output.err
    assert json.loads(output.out)["created"] == 4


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


def test_a_command_in_the_wrong_folder_makes_no_second_store(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "data"))
    assert "there is no data dir" in cli("collections", "list", status=1).err
    assert not (tmp_path / "data").exists()
