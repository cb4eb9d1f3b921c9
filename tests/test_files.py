"""Every format, through the files route."""

import json

import pytest

from tests import samples
from tests.samples import paragraph
from tests.support import ok, problem
from twinrank.domain import limits


@pytest.fixture
def kb(site):
    return site.collection()


def upload(kb, name, data, headers=None, **fields):
    form = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()
    }
    return kb.http.post(
        f"{kb.path}/files", files={"file": (name, data)}, data=form, headers=headers
    )


def loaded(kb, name, data, **fields):
    return [kb.get(each) for each in ok(upload(kb, name, data, **fields))["files"][0]["documents"]]


def test_html_keeps_the_article_and_its_structure(kb):
    page = """<html lang="de"><title>Site</title><link rel="canonical" href="https://e.example/a">
    <nav>Menu</nav><header>Banner</header><script>track()</script><main><h1>Refunds</h1>
    <ul><li>One</li></ul><table><tr><th>A</th></tr><tr><td>1</td></tr></table>
    <pre><code>run --now</code></pre><p hidden>Draft</p></main><footer>Cookies</footer>"""
    [document] = loaded(kb, "a.html", page, metadata={"site": 1}, access={"allow": ["x"]})
    assert document["text"] == "# Refunds\n\n- One\n\n| A |\n| --- |\n| 1 |\n\n```\nrun --now\n```"
    fields = [document[name] for name in ("title", "url", "language", "metadata", "access")]
    assert fields == ["Refunds", "https://e.example/a", "de", {"site": 1}, {"allow": ["x"]}]


def test_a_pdf_passage_knows_its_page(kb):
    pages = (
        [(24, "Manual"), (11, "Charge the battery overnight.")],
        [],
        [(11, "Refunds take five days.")],
    )
    [document] = loaded(kb, "m.pdf", samples.pdf(*pages))
    assert (document["title"], document["text"][:9]) == ("Manual", "# Manual\n")
    reply = kb.search("refunds", max_tokens=200)
    assert [hit["page"] for hit in reply["results"]] == [3, 1]
    assert "page 3\nRefunds" in reply["context"]["text"]


def test_word_keeps_headings_and_tables(kb):
    rows = "".join(f"<w:tr><w:tc>{paragraph(text)}</w:tc></w:tr>" for text in ("Plan", "Pro"))
    [document] = loaded(
        kb, "w.docx", samples.docx(paragraph("Plans", "Heading1") + f"<w:tbl>{rows}</w:tbl>")
    )
    assert document["text"] == "# Plans\n\n| Plan |\n| --- |\n| Pro |"


ROWS = [
    ["Question", "Answer", "Plan Tier", "Seats", "Allow"],
    ["Refunds?", "Five days, at most.", "pro", 5, "staff;vip"],
    ["Hours?", "Nine to five.", "free", 1, ""],
]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (
            "faq.csv",
            "FAQ export\n\n" + "\n".join(",".join(f'"{cell}"' for cell in row) for row in ROWS),
        ),
        ("faq.tsv", "\r\n".join("\t".join(map(str, row)) for row in ROWS).encode("utf-16")),
        ("faq.xlsx", samples.xlsx([["FAQ export"], *ROWS])),
    ],
    ids=["csv", "tsv", "xlsx"],
)
def test_a_row_is_a_document(kb, name, data):
    assert [
        (d["title"], d["text"], d["metadata"], d["access"]) for d in loaded(kb, name, data)
    ] == [
        (
            "Refunds?",
            "Five days, at most.",
            {"plan_tier": "pro", "seats": 5},
            {"allow": ["staff", "vip"]},
        ),
        ("Hours?", "Nine to five.", {"plan_tier": "free", "seats": 1}, {}),
    ]


def test_a_merged_rule_covers_each_of_its_rows(kb):
    documents = loaded(kb, "faq.xlsx", samples.xlsx(ROWS, merged="E2:E3"))
    assert [each["access"] for each in documents] == [{"allow": ["staff", "vip"]}] * 2


