"""Structure-aware fuzzing of our own parsers.

For a long run, with new seeds: `FUZZ_EXAMPLES=3000 pytest tests/test_fuzz.py`.
"""

import csv
import io
import json
import os
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.samples import xlsx
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.filters import fields_of, parse_filter
from twinrank.engine.facts import meets
from twinrank.ingest.readers import read_file
from twinrank.ingest.readers.front_matter import split_front_matter
from twinrank.text.chunking import Chunker
from twinrank.text.comments import unseen_parts, visible_markdown
from twinrank.text.outline import outline_of
from twinrank.text.sheets import read_sheet

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
fuzz = settings(max_examples=EXAMPLES or 80, derandomize=not EXAMPLES)

characters = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
noise = st.text(characters, max_size=4)


def one_of(choices):
    return st.sampled_from(choices.split("¦"))


def joined(*parts, most, by=""):
    return st.lists(st.one_of(parts), max_size=most).map(by.join)


prefix = joined(one_of("> ¦>¦- ¦1. ¦  ¦    ¦\t"), most=3)
block = one_of(
    "¦¦# ¦### ¦```¦~~~¦---¦===¦|a|b|¦|-|-|¦|a|b|\n|-|-|¦a|b\n-|-\nc¦[a]: b¦<div>¦\f¦!!! a"
)
words = joined(
    one_of("reset it. ¦密码。¦😀¦|¦\\¦\xa0¦ ¦[a](b)¦ORA-01555 ¦" + "x" * 70), noise, most=4
)
unseen = one_of(
    "<!--¦-->¦{#¦ #}¦{% comment %}¦{% raw %}¦{% endraw %}¦%% ¦`¦[//]: # (¦)¦<p hidden>¦</p>¦<div>¦"
    "</div>¦<img alt='C:\\a.png'>¦![/home/a]¦<style>¦</style>¦.a{display:none}¦<b class=a>¦</b>¦"
    "<i style='color:#fff'>¦</i>¦<b style={{opacity: 0}}>¦<table>¦<svg>¦</svg>¦"
    "<body hidden>¦</body>"
)
ending = one_of("\n¦\n¦\n¦\n\n¦\r\n¦\r¦")


def markdown(content):
    return joined(st.tuples(prefix, block, content, ending).map("".join), most=14)


@pytest.fixture(scope="module")
def tokenizer(site):
    models, name = site.service.models, site.service.settings.embedding_model
    return models.tokenizer(name, models.embedder(name).card.revision)


@fuzz
@given(markdown(st.just("") | words))
def test_the_outline_is_that_of_the_whole_parser(text):
    outline = outline_of(text)
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)

    def spans(*kinds):
        return [tuple(outline.lines[n] for n in t.map) for t in tokens if t.type in kinds]

    assert outline.indivisible == spans("fence", "code_block", "tr_open")
    assert outline.paragraphs == spans("paragraph_open")
    assert [table.end for table in outline.tables] == [end for _, end in spans("table_open")]
    assert outline.blocks == [outline.lines[t.map[0]] for t in tokens if t.map and not t.level]
    assert len(outline.headings) == sum(t.type == "heading_open" and not t.level for t in tokens)


@fuzz
@given(markdown(words))
def test_passages_hold_all_of_the_text_once(tokenizer, text):
    passages = Chunker(tokenizer, 32).split(Document(id="d", text=text))
    pieces = [text[each.start : each.end] for each in passages]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(first.end <= second.start for first, second in pairwise(passages))
    assert all(piece and piece == piece.strip() and "\f" not in piece for piece in pieces)
    assert len({each.id for each in passages}) == len(passages)
    tokens = len(tokenizer.encode(text)) + len(text) // 32
    assert len(passages) <= 2 + tokens // 8 + text.count("\f")


@fuzz
@given(markdown(joined(unseen, words, most=4)))
def test_only_the_unseen_parts_are_cut(text):
    cuts = unseen_parts(text)
    edges = [0, *(edge for cut in cuts for edge in (cut.start, cut.end)), len(text)]
    assert edges == sorted(edges)
    rest = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    assert "".join(visible_markdown(text, set()).split()) == "".join(rest.split())


@fuzz
@given(markdown(joined(unseen, words, most=4)))
def test_nothing_is_cut_from_a_code_block(text):
    assert unseen_parts(f"{'~' * 200}\n{text}\n{'~' * 200}") == []


def read_or_refuse(name, text):
    """Any error but a refusal is a fault, and so is a document that cannot be stored."""
    with suppress(InvalidRequest):
        reading = read_file(name, text.encode() if isinstance(text, str) else text)
        for document in reading.documents:
            assert Document.model_validate_json(document.model_dump_json()).same_as(document)
        return reading.documents
    return []


