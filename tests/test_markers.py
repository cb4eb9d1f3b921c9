"""Markers of audience, state and time mean the same in every place that can hold them."""

import csv
import io
import json

import pytest
import tomlkit

from tests import samples
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers import read_file
from twinrank.ingest.readers.front_matter import cascaded_reason


def read(name, data):
    return read_file(name, data.encode() if isinstance(data, str) else data)


def refusal(name, data):
    with pytest.raises(InvalidRequest) as raised:
        read(name, data)
    return raised.value


def files_with(name, value):
    """The text "Body" with one named value, in each form that has named values."""
    pair = {name: value}
    yaml = f"---\n{json.dumps(name)}: {json.dumps(value)}\n---\n"
    yield "a.md", f"{yaml}Body"
    yield "a.txt", f"+++\n{tomlkit.dumps(pair)}+++\nBody"
    yield "a.md", f"{json.dumps(pair, indent=2)}\n\nBody"
    yield "a.html", f"{yaml}<html><main><p>Body</p></main></html>"
    yield "a.json", json.dumps([{"id": "a", "text": "Body", **pair}])
    yield "a.jsonl", json.dumps({"id": "a", "text": "Body", "metadata": pair})
    if not isinstance(value, dict | list):
        sheet = io.StringIO()
        csv.writer(sheet).writerows([["Question", "Answer", name], ["Why?", "Body", value]])
        yield "a.csv", sheet.getvalue()
        rows = [["Question", "Answer", name], ["Why?", "Body", str(value)]]
        yield "a.xlsx", samples.xlsx(rows, hidden_columns=[3])
        yield "a.html", f'<meta name="{name}" content="{value}"><p>Body</p>'


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("draft", value) for value in (True, "yes", "TRUE", "x", 1, "for Anna to check")],
        *[(name, True) for name in ("isDraft", "Draft?", "unlisted", "hidden", "noindex")],
        *[(name, False) for name in ("published", "is_published", "search", "Active")],
        ("search", {"exclude": True}),
        ("search_exclude", True),
        ("show", False),
        ("Show in Help Center", False),
        ("veröffentlicht", "nein"),
        ("status", "Ready for review"),
        ("hide_after", "2020-01-31"),
        ("head", [{"tag": "meta", "attrs": {"name": "robots", "content": "noindex"}}]),
        ("_build", {"render": "never"}),
        ("params", {"draft": True}),
        ("robots", "NOINDEX, follow"),
        ("Status", "Draft - do not use"),
        ("status", {"id": 2, "name": "Draft"}),
        ("workflow_state", "retired"),
        ("PublishStatus", "Archived"),
        ("archived_at", "2021-03-04"),
        ("visibility", "unlisted"),
        *[(name, "2020-01-31") for name in ("valid-until", "validUntil", "expiryDate")],
        ("Valid Until", "31/01/2020"),
        ("valid_until", "2020-01-31"),
        ("Expires:", "Jan 31, 2020"),
        ("expires_at", 1580428800),
    ],
)
def test_what_is_not_published_is_withheld(name, value):
    for file, data in files_with(name, value):
        reading = read(file, data)
        assert reading.documents == [], data
        assert [each.document.text for each in reading.withheld] == ["Body"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, True) for name in ("private", "internal", "Confidential", "staffOnly")],
        *[(name, "staff") for name in ("allowed", "allowed_roles", "Allow groups", "Allow:")],
        *[(name, "group:x") for name in ("Denied", "Requires", "visibleTo", "required-roles")],
        ("allowedRoles", []),
        ("requires", "tier 2.0"),
        ("visibility", "internal"),
        ("visibility", "partners"),
        ("audience", "Staff only"),
        ("audience", ["agents"]),
        ("status", "private"),
        ("public", False),
        ("login_required", "yes"),
        ("auth", "required"),
        ("Internal/External", "Internal"),
        ("not_public", True),
        ("tags", ["billing", "internal-only"]),
    ],
)
def test_an_audience_without_principals_is_refused(name, value):
    for file, data in files_with(name, value):
        assert refusal(file, data).code == "unclear_access", data


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, False) for name in ("private", "draft", "internal", "hidden")],
        ("visibility", "public"),
        ("status", "published"),
        ("published", True),
        ("published", "Spring 2019"),
        ("publish_date", "2020-02-01"),
        ("audience", "itpro"),
        ("audience", ["customers", "staff"]),
        ("requires", "version 2.1"),
        ("allow_comments", True),
        ("hide", ["toc"]),
        ("tags", ["draft", "internal"]),
        ("index", 0),
        ("search", {"boost": 2}),
        ("robots", "index, nofollow"),
        ("expires", "never"),
    ],
)
def test_a_harmless_value_is_metadata(name, value):
    for file, data in files_with(name, value):
        [document] = read(file, data).documents
        assert (document.text, document.access, document.valid_from) == ("Body", None, None)
        is_unstored = file == "a.xlsx" or data.startswith("<meta")
        assert document.metadata == ({} if is_unstored else {name: value})


