"""No load widens who can see a text unless it is told to, and each says what it did."""

import json
import shutil
from types import SimpleNamespace

import pytest

from tests.sources import Source, zendesk_export
from tests.support import doc, ok, problem

STAFF = {"allow": ["staff"]}
FOLDER_RULE = "--folder-access", 'internal={"allow": ["staff"]}'
PAY = (
    "# Pay bands\n\nSenior agents earn zebrawood money each quarter. Team leads get a tenth more, "
    "and nobody may tell a customer what the bands are or when they were last reviewed."
)
CORRECTED = PAY.replace("a tenth", "a fifth")
OTHER = "# Overrides\n\nThe quillon code lifts the refund limit for one day."


@pytest.fixture
def kb(site, cli, tmp_path):
    """A folder whose `internal/pay.md` is for staff."""
    source = Source(site, cli, tmp_path / "kb")
    source.write(
        internal__pay_md=PAY,
        returns_md="# Returns\n\nSend it back within thirty days for a marzipan voucher.",
        **{f"guides__p{n}_md": f"Page about topic {n}" for n in range(8)},
    )
    source.sync(*FOLDER_RULE)
    return source


def is_for_staff(source, word):
    return not source.finds(word) and bool(source.finds(word, "staff"))


def named(summary, kind):
    return [note["document"] for note in summary[kind]]


# Stored settings


@pytest.mark.parametrize("way", ["the file", "its folder", "upload", "upload with its path"])
def test_a_file_loaded_alone_is_still_its_sources(kb, way):
    before = kb.rules()
    kb.write(internal__pay_md=CORRECTED)
    if way.startswith("upload"):
        ok(kb.upload("pay.md" if way == "upload" else "kb/internal/pay.md", CORRECTED))
    else:
        kb.load(folder=kb.folder / ("internal/pay.md" if way == "the file" else "internal"))
    assert (kb.rules(), kb.documents()["internal/pay"]["text"]) == (before, CORRECTED)
    kb.sync()
    assert kb.rules() == before


def test_a_load_without_flags_uses_the_stored_ones(kb):
    kb.sync("--metadata", '{"brand": "a"}', "--folder-fields", "area", "--text-column", "Reply")
    kb.write(internal__new_md=OTHER, guides__faq_csv="Question,Reply\nWhy?,Because\n")
    kb.sync()
    documents = kb.documents()
    assert is_for_staff(kb, "quillon")
    assert documents["internal/new"]["metadata"] == {"brand": "a", "area": "internal"}
    assert [each["text"] for key, each in documents.items() if "faq" in key] == ["Because"]


def test_an_upload_into_a_named_source_uses_its_settings(kb):
    ok(kb.upload("internal/new.md", OTHER, source=f"{kb.folder}/"))
    assert kb.rules()["internal/new"] == STAFF


def test_changing_the_settings_holds_at_once_and_enters_the_trail(kb, site):
    name, board = str(kb.folder), {"allow": ["board"]}
    change = {"name": name, "settings": {".": {"folder_access": {"internal": board}}}}
    changed = ok(site.http.post(f"{kb.kb.path}/sources", json=change))
    assert changed.pop("notes") == []
    assert (kb.finds("zebrawood", "staff"), kb.finds("zebrawood", "board")) == (
        [],
        ["internal/pay"],
    )
    assert ok(site.http.get(f"{kb.kb.path}/sources"))["sources"] == [changed]
    assert '"board"' in kb.cli("sources", "-c", kb.kb.name).out
    kb.sync()
    trail = ok(site.http.get("/v1/trail", params={"collection": kb.kb.name, "kind": "source"}))
    latest, first = trail["entries"]
    assert (latest["action"], first["action"]) == ("changed", "created")
    rules = [
        latest["detail"][when]["settings"]["."]["folder_access"] for when in ("before", "after")
    ]
    assert rules == [{"internal": STAFF}, {"internal": board}]


