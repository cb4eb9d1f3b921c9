from unicodedata import normalize

import pytest

from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers import read_file

ARTICLE = """---
title: Résiliation
locale: no
updated: 2026-11-02
plan_tier: [pro, enterprise]
access:
  allow: [group:support]
---
Le contrat s'arrête après un préavis d'un mois, à la date demandée.
"""


def read(text, name="kb/a.b.md"):
    [document] = read_file(name, text.encode() if isinstance(text, str) else text).documents
    return document.model_dump(exclude_none=True)


def test_front_matter_becomes_fields_metadata_and_access():
    assert read(ARTICLE) == {
        "id": "kb/a.b",
        "title": "Résiliation",
        "text": "Le contrat s'arrête après un préavis d'un mois, à la date demandée.\n",
        "metadata": {"locale": "no", "updated": "2026-11-02", "plan_tier": ["pro", "enterprise"]},
        "access": {"allow": ["group:support"]},
    }


@pytest.mark.parametrize(
    "saved",
    [
        ARTICLE.encode("utf-8-sig"),
        ARTICLE.encode("utf-16"),
        ARTICLE.encode("cp1252"),
        ARTICLE.replace("\n", "\r\n"),
        ARTICLE.replace("\n", "\r"),
        "\n\n" + ARTICLE.replace("---\n", "--- \n"),
        ARTICLE.replace("access:", "Access:").replace("title:", "TITLE:"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read(saved, "kb/a.b.MD") == read(ARTICLE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("access:", "acess:"),
        ("access:", "accesss:"),
        ("access:", "permissions:"),
        ("access:", "who:"),
        ("allow:", "alow:"),
        ("  allow", "allow"),
        ("  allow", "\tallow"),
        ("  allow: [group:support]\n", ""),
        ("[group:support]", "[group:support"),
        ("[group:support]", ""),
        ("access:\n  allow: [group:support]", "access: internal"),
        ("access:\n  allow:", "access.allow:"),
        ("]\n---", "]\naccess: {}\n---"),
        ("]\n---", "]\n--"),
        ("---\ntitle", "title"),
        ("---\ntitle", "# Heading\n\n---\ntitle"),
        ("---", "+++"),
    ],
)
def test_unclear_access_is_refused(old, new):
    with pytest.raises(InvalidRequest) as refusal:
        read(ARTICLE.replace(old, new))
    assert refusal.value.code == "unclear_access"


@pytest.mark.parametrize("key", ["accessed", "success", "process", "accessibility", "address"])
def test_an_innocent_name_is_metadata(key):
    assert read(f"---\n{key}: x\n---\nText")["metadata"] == {key: "x"}


def test_the_title_falls_back_to_the_heading_then_the_name():
    assert read("# The [guide](x)\n\nText")["title"] == "The guide"
    assert read("Text", "notes/Read me.txt")["title"] == "Read me"


def test_json_lines_take_the_api_shape_and_beirs():
    lines = (
        '{"id": 7, "text": "a\u2028b", "plan": "pro"}\n\n{"_id": "x", "title": null, "text": "c"}'
    )
    first, second = read_file("c.jsonl", lines.encode()).documents
    assert (first.id, first.text, first.metadata) == ("7", "a\u2028b", {"plan": "pro"})
    assert (second.id, second.access) == ("x", None)


@pytest.mark.parametrize(
    "line", ["{broken", "[1]", '{"id": "b"}', '{"id": "b", "text": "t", "acess": {"allow": []}}']
)
def test_a_bad_line_is_named(line):
    with pytest.raises(InvalidRequest, match="line 2"):
        read_file("c.jsonl", ('{"id": "a", "text": "t"}\n' + line).encode())


def test_aliases_cannot_blow_up_front_matter():
    levels = [
        f"l{n}: &l{n} {{{', '.join(f'k{k}: *l{n - 1}' for k in range(60))}}}" for n in (1, 2, 3)
    ]
    with pytest.raises(InvalidRequest, match="aliases repeat too much"):
        read("\n".join(["---", "l0: &l0 x", *levels, "---", "Text"]))


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_an_empty_export_is_refused(name):
    with pytest.raises(InvalidRequest):
        read_file(name, b"\n")


def test_a_fence_around_a_sheet_is_no_row():
    assert read("```csv\nid,answer\n1,Yes\n```\n", "a.csv") == read("id,answer\n1,Yes\n", "a.csv")


def test_a_date_that_lost_its_format_is_still_a_date():
    document = read("answer,Last updated,views\nYes,46349,46349\n", "a.csv")
    assert document["metadata"] == {"last_updated": "2026-11-23", "views": 46349}


@pytest.mark.parametrize(
    "text",
    [
        "Template ~{name~}",
        "\x1b[31mERROR\x1b(B\x1b[m",
        "1 +AGE- 2",
        "%PDF-1.4 starts it",
        "é ~{ab~}",
    ],
)
def test_valid_utf_8_is_utf_8(text):
    assert read(text, "a.txt")["text"] == text


@pytest.mark.parametrize("data", [bytes(range(256)), "Résiliée à l'été: é".encode()[:-1]])
def test_what_is_not_text_is_refused(data):
    with pytest.raises(InvalidRequest, match="save it as UTF-8"):
        read(data, "a.txt")


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("price", ["12.50", "12.5", "20"], [12.5, 12.5, 20]),
        ("unit_price", ["12.50", "on request", "007"], [12.5, "on request", "007"]),
        ("fee", ['"12,50"', "1.25E+01", "１２"], [12.5, 12.5, 12]),
        ("weight", ["12.50", "9.99", "3.00"], [12.5, 9.99, 3]),
        ("firmware", ["1.10", "2.0"], None),
        ("python", ["1.10", "1.1"], None),
        ("python", ["3.9", "3.10"], None),
        ("price", ["$12.50", '"1,250.50"', "9 USD", '"$2,000"'], [12.5, 1250.5, 9, 2000]),
        ("price", ['"1.250,50 €"', "1.299", "1\xa0250"], [1250.5, 1299, 1250]),
        ("rate", ["1.250", "0.75", "1.125"], [1.25, 0.75, 1.125]),
        ("price", ["$12.50", "€11", "9"], ["$12.50", "€11", 9]),
        ("seats", ['"1,200"', "5"], [1200, 5]),
        ("seats", ["1\xa0200", "5"], [1200, 5]),
        ("limit", ["£5", "£10"], [5, 10]),
        ("steps", ['"1,2"', "3"], ["1,2", "3"]),
        ("phone", ["555 123 456"], None),
        ("agent", ["007", "12.50"], None),
    ],
)
def test_a_final_zero_is_padding_in_an_amount_but_not_in_a_label(column, cells, values):
    sheet = "\n".join([f"question,answer,{column}", *(f"Q,A,{cell}" for cell in cells)])
    documents = read_file("a.csv", sheet.encode()).documents
    assert [each.metadata[column] for each in documents] == (values or cells)


