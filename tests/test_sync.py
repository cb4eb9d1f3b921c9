import json
import os

import pytest

from tests.sources import Source, zendesk_export
from tests.support import doc
from twinrank.client import folders
from twinrank.domain import limits

STAFF = {"allow": ["staff"]}


@pytest.fixture
def source(site, cli, tmp_path):
    source = Source(site, cli, tmp_path / "docs")
    source.write(**{f"p{n}_md": f"Page about topic {n}" for n in range(10)})
    source.sync()
    return source


def test_only_what_changed_is_touched(source, tap):
    source.kb.put(doc("by-api", "Text"))
    source.write(p0_md="Edited", new_md="New")
    (source.folder / "p1.md").unlink()
    tap.texts.clear()
    plan = source.sync("--dry-run")
    assert (plan["new_files"], plan["changed_files"], plan["stale"]) == (
        ["new.md"],
        ["p0.md"],
        ["p1"],
    )
    assert (tap.texts, "p1" in source.documents()) == ([], True)
    result = source.sync()
    assert [result[each] for each in ("created", "updated", "unchanged", "deleted")] == [1, 1, 8, 1]
    assert (len(tap.texts), "p1" in source.documents(), "by-api" in source.documents()) == (
        2,
        False,
        True,
    )
    assert source.sync()["changed_files"] == []


def test_a_document_deleted_by_hand_comes_back(source):
    source.kb.delete("p3")
    assert source.sync()["created"] == 1


def test_a_broken_file_keeps_its_old_version_hidden_if_its_rule_broke(source):
    source.kb.patch("p1", access=STAFF)
    source.write(p0_md="---\nurl: [1]\n---\nNew", p1_md="---\nacess: {allow: [board]}\n---\nNew")
    assert [each["file"] for each in source.sync(status=1)["refused"]] == ["p0.md", "p1.md"]
    documents = source.documents()
    assert (documents["p0"]["text"], documents["p0"]["access"]) == ("Page about topic 0", {})
    assert (documents["p1"]["text"], documents["p1"]["access"]) == (
        "Page about topic 1",
        {"allow": []},
    )
    source.sync(status=1)
    source.write(p0_md="Page about topic 0", p1_md="Page about topic 1")
    source.sync()
    assert source.documents()["p1"]["access"] == STAFF


@pytest.mark.parametrize("edit", ["", " and one more word"])
def test_a_renamed_file_keeps_its_access(source, edit):
    text = "The override code for refunds above the limit is known only to senior staff"
    source.write(secret_md=text)
    source.sync()
    source.kb.patch("secret", access=STAFF)
    (source.folder / "secret.md").unlink()
    source.write(moved__renamed_md=text + edit, other_md="Unrelated")
    source.sync()
    rules = {key: each["access"] for key, each in source.documents().items() if key[0] != "p"}
    assert rules == {"moved/renamed": STAFF, "other": {}}


def test_two_sources_and_two_formats_keep_their_own_index(source, tmp_path):
    other = tmp_path / "elsewhere/docs"
    other.mkdir(parents=True)
    source.write(index_md="Ours", index_html="<p>Ours in HTML</p>")
    (other / "index.md").write_text("Theirs")
    for _ in range(2):
        source.sync(), source.sync(folder=other)
        (other / "index.md").write_text("Theirs, edited")
    texts = sorted(each["text"] for key, each in source.documents().items() if "index" in key)
    assert texts == ["Ours", "Ours in HTML", "Theirs, edited"]
    (other / "thief.md").write_text("---\nid: p0\n---\nTaken")
    assert "belongs to p0.md" in source.sync(folder=other, status=1)["refused"][0]["cause"]


def test_a_large_deletion_needs_confirming(source):
    for n in range(3):
        (source.folder / f"p{n}.md").unlink()
    assert "over a fifth" in source.sync(status=1)["held_back"][0]
    assert len(source.documents()) == 10
    assert source.sync("--yes")["deleted"] == 3


def test_an_incomplete_listing_deletes_nothing(source, monkeypatch):
    source.write(sub__deep_md="Deep")
    source.sync()
    scandir = os.scandir

    def failing(path):
        if str(path).endswith("sub"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    assert source.sync("--yes", status=1)["deleted"] == 0
    assert "sub/deep" in source.documents()


def test_a_zendesk_export_is_mirrored_only_when_whole(source):
    def export(*articles, **paging):
        source.write(zendesk_json=zendesk_export(*articles, **paging))

    export({"id": 1}, {"id": 2}, {"id": 3})
    source.sync()
    export({"id": 1}, {"id": 2, "draft": True}, next_page="https://e.example/2")
    assert "incomplete" in source.sync("--yes", status=1)["held_back"][0]
    assert [key for key in source.documents() if "/" in key] == ["1/en-us", "3/en-us"]
    export({"id": 1}, next_page=None)
    assert source.sync()["deleted"] == 1


def test_an_interrupted_load_resumes(source, tap):
    source.write(late_md="Not embedded yet")
    tap.failure = RuntimeError("out of memory")
    source.cli("ingest", source.folder, "-c", source.kb.name, status=1)
    tap.failure = None
    assert source.sync()["new_files"] == ["late.md"]


def test_folders_and_flags_give_metadata_and_access(source):
    source.write(de__Internal__a_md="---\naccess: {deny: [temp]}\n---\nText", en__b_md="Text")
    flags = "--folder-fields", "locale", "--metadata", '{"site": 1}', "--folder-access"
    source.sync(*flags, 'internal={"allow": ["staff"]}')
    documents = source.documents()
    assert documents["de/Internal/a"]["access"] == STAFF | {"deny": ["temp"]}
    assert (documents["en/b"]["metadata"], documents["en/b"]["access"]) == (
        {"site": 1, "locale": "en"},
        {},
    )
    misspelt = source.cli(
        "ingest", source.folder, "-c", source.kb.name, *flags, "intenral={}", status=1
    )
    assert "intenral" in misspelt.err


def test_an_export_reads_back_whole(site, cli, tmp_path, monkeypatch):
    kb = site.collection(
        doc(
            "a/b",
            "<p>Raw é\r\n\u2028 text</p>",
            {"permissions": {"allow": 1}, "f": 1.0},
            access={"allow": []},
        ),
        doc(
            7, "", title="T", url="u", language="de", translation_of="a/b", valid_until="2030-01-01"
        ),
        doc("c", "Open"),
    )
    cli("export", "-c", kb.name, tmp_path / "export.jsonl")
    copy = site.collection(default_access=STAFF)
    monkeypatch.setattr("twinrank.client.folders._PART_BYTES", 10)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 250)
    cli("ingest", tmp_path / "export.jsonl", "-c", copy.name)
    assert cli("export", "-c", copy.name).out == cli("export", "-c", kb.name).out != ""


def test_a_file_that_grows_too_long_to_send_whole_keeps_its_documents(source, monkeypatch):
    lines = [json.dumps({"id": f"r{n}", "text": f"Record {n}"}) for n in range(9)]
    source.write(records_jsonl="\n".join(lines[:6]))
    source.sync()
    monkeypatch.setattr(folders, "_PART_BYTES", 70)
    source.write(records_jsonl="\n".join(lines[1:]))
    assert source.sync()["refused"] == []
    assert [key for key in source.documents() if key[0] == "r"] == [f"r{n}" for n in range(1, 9)]