def test_documents_are_opened_when_that_is_asked_for(kb):
    kb.kb.patch("returns", access=STAFF)
    assert named(kb.sync("--replace-settings"), "opened") == ["internal/pay"]
    assert (kb.finds("zebrawood"), kb.finds("marzipan")) == (["internal/pay"], [])
    assert named(kb.sync("--reset-access"), "opened") == ["returns"]
    assert kb.finds("marzipan") == ["returns"]


def test_a_file_opens_itself_by_changing_its_own_rule(kb):
    for front_matter, found in (
        ("access: {allow: [staff]}", []),
        ("a: 1", []),
        ("access: {}", ["x"]),
    ):
        kb.write(x_md=f"---\n{front_matter}\n---\n{OTHER}")
        kb.sync()
        assert kb.finds("quillon") == found


def test_an_empty_rule_that_is_new_in_the_file_lifts_a_patch(kb):
    kb.kb.patch("returns", access=STAFF)
    kb.write(returns_md="---\naccess: {}\n---\nA marzipan voucher")
    assert (named(kb.sync(), "opened"), kb.finds("marzipan")) == (["returns"], ["returns"])
    kb.kb.patch("returns", access=STAFF)
    kb.write(returns_md="---\naccess: {}\n---\nTwo marzipan vouchers")
    kb.sync()
    assert is_for_staff(kb, "marzipan")


def test_a_new_rule_that_leaves_nobody_names_what_it_hides(kb):
    kb.kb.patch("guides/p0", access=STAFF)
    summary = kb.sync("--folder-access", 'guides={"allow": ["leads"]}', status=1)
    assert named(summary, "hidden") == ["guides/p0"]
    kb.sync("--reset-access")
    assert kb.rules()["guides/p0"] == {"allow": ["leads"]}


# Moves, copies and translations


@pytest.mark.parametrize("way", ["rename", "copy elsewhere"])
def test_a_restricted_folder_under_a_new_name_covers_its_new_files(kb, way):
    if way == "rename":
        root, folder = kb.folder, (kb.folder / "internal").rename(kb.folder / "staff")
        for name in ("a", "b"):
            (folder / f"{name}.md").write_text(f"Something about {name} and nothing else")
    else:
        root = folder = shutil.copytree(kb.folder / "internal", kb.folder.with_name("other"))
    for name, word in (("fraud", "quillon"), ("later", "tamarind")):
        (folder / f"{name}.md").write_text(f"The {word} list")
        kb.sync(folder=root)
        assert is_for_staff(kb, word)


def test_one_restricted_file_does_not_close_a_new_public_folder(kb):
    kb.write(blog__pay_md=PAY, blog__a_md=OTHER, blog__b_md="News")
    assert named(kb.sync(), "inherited") == ["blog/pay"]


def test_a_renamed_file_keeps_its_patches(kb):
    kb.kb.patch("returns", metadata={"tenant": "a"}, url="https://a.example/r")
    (kb.folder / "returns.md").rename(kb.folder / "money-back.md")
    kb.load()
    moved = kb.documents()["money-back"]
    assert (moved["metadata"], moved["url"]) == ({"tenant": "a"}, "https://a.example/r")


def test_a_translation_follows_its_original_into_a_patch_or_a_draft(kb):
    kb.write(de_md="---\ntranslation_of: returns.md\n---\nEin Gutschein")
    kb.sync()
    original = (kb.folder / "returns.md").read_text()
    kb.write(returns_md=f"---\ndraft: true\n---\n{original}")
    assert sorted(named(kb.sync(), "removed")) == ["de", "returns"]
    assert (named(kb.sync(), "withheld"), kb.finds("gutschein")) == (["de"], [])
    kb.write(returns_md=original)
    kb.sync()
    assert kb.finds("gutschein") == ["de"]
    kb.kb.patch("returns", access=STAFF)
    assert is_for_staff(kb, "gutschein")


def test_a_file_that_moves_into_a_restricted_folder_leaves_no_open_copy(kb):
    (kb.folder / "returns.md").rename(kb.folder / "internal/returns.md")
    assert named(kb.load(), "removed") == ["returns"]
    assert is_for_staff(kb, "marzipan")