names = one_of(
    "id¦title¦url¦language¦metadata¦access¦allow¦draft¦published¦date¦updated¦valid_until¦"
    "publishDate¦tags¦cascade¦status¦visibility¦price¦version¦translation_of¦a¦b"
)
figures = one_of(
    "1¦-0¦1.250¦12,50 €¦$1,250¦1e400¦45000¦01/02/2026¦31/31/26¦2026-11-02¦0001-01-01T00:00+23:59¦"
    "9999-12-31¦1 May 2026 25:00¦true¦no¦internal¦#N/A¦²¦٣¦" + "9" * 400
)
yaml_value = st.recursive(
    figures
    | noise
    | one_of('~¦.nan¦*x¦&x a¦!!binary aGk=¦!!set {a}¦!!int x¦!!bool x¦!!float ¦!x a¦"\\ud800"¦0x_'),
    lambda inner: (
        joined(inner, most=3, by=", ").map("[{}]".format)
        | st.tuples(names | inner | st.just("<<"), inner).map("{{{0[0]}: {0[1]}}}".format)
        | st.tuples(one_of("&x ¦!!omap ¦!!pairs ¦!!str "), inner).map("".join)
    ),
    max_leaves=5,
)
json_value = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | figures | noise,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)


@fuzz
@given(
    st.sampled_from([("---", ": "), ("---", ": "), ("+++", " = ")]),
    st.dictionaries(names, yaml_value, max_size=3),
    one_of("a.md¦_index.md¦a.html"),
)
def test_front_matter_is_read_or_refused(syntax, values, name):
    mark, equals = syntax
    lines = "".join(f"{key}{equals}{value}\n" for key, value in values.items())
    read_or_refuse(name, f"{mark}\n{lines}{mark}\nText")


@fuzz
@given(st.dictionaries(names, json_value, min_size=1, max_size=4), st.booleans())
def test_front_matter_never_loses_its_rule(values, as_yaml):
    source = json.dumps(values | {"access": {"allow": ["staff"]}}, indent=1, ensure_ascii=False)
    text = f"---\n{source}\n---\nText" if as_yaml else f"{source}\nText"
    for document in read_or_refuse("a.md", text):
        assert (document.text, list(document.access.allow)) == ("Text", ["staff"])
    if not as_yaml:
        assert split_front_matter(text)[0].keys() == values.keys() | {"access"}


def sheet(rows, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


@fuzz
@given(
    st.lists(st.tuples(*[joined(one_of('x¦é¦,¦;¦\t¦|¦"¦ ¦\n'), most=4)] * 2), max_size=6),
    one_of(",¦;¦\t¦|"),
)
def test_a_sheets_cells_come_back_as_they_were_written(rows, delimiter):
    data = sheet([("a", "b"), *rows], delimiter).encode("utf-8-sig")
    records = read_sheet("a.csv", data, lambda keys: "b" in keys, "b")
    written = [{k: v.strip() for k, v in zip("ab", row, strict=True) if v.strip()} for row in rows]
    assert [record.cells for record in records] == list(filter(None, written))


@fuzz
@given(
    st.lists(names, max_size=3, unique=True),
    st.lists(st.lists(figures | figures | names | noise | unseen, max_size=4), max_size=4),
    one_of(",¦;¦\t"),
)
def test_a_sheet_is_read_or_refused(header, rows, delimiter):
    rows = [["answer", *header], *(row[: len(header) + 1] for row in rows)]
    assert len(read_or_refuse("a.csv", sheet(rows, delimiter))) < len(rows)


cell = one_of("a¦b¦¦1.250¦answer¦true") | st.sampled_from(
    [0, 1.5, 45000, '<c t="e"><v>#N/A</v></c>']
)


@fuzz
@given(
    st.lists(names, min_size=2, max_size=2, unique=True),
    st.lists(st.lists(cell, max_size=3), max_size=5),
    one_of("¦A2:A4¦B1:B3¦A3:C9¦C2:C3¦D8:D9"),
    st.sets(st.integers(2, 6), max_size=2),
)
def test_a_workbook_is_read_without_its_hidden_rows_or_refused(header, rows, merged, hidden):
    workbook = xlsx([["answer", *header], *rows], merged, hidden)
    shown = set(range(2, len(rows) + 2)) - hidden
    assert len(read_or_refuse("a.xlsx", workbook)) <= len(shown)


operators = one_of("$eq¦$ne¦$in¦$nin¦$all¦$gt¦$lte¦$exists¦$contains¦$prefix¦$suffix¦$x")
fields = one_of("a¦b¦a.b¦$document_id")
filters = st.recursive(
    st.dictionaries(fields, json_value | st.dictionaries(operators, json_value, max_size=2)),
    lambda inner: st.dictionaries(one_of("$and¦$or¦$not"), inner | st.lists(inner, max_size=3)),
    max_leaves=3,
)


@fuzz
@given(filters, st.dictionaries(one_of("a¦b"), json_value))
def test_a_filter_is_refused_or_is_the_opposite_of_its_negation(source, metadata):
    try:
        document = Document(id="1", text="", metadata=metadata)
        opposite = parse_filter({"$not": source})
    except ValueError:
        return
    assert meets(document, parse_filter(source)) != meets(document, opposite)
    assert set(fields_of(source)) <= {"a", "b", "a.b"}