def test_other_columns_can_be_named_and_dates_are_never_guessed(kb):
    sheet = "Topic;Reply;Code;Updated\nRefunds;Five days;007;01/02/2026"
    assert "--text-column" in problem(upload(kb, "s.csv", sheet), 422)["detail"]
    columns = {"title": "topic", "text": "Reply"}
    assert problem(upload(kb, "s.csv", sheet, columns=columns), 422)["code"] == "ambiguous_date"
    [document] = loaded(kb, "s.csv", sheet, columns=columns, date_order="dmy")
    assert document["metadata"] == {"code": "007", "updated": "2026-02-01"}


def test_a_zendesk_export(kb):
    article = {
        "id": 7,
        "locale": "en-us",
        "title": "SSO",
        "body": "<h2>Set up</h2>",
        "label_names": ["sso"],
    }
    article["translations"] = [
        {"locale": "de", "title": "SSO", "body": None},
        {"locale": "fr", "draft": True},
    ]
    export = {"articles": [article | {"user_segment_id": 1, "user_segment_ids": [1, 2]}]}
    english, german = loaded(kb, "z.json", json.dumps(export))
    assert (english["id"], english["text"], english["metadata"]["labels"]) == (
        "7/en-us",
        "## Set up",
        ["sso"],
    )
    assert english["translation_of"] == german["translation_of"] == "7"
    assert english["access"] == german["access"] == {"allow": ["segment:1", "segment:2"]}
    unclear = upload(kb, "z.json", json.dumps({"articles": [article]}))
    assert problem(unclear, 422)["code"] == "unclear_access"


def test_a_files_own_rule_cannot_widen_the_uploads(kb):
    rule = {"allow": ["a", "b"]}
    for own, expected in (("{}", rule), ("{allow: [b, c]}", {"allow": ["b"]})):
        [document] = loaded(kb, "a.md", f"---\naccess: {own}\n---\nText", access=rule)
        assert document["access"] == expected
    problem(upload(kb, "a.md", "Text", acess=rule), 422)
    problem(upload(kb, "a.md", "Text", access="{broken"), 422)
    problem(upload(kb, "a.md", "Text", headers=kb.site.key("write", filter={"n": 1})), 403)


ENCRYPTED = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -1/O<{'00' * 32}>/U<{'00' * 32}>>>"


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("scan.pdf", lambda: samples.pdf([]), "scanned"),
        ("locked.pdf", lambda: samples.pdf([(11, "x")], trailer=ENCRYPTED), "encrypted"),
        ("locked.docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        ("cut.pdf", lambda: b"%PDF-1.4 and no more", "damaged"),
        ("cut.docx", lambda: samples.docx("<w:p>"), "damaged"),
        ("cut.json", lambda: b'{"articles": [', "damaged"),
        (
            "bomb.xlsx",
            lambda: samples.package({"x": bytes(limits.UNPACKED_BYTES + 1)}),
            "too_large",
        ),
        ("long.md", lambda: b"x " * limits.TEXT_BYTES, "too_large"),
        ("a.exe", lambda: b"MZ", "unsupported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause_and_stops_no_other(kb, name, data, code):
    result = ok(
        kb.http.post(
            f"{kb.path}/files", files=[("file", (name, data())), ("file", ("a.md", "Fine"))]
        )
    )
    assert ([each["code"] for each in result["files"]], result["created"]) == ([code, None], 1)


def test_a_reader_that_runs_too_long_is_stopped(kb, monkeypatch):
    with monkeypatch.context() as short:
        short.setattr(limits, "PARSING_SECONDS", 0.01)
        slow = samples.docx(paragraph("Text") * 50_000)
        assert "took over" in problem(upload(kb, "slow.docx", slow), 413)["detail"]
    assert ok(upload(kb, "a.md", "Fine"))["created"] == 1