def test_a_folder_that_moves_is_the_same_source(kb):
    kb.kb.patch("returns", access=STAFF)
    before = kb.rules()
    kb.folder = kb.folder.rename(kb.folder.with_name("elsewhere"))
    kb.write(internal__new_md=OTHER)
    assert "is now at" in kb.sync()["sources"][0]
    assert kb.rules() == before | {"internal/new": STAFF}


def test_a_copy_of_the_folder_starts_with_its_rules(kb):
    kb.kb.patch("returns", access=STAFF)
    kb.sync(folder=shutil.copytree(kb.folder, kb.folder.with_name("copy")))
    assert is_for_staff(kb, "zebrawood")
    assert is_for_staff(kb, "marzipan")


def test_a_folder_synced_over_its_export_makes_no_twins(kb, site, cli, tmp_path):
    kb.kb.patch("returns", access=STAFF)
    cli("export", "-c", kb.kb.name, tmp_path / "export.jsonl")
    elsewhere = Source(site, cli, kb.folder)
    elsewhere.load(folder=tmp_path / "export.jsonl")
    elsewhere.sync()
    assert elsewhere.rules() == kb.rules()


def test_a_subfolder_loaded_over_an_export_replaces_only_its_own(kb, site, cli, tmp_path):
    kb.write(index_md="Welcome to the help centre", guides__index_md="A list of every guide")
    kb.sync()
    cli("export", "-c", kb.kb.name, tmp_path / "export.jsonl")
    elsewhere = Source(site, cli, kb.folder / "guides")
    elsewhere.load(folder=tmp_path / "export.jsonl")
    elsewhere.sync()
    assert elsewhere.documents() == kb.documents()


@pytest.mark.parametrize("name", ["pay (1).md", "Copy of pay.md", "bands-final.txt"])
def test_a_correction_under_another_name_takes_the_rule(kb, name):
    [outcome] = ok(kb.upload(name, CORRECTED))["files"]
    assert [note["kind"] for note in outcome["notes"]] == ["inherited"]
    assert "internal/pay" in outcome["notes"][0]["detail"]
    assert is_for_staff(kb, "fifth")


def test_a_text_stays_restricted_after_its_document_is_deleted(kb):
    kb.kb.delete("internal/pay")
    assert kb.kb.put(doc("again", CORRECTED))["inherited"] == 1
    assert is_for_staff(kb, "zebrawood")
    kb.kb.put(doc("again", CORRECTED, access={}))
    assert kb.finds("zebrawood") == ["again"]


def test_an_unrelated_file_of_the_same_name_stays_open(kb):
    kb.write(guides__pay_md="# Ways to pay\n\nWe take cards and bank transfers, but no cheques.")
    assert kb.sync()["inherited"] == []
    assert kb.finds("cheques") == ["guides/pay"]


def test_a_translation_takes_its_originals_rule(kb):
    kb.kb.put(doc("es", "Los sueldos", translation_of="internal/pay"))
    kb.write(
        lohn_md="---\ntranslation_of: internal/pay\n---\nDie Gehälter",
        early_md="---\ntranslation_of: internal/late\n---\nZu früh",
    )
    assert named(kb.sync(), "inherited") == ["lohn"]
    kb.write(internal__late_md=OTHER)
    assert named(kb.sync(), "inherited") == ["early"]
    assert [kb.rules()[each] for each in ("es", "lohn", "early")] == [STAFF] * 3


def test_rules_that_share_nobody_hide_the_document_and_name_it(kb):
    kb.kb.put(doc("minutes", OTHER, access={"allow": ["board"]}))
    kb.write(both_md=f"---\ntranslation_of: minutes\n---\n{PAY}")
    assert named(kb.sync(status=1), "hidden") == ["both"]
    assert kb.rules()["both"] == {"allow": []}


# Patches and defaults