@pytest.mark.parametrize(
    ("name", "value", "bounds"),
    [
        ("expiryDate", "2999-01-31", (None, "2999-01-31")),
        ("Valid Until", "31.01.2999", (None, "2999-01-31")),
        ("validFrom", "2020-01-31", ("2020-01-31", None)),
        ("publishDate", "2999-01-31", ("2999-01-31", None)),
    ],
)
def test_a_date_sets_the_period(name, value, bounds):
    for file, data in files_with(name, value):
        [document] = read(file, data).documents
        assert (document.valid_from, document.valid_until) == bounds


@pytest.mark.parametrize("value", ["soon", "March 2999", "2999-13-45", "01/02/2999", True, ["x"]])
def test_a_date_that_cannot_be_read_is_refused(value):
    for file, data in files_with("validUntil", value):
        assert refusal(file, data).code in ("unclear_date", "ambiguous_date")


def test_a_page_dated_in_the_future_waits_but_a_row_does_not():
    assert read("a.md", "+++\ndate = 2999-01-31\n+++\nBody").documents[0].valid_from == "2999-01-31"
    assert read("a.csv", "answer,date\nBody,2999-01-31").documents[0].valid_from is None


def test_a_rule_is_understood_in_every_front_matter():
    for file, data in list(files_with("access", {"allow": ["staff"]}))[:5]:
        [document] = read(file, data).documents
        assert (document.text, document.access.allow) == ("Body", ["staff"])


def test_a_rule_says_who_a_private_page_is_for():
    page = "---\nprivate: true\naccess: {}\n---\nBody"
    assert refusal("a.md", page).code == "unclear_access"
    [document] = read("a.md", page.replace("{}", "{allow: [staff]}")).documents
    assert document.access.allow == ["staff"]


@pytest.mark.parametrize(
    "head",
    [
        "Access:\n  allow: [group:staff]",
        "# Pay\n\nAccess: staff only",
        "ACCESS: group:staff",
        "Allowed roles:\n- group:staff",
        "**Visibility:** internal",
        "<!-- access: {allow: [staff]} -->",
        "<!-- Licence -->\n---\nprivate: true\n---",
        '{\n"access": {"allow": ["staff"]},\n}',
        '{"access": {"allow": ["staff"]},}',
    ],
)
def test_a_rule_outside_the_front_matter_is_refused(head):
    assert refusal("a.md", f"{head}\n\nBody").code == "unclear_access"


@pytest.mark.parametrize("head", ["Title: Pay\nStatus: draft", "title: Pay\ndraft: true\n---"])
def test_a_draft_without_front_matter_is_withheld(head):
    assert read("a.md", f"{head}\n\nBody").documents == []


@pytest.mark.parametrize(
    "text",
    [
        "Access:\n\nOpen the portal and sign in.",
        "Permissions: [read this first](https://e.example)",
        "Your order shows:\n\nStatus: pending\nEnabled: false",
        "```yaml\ndraft: true\naccess:\n```",
        "Write:\n\n{{< code-toggle >}}\ndraft = true\n{{< /code-toggle >}}",
        '{"level": "info"}\n{"level": "error"}\n',
    ],
)
def test_prose_about_markers_is_text(text):
    assert read("a.md", text).documents[0].text == text


