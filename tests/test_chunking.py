import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinrank.domain.documents import Document
from twinrank.text.chunking import Chunker
from twinrank.text.markup import plain_text

SIZE = 48


@pytest.fixture(scope="module", params=["byte pairs", "word pieces"])
def tokenizer(site, request):
    models, settings = site.service.models, site.service.settings
    name = settings.embedding_model
    if request.param == "word pieces":
        name = "sentence-transformers/all-MiniLM-L6-v2"
    return models.tokenizer(name, models.embedder(name).card.revision)


def split(tokenizer, text, title="", size=SIZE):
    passages = Chunker(tokenizer, size).split(Document(id="d", title=title, text=text))
    return [(text[passage.start : passage.end], passage) for passage in passages]


words = st.sampled_from(["reset", "the", "router.", "密码", "😀", "é", "x" * 70, "ORA-01555", "1."])
line = st.lists(words, min_size=1, max_size=40).map(" ".join)
short = st.lists(st.sampled_from(["one", "two.", "three"]), min_size=1, max_size=4).map(" ".join)
code = st.lists(short, min_size=1, max_size=4).map(
    lambda lines: "```\n" + "\n\n".join(lines) + "\n```"
)
table = st.lists(st.tuples(short, short), min_size=1, max_size=15).map(
    lambda rows: "| A | B |\n|---|---|\n" + "\n".join(f"| {a} | {b} |" for a, b in rows)
)
blocks = st.lists(
    line | code | table | short.map("## {}".format) | line.map("- {}".format), max_size=12
)


@settings(max_examples=120)
@given(blocks, st.sampled_from(["\n", "\r\n"]))
def test_nothing_is_lost_and_nothing_that_fits_is_cut(tokenizer, blocks, newline):
    text = "\n\n".join(blocks).replace("\n", newline)
    pieces = [piece for piece, _ in split(tokenizer, text)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    for piece in pieces:
        assert len(tokenizer.encode(piece, add_special_tokens=False)) <= SIZE + 4
        assert piece.count("```") % 2 == 0
        assert all(row.count("|") == 3 for row in piece.splitlines() if "|" in row)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=400))
def test_any_text_is_covered_in_order(tokenizer, text):
    pieces = split(tokenizer, text, size=32)
    assert "".join("".join(piece for piece, _ in pieces).split()) == "".join(text.split())
    assert len({passage.id for _, passage in pieces}) == len(pieces)


def test_a_passage_knows_its_section_and_keeps_its_heading(tokenizer):
    body = "Plain words go here. " * 6
    text = f"# Guide\n\n## Refunds\n\n{body}\n\n### Cards\n\n{body}\n\nShipping\n--------\n\n{body}"
    pieces = split(tokenizer, text, title="Guide")
    assert [passage.section for _, passage in pieces] == [
        ("Guide",),
        ("Guide", "Refunds", "Cards"),
        ("Guide", "Shipping"),
    ]
    assert pieces[1][1].context == "Guide > Refunds > Cards"
    assert all(piece.endswith("here.") for piece, _ in pieces)


def test_a_comment_in_code_is_not_a_heading(tokenizer):
    text = "```sh\n# install\nmake\n```\n\n" + "Plain words go here. " * 30
    assert {passage.section for _, passage in split(tokenizer, text)} == {()}


def test_the_context_takes_a_quarter_at_most(tokenizer):
    [(_, passage)] = split(tokenizer, "Body", title="long title " * 80)
    assert len(tokenizer.encode(passage.context, add_special_tokens=False)) == SIZE // 4


@pytest.mark.parametrize("unit", ["a", "[", "> ", "\u200b", "密"])
def test_an_unbroken_run_is_still_cut(tokenizer, unit):
    assert max(len(piece) for piece, _ in split(tokenizer, unit * 20_000)) <= SIZE * 32


def test_only_visible_words_are_indexed():
    source = (
        '## See<a name="x"></a> [the **guide**](https://e.example/a_(b) "t"), `MAX\\_N`&nbsp;<key>'
    )
    assert plain_text(source) == "See the guide, MAX_N <key>"