def test_a_load_keeps_what_a_person_patched(kb):
    page = "---\naccess: {{allow: [staff]}}\nplan: {}\n---\n{}"
    kb.write(x_md=page.format("free", "Teh limit"))
    kb.sync()
    kb.kb.patch("x", access={"allow": ["staff"], "deny": ["temp"]}, metadata={"owner": "kim"})
    kb.write(x_md=page.format("pro", "The limit"))
    kb.sync()
    stored = kb.documents()["x"]
    assert (stored["text"], stored["access"]) == ("The limit", STAFF | {"deny": ["temp"]})
    assert stored["metadata"] == {"plan": "pro", "owner": "kim"}


def test_a_zendesk_export_keeps_the_default_and_patches(site, cli, tmp_path):
    customers = {"allow": ["customers"]}
    desk = Source(site, cli, tmp_path, default_access=customers)
    desk.write(a_json=zendesk_export({"id": 1}, {"id": 2}, {"id": 3, "user_segment_id": 7}))
    desk.sync()
    desk.kb.patch("1/en-us", access=STAFF)
    changed = {"id": 2, "body": "New"}
    desk.write(a_json=zendesk_export({"id": 1}, changed, {"id": 3, "user_segment_id": 7}))
    desk.sync()
    assert desk.rules() == {
        "1/en-us": STAFF,
        "2/en-us": customers,
        "3/en-us": {"allow": ["segment:7"]},
    }


def test_a_rule_that_only_denies_does_not_step_round_the_default(site, cli, tmp_path):
    source = Source(site, cli, tmp_path, default_access=STAFF)
    source.write(a_md=f"---\naccess: {{deny: [temp]}}\n---\n{OTHER}")
    source.load()
    assert source.rules() == {"a": STAFF | {"deny": ["temp"]}}


# Cancelled loads


def test_a_second_version_keeps_the_rule_of_a_cancelled_first(site, tap):
    kb = site.collection()
    with tap.held():
        first, second = kb.enqueue(doc("a", "One", access=STAFF)), kb.enqueue(doc("a", "Two"))
        ok(site.http.delete(f"/v1/jobs/{first['id']}"))
    assert site.finished(second)["status"] == "succeeded"
    assert (kb.get("a")["text"], kb.get("a")["access"]) == ("Two", STAFF)


def test_a_cancelled_upload_of_a_draft_deletes_nothing(site, cli, tmp_path, tap):
    desk = Source(site, cli, tmp_path)
    ok(desk.upload("a.json", zendesk_export({"id": 1})))
    drafted = zendesk_export({"id": 1, "draft": True}, {"id": 2, "body": "New"})
    with tap.held():
        job = ok(desk.upload("a.json", drafted, wait=False), 202)
        ok(site.http.delete(f"/v1/jobs/{job['id']}"))
    assert (site.finished(job)["status"], list(desk.documents())) == ("cancelled", ["1/en-us"])
    ok(desk.upload("a.json", drafted))
    assert list(desk.documents()) == ["2/en-us"]


# What a load replaces


def test_a_sheet_loaded_again_replaces_its_rows(site, cli, tmp_path):
    source = Source(site, cli, tmp_path)
    ok(
        source.upload(
            "faq.csv", "question,answer\nPrice?,It is $5\nFax?,Yes\nHours?,Nine to five\n"
        )
    )
    again = "question,answer\nWhat is the price?,It is $7\nHours?,Nine to five\n"
    [outcome] = ok(source.upload("faq.csv", again))["files"]
    assert [note["kind"] for note in outcome["notes"]] == ["removed"] * 2
    assert {each["text"] for each in source.documents().values()} == {"It is $7", "Nine to five"}
    assert problem(source.upload("faq.csv", "question,answer\n"), 422)["code"] == "empty"
    assert len(source.documents()) == 2


def test_an_upload_says_what_it_replaced_or_hid(site, cli, tmp_path):
    source = Source(site, cli, tmp_path)
    ok(source.upload("index.md", PAY))
    [outcome] = ok(source.upload("index.md", OTHER))["files"]
    assert [(each["kind"], each["document"]) for each in outcome["notes"]] == [
        ("replaced", "index")
    ]
    refusal = problem(source.upload("index.md", f"---\naccess: [\n---\n{OTHER}"), 422)
    assert ("hidden" in refusal["detail"], source.finds("quillon")) == (True, [])
    ok(source.upload("index.md", OTHER))
    assert source.finds("quillon") == ["index"]


