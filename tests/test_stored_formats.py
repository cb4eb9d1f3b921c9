"""What each release stored opens whole. The folders in `stored` are never rewritten.

`stored/make.py` wrote `0.1-full`, where `expected.json` holds that release's own replies.
"""

import copy
import json
import shutil
import sqlite3
from contextlib import closing

from tests.support import EVERY_PATH, ROOT, Collection, EmbedderTap, bearer, ok, problem, serving
from tests.test_backups import RELEASE, install_first_format
from tests.test_trail import entries
from twinrank.store.backup import back_up

STAFF_KEY = "twr_R4WAi3u7dG358ShR_Nmd4QlNvPYlhJDMW2soZ0cBvtg"  # Known to that store alone.
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
KEYS = {name: bearer(secret) for name, secret in EXPECTED["secrets"].items()}
# The fixture's trail must not expire as the years pass.
FOR_GOOD = {"trail_days": 36_500, "search_trail_days": 36_500}


def test_the_first_format_opens_whole(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/0.1", tmp_path / "data")
    with serving(tmp_path / "data") as site:
        kb, tap = Collection(site, "kb"), EmbedderTap(site, monkeypatch)
        stored = kb.get("refunds")
        assert stored["text"] == "# Refunds\n\nRefunds take five days."
        assert stored["metadata"] == {"plan": "pro", "days": 5}
        assert stored["url"] == "https://example.com/refunds"
        for path in EVERY_PATH:
            assert kb.ids("refund", **path) == ["refunds"]
            assert sorted(kb.ids("refund", bearer(STAFF_KEY), **path)) == ["limits", "refunds"]
        [label] = ok(site.http.get(f"{kb.path}/labels/default"))["questions"]
        assert label["query"] == "how long do refunds take"
        assert tap.texts == []


def as_far_as(old, new):
    """`new` without the fields that later releases have added."""
    if isinstance(old, dict) and isinstance(new, dict) and old:
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def upgraded_replies():
    """The release's replies, with the changes that an upgrade is meant to make."""
    replies = copy.deepcopy(EXPECTED["replies"])
    keys = {key["name"]: key for key in replies["/v1/keys"]["keys"]}
    replies["/v1/keys"]["keys"].remove(keys["old tenant"])
    keys["both"]["collections"].remove("reused")
    for entry in replies["/v1/collections/kb/feedback"]["feedback"]:
        entry["offer"]["filter"] = keys["pro"]["filter"]
    for file in replies["/v1/collections/kb/files?source=help"]["files"].values():
        file["digest"] = None
    return replies


def rows_of(file):
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as store:
        store.row_factory = sqlite3.Row
        tables = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: list(map(dict, store.execute(f"SELECT * FROM {name}"))) for [name] in tables}


def assert_every_row_is_kept(site, folder):
    back_up(site.service.database, folder / "rows", {}, lambda _: None)
    before, after = rows_of(RELEASE / "data/twinrank.db"), rows_of(folder / "rows")
    # A restore renews the epoch. The replies show what became of the others.
    changed = {"epoch", "grant", "offer", "state"}
    before["keys"] = [row for row in before["keys"] if "old tenant" not in row["grant"]]
    for table in before.keys() - {"alembic_version", "sqlite_sequence"}:
        columns = before[table][0].keys() - changed
        kept = [{column: row[column] for column in columns} for row in after[table]]
        for row in before[table]:
            assert {column: row[column] for column in columns} in kept, table