@pytest.mark.parametrize("data", [b"", "".encode("utf-8-sig")])
def test_an_emptied_page_is_an_empty_document(data):
    assert read(data)["text"] == ""


@pytest.mark.parametrize("codec", ["iso2022_jp", "utf-16-le"])
def test_an_encoding_that_passes_as_utf_8_is_known(codec):
    text = "Refunds take five days: はい"
    assert read(text.encode(codec), "a.txt")["text"] == text


def test_an_id_does_not_depend_on_how_accents_are_composed():
    sheet = "question,réponse\nCafé?,Oui"
    assert read(normalize("NFD", sheet), "a.csv")["id"] == read(sheet, "a.csv")["id"]


@pytest.mark.parametrize("cell", ["1.250", "1.299 €"])
def test_an_amount_that_could_be_two_numbers_is_refused(cell):
    with pytest.raises(InvalidRequest, match=f"under price, {cell} could be 1.2"):
        read_file("a.csv", f"question,answer,price\nA,B,900\nC,D,{cell}".encode())


def test_units_and_totals_are_no_documents():
    sheet = "question,answer,seats\n,,-\nA?,Yes,3\nTotal,42,4\nTotal:,,7"
    documents = read_file("a.csv", sheet.encode()).documents
    assert [(each.text, each.metadata["seats"]) for each in documents] == [("Yes", 3), ("42", 4)]


def test_a_zendesk_export_survives_a_data_frame():
    article = '{"id": 1.0, "body": "Yes", "draft": "False", "user_segment_id": 7.0}'
    document = read(f'{{"count": 1.0, "articles": [{article}]}}', "a.json")
    assert (document["id"], document["access"]) == ("1", {"allow": ["segment:7"]})
    with pytest.raises(InvalidRequest, match="count, n/a, is not a number"):
        read('{"count": "n/a", "articles": []}', "a.json")


def test_a_decimal_comma_in_the_table_settles_its_thousands():
    document = read("question;answer;price;seats\nA?;Yes;12,50;1.200", "a.csv")
    assert document["metadata"] == {"price": 12.5, "seats": 1200}