def test_a_load_that_undoes_an_uploaded_correction_says_so(kb):
    ok(kb.upload("pay.md", CORRECTED))
    assert named(kb.load(), "replaced") == ["internal/pay"]


@pytest.mark.parametrize("path", ["_drafts", "_drafts/2027", "_drafts/2027/sale.md"])
def test_a_draft_that_is_named_alone_is_still_a_draft(site, cli, tmp_path, path):
    source = Source(site, cli, tmp_path)
    (tmp_path / "_drafts/2027").mkdir(parents=True)
    (tmp_path / "_drafts/2027/sale.md").write_text(OTHER)
    assert len(source.load(folder=tmp_path / path)["withheld"]) == 1
    assert source.documents() == {}


def test_a_column_of_internal_notes_is_left_out(site, cli, tmp_path):
    source = Source(site, cli, tmp_path)
    sheet = "question,answer,Internal notes,Notes\nFee?,Five euros,Waive it if angry,Plus tax\n"
    assert ok(source.upload("faq.csv", sheet))["files"][0]["omitted"] == ["internal notes"]
    assert [each["metadata"] for each in source.documents().values()] == [{"notes": "Plus tax"}]


@pytest.mark.parametrize("marker", ["draft: true", "expiryDate: 2020-01-01"])
def test_a_page_that_is_withdrawn_is_removed_and_named(kb, marker):
    kb.write(returns_md=f"---\n{marker}\n---\nA marzipan voucher")
    summary = kb.load()
    assert (named(summary, "withheld"), named(summary, "removed")) == (["returns"], ["returns"])
    assert (kb.finds("marzipan"), kb.load()["still_withheld"]) == ([], 1)


@pytest.mark.parametrize("marker", ["draft: true", "private: true"])
def test_a_sections_cascade_withholds_its_folder_for_as_long_as_it_is_there(kb, marker):
    before, section = kb.documents(), kb.folder / "guides/_index.md"
    section.write_text(f"---\ncascade: {{{marker}}}\n---\nGuides")
    assert len(named(kb.load(), "removed")) == 8
    kb.write(guides__deep__new_md=OTHER)
    assert named(kb.load(folder=kb.folder / "guides/deep"), "withheld") == ["guides/deep/new"]
    assert kb.documents().keys() == {"returns", "internal/pay"}
    section.write_text("Guides")
    kb.load()
    assert kb.documents().keys() - before.keys() == {"guides/_index", "guides/deep/new"}
    assert kb.documents().items() >= before.items()


@pytest.mark.parametrize("names", [("p1", "p2", "p3"), ("first", "middle", "last")])
def test_an_export_paged_by_cursor_with_a_page_missing_deletes_nothing(site, cli, tmp_path, names):
    desk = Source(site, cli, tmp_path)
    for page, name in enumerate(names):
        articles = [{"id": 10 * page + n + 1} for n in range(1 if page == 1 else 9)]
        desk.write(**{f"{name}_json": zendesk_export(*articles, meta={"has_more": page < 2})})
    desk.sync()
    (tmp_path / f"{names[1]}.json").unlink()
    assert desk.sync(status=1)["stale"] == ["11/en-us"]
    assert "11/en-us" in desk.documents()


def test_a_sync_that_only_restricts_and_deletes_works_on_a_low_disk(kb, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=80 * 2**20))
    (kb.folder / "guides/p0.md").unlink()
    returns = kb.folder / "returns.md"
    returns.write_text(f"---\naccess: {json.dumps(STAFF)}\n---\n{returns.read_text()}")
    assert kb.sync()["deleted"] == 1
    assert is_for_staff(kb, "marzipan")
    assert problem(kb.upload("new.md", OTHER), 503)["code"] == "disk_full"