def assert_opens_whole(folder, database_url, monkeypatch):
    settings = {"config_dir": folder / "config", "database_url": database_url, **FOR_GOOD}
    with serving(folder / "data", run_jobs=False, **settings) as site:
        kb, tap = Collection(site, "kb"), EmbedderTap(site, monkeypatch)
        assert_every_row_is_kept(site, folder)
        for route, old in upgraded_replies().items():
            new = ok(site.http.get(route))
            if "entries" in old:
                new["entries"] = new["entries"][-len(old["entries"]) :]
            assert as_far_as(old, new) == old, route
        for search in EXPECTED["searches"]:
            hits = kb.search(headers=KEYS[search["key"]], **search["request"])["results"]
            passages = sorted([hit["passage_id"], hit["document_id"], hit["text"]] for hit in hits)
            assert passages == search["passages"]
        assert tap.texts == []
        assert_keys_keep_to_their_collections(site)

        site.service.jobs.start()
        assert site.finished({"id": EXPECTED["jobs"]["queued"]})["status"] == "succeeded"
        assert "queued" not in kb.ids("waits in the queue")
        assert kb.ids("waits in the queue", KEYS["staff"])[0] == "queued"


def assert_keys_keep_to_their_collections(site):
    reused = Collection(site, "reused")
    problem(reused.ask("old", KEYS["old tenant"]), 401)
    problem(reused.ask("old", KEYS["both"]), 403)
    assert [each["action"] for each in entries(site, KEYS["new tenant"])] == ["created"]
    assert entries(site, KEYS["reviewer"]) == entries(site, collection="kb")
    by_upgrade = [
        each["action"] for each in entries(site, kind="key") if each["actor"] == "upgrade"
    ]
    assert sorted(by_upgrade) == ["narrowed", "revoked"]
    ok(Collection(site, "rebuilt").ask("text", KEYS["rebuilder"]))
    ok(site.collection(name="later").ask("text", KEYS["ahead"]))
    problem(site.collection(name="removed").ask("text", KEYS["remover"]), 401)


def test_a_data_dir_of_0_1_opens_whole(tmp_path, database_url, monkeypatch):
    install_first_format(tmp_path, database_url)
    assert_opens_whole(tmp_path, database_url, monkeypatch)


def test_a_backup_of_0_1_restores_whole(cli, tmp_path, database_url, monkeypatch):
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("TWINRANK_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.setenv("TWINRANK_DATABASE_URL", database_url or "")
    told = cli("restore", RELEASE / "twinrank.backup").out
    for fact in ("has no checksum", "holds no profiles", "before a server starts: fast"):
        assert fact in told
    shutil.copytree(RELEASE / "config", tmp_path / "config")
    assert_opens_whole(tmp_path, database_url, monkeypatch)


def test_a_backup_taken_before_the_upgrade_restores_whole(cli, tmp_path, database_url, monkeypatch):
    install_first_format(tmp_path / "old", database_url)
    for folder, url, command in (("old", database_url, "backup"), ("new", None, "restore")):
        monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / folder / "data"))
        monkeypatch.setenv("TWINRANK_CONFIG_DIR", str(tmp_path / folder / "config"))
        monkeypatch.setenv("TWINRANK_DATABASE_URL", url or "")
        cli(command, tmp_path / "backup")
    assert_opens_whole(tmp_path / "new", None, monkeypatch)


def test_an_export_of_0_1_loads_whole(site, cli):
    kb = site.collection()
    cli("ingest", RELEASE / "export.jsonl", "-c", kb.name)
    old = EXPECTED["replies"]["/v1/collections/kb/documents"]
    assert as_far_as(old, ok(site.http.get(f"{kb.path}/documents"))) == old


def test_the_first_load_after_the_upgrade_reads_every_file_again(cli, tmp_path, monkeypatch):
    install_first_format(tmp_path, None)
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "data"))
    folder = shutil.copytree(RELEASE / "help", tmp_path / "help")
    (folder / "internal/new.md").write_text("Agents may waive the fee.")
    with serving(tmp_path / "data", config_dir=tmp_path / "config") as site:
        kb = Collection(site, "kb")
        load = "ingest", folder, "-c", "kb", "--source", "help", "--sync", "--json"
        first, second = (json.loads(cli(*load).out) for _ in range(2))
        assert (len(first["changed_files"]), first["created"], first["deleted"]) == (4, 1, 0)
        assert second["changed_files"] == []
        # That release did not store the folder's rule, but its documents show it.
        for each in ("internal/limits", "internal/new"):
            assert kb.get(each)["access"] == {"allow": ["staff"]}