def test_a_drafts_folder_holds_drafts_of_any_format():
    [withheld] = read("blog/_drafts/a.pdf", samples.pdf([(11, "Body")])).withheld
    assert withheld.reason == "it is a draft (under _drafts/)"
    assert read("mail/drafts/a.md", "Body").documents


def test_a_draft_does_not_take_its_published_version_with_it():
    reading = read("a.csv", "id,answer,status\n1,Now,live\n1,Next,draft\n2,Old,archived")
    assert [each.text for each in reading.documents] == ["Now"]
    assert [(each.document.id, each.reason) for each in reading.withheld] == [
        ("2", "it is not for readers (status: archived)")
    ]


def test_an_empty_cell_beside_ticks_is_unpublished():
    reading = read("a.csv", "question,answer,Published\nA?,Yes,x\nB?,Not yet,")
    assert [each.text for each in reading.documents] == ["Yes"]


def test_a_second_table_has_its_own_header():
    sheet = "Question,Answer,Allow\nA?,Open,\nSubject,Content of it,\n,,\nFor staff,,\n"
    documents = read("a.csv", f"{sheet}Allow,Question,Answer\nstaff,B?,Secret").documents
    assert [(each.text, each.access and each.access.allow) for each in documents] == [
        ("Open", None),
        ("Content of it", None),
        ("Secret", ["staff"]),
    ]


def test_an_export_is_kept_to_the_letter():
    record = {
        "id": "_drafts/a",
        "text": "Body <!-- note -->",
        "title": "",
        "valid_until": "2020-01-31",
        "metadata": {"draft": True, "private": True},
        "access": {},
    }
    reading = read("a.jsonl", json.dumps(record))
    assert reading.kind == "export"
    assert reading.documents[0].model_dump(exclude_none=True) == record
    edited = read("a.jsonl", f"{json.dumps(record)}\n{json.dumps({'id': 'b', 'text': 'More'})}")
    assert (edited.kind, [each.id for each in edited.documents]) == ("authored", ["b"])


def test_a_row_of_words_that_could_be_names_is_no_header():
    sheet = "Question,Answer,Topic,Status,Visibility\nA?,Yes,Content,Published,Public\nB?,No,,,"
    assert [each.text for each in read("a.csv", sheet).documents] == ["Yes", "No"]


def test_a_marker_beside_the_answer_is_not_its_title():
    assert read("a.csv", "Answer,Status\nNot yet,Draft").documents == []


@pytest.mark.parametrize(
    "cascade",
    [
        {"draft": True},
        {"params": {"private": True}},
        {"access": {"allow": ["staff"]}},
        {"build": {"list": "never"}},
        {"expiryDate": "2020-01-31"},
        {"expiryDate": "soon"},
        {"publishDate": "2999-01-31"},
        [{"type": "docs"}, {"_target": {"path": "/a/b/**"}, "draft": True}],
    ],
)
def test_a_cascade_withholds_its_folder(cascade):
    page = f"---\ncascade: {json.dumps(cascade)}\n---\nBody".encode()
    assert "cascade in a/_index.fr.md" in cascaded_reason("a/_index.fr.md", page)
    assert cascaded_reason("a/page.md", page) is None


def test_only_a_marker_in_the_cascade_withholds_a_folder():
    def reason(front_matter):
        return read("_index.md", f"+++\n{front_matter}\n+++\nBody").withholds_folder

    assert reason("[[cascade]]\ndraft = true").endswith("it is a draft (draft: true)")
    assert reason("draft = true\n[cascade]\ntype = 'docs'") is None
    assert "cannot be read" in cascaded_reason("_index.md", b"---\ncascade: [draft: true\n---\n")


@pytest.mark.parametrize("cell", ['<c t="e"><v>#N/A</v></c>', "<c><f>A1</f><v/></c>", "#REF!"])
def test_a_rule_whose_formula_failed_is_refused(cell):
    rows = [["Question", "Answer", "Allow"], ["A?", "Body", cell]]
    assert refusal("a.xlsx", samples.xlsx(rows)).code == "unclear_access"
