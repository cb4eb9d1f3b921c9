"""Memory and work follow the size of a document or a file, or else it is refused."""

import tempfile
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.samples import xlsx
from tests.support import doc, ok
from twinrank.client.folders import Folder
from twinrank.domain import limits
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest, Unavailable
from twinrank.domain.files import ReadOptions
from twinrank.ingest.preparation import Preparer
from twinrank.ingest.readers import read_file
from twinrank.load import Allowance, granted
from twinrank.quality.audit.articles import Article
from twinrank.quality.audit.contradictions import Contradictions
from twinrank.quality.audit.duplicates import Duplicates
from twinrank.text import chunking, css
from twinrank.text.analysis import words
from twinrank.text.chunking import Chunker
from twinrank.text.normal_forms import normalize
from twinrank.text.outline import outline_of
from twinrank.upkeep.staging import Staging


@contextmanager
def traced():
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        memory.held, memory.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def tokenizer(site):
    models, name = site.service.models, site.service.settings.embedding_model
    return models.tokenizer(name, models.embedder(name).card.revision)


def split(tokenizer, text):
    return Chunker(tokenizer, 64).split(Document(id="d", text=text))


def test_short_rows_of_wide_tables_are_not_padded():
    text = ("|a" * 100 + "|\n" + "|-" * 100 + "|\n" + "x\n" * 600 + "\n") * 8
    with traced() as memory:
        outline = outline_of(text)
    assert (len(outline.tables), len(outline.indivisible)) == (8, 8 * 601)
    assert memory.peak < 200 * len(text)


def test_text_that_would_be_read_again_and_again_is_cut_as_plain_text(tokenizer):
    text = "> # a\nb\n" * 2000 + "\n# End"
    assert not outline_of(text).headings
    assert split(tokenizer, text)[-1].end == len(text)


def test_lines_past_the_limit_are_cut_as_plain_text(tokenizer, monkeypatch):
    monkeypatch.setattr(limits, "MARKDOWN_LINES", 10)
    text = "".join(f"# Part {n}\n\n{'Plain words. ' * 15}\n\n" for n in range(6)).strip()
    last = split(tokenizer, text)[-1]
    assert (last.section, last.end) == (("Part 2",), len(text))


def test_windows_give_the_passages_of_the_whole_text(tokenizer, monkeypatch):
    text = "".join(f"Order {n} of ORA-{n:05} ships 密码重置 😀 today\n" for n in range(300))
    whole = split(tokenizer, text)
    monkeypatch.setattr(chunking, "_WINDOW", 701)
    assert split(tokenizer, text) == whole


def test_tiny_pages_share_passages_unless_they_are_few(tokenizer):
    assert len(split(tokenizer, "a\f" * 60)) == 60
    assert len(split(tokenizer, "a\f" * 6000)) < 300


def test_cutting_stops_when_the_work_is_abandoned(tokenizer):
    (work := Allowance()).abandon()
    with granted(work), pytest.raises(Unavailable):
        split(tokenizer, "Some text")


def test_a_long_run_of_accents_is_sorted_in_pieces():
    assert max(map(len, normalize("NFKC", "\u0301\u0316" * 500).split("\u034f"))) == 30
    assert words("Vie\u0302\u0323t") == ["việt"]


_ALIASES = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
_TOO_MUCH = {
    "aliases repeat": ("a.md", f"---\na0: &a0 {{k: v}}\n{_ALIASES}---\nText"),
    "repeat too much": ("a.md", "---\na: &a [*a]\n---\nText"),
    "too many dots": ("a.md", f"+++\n{'a.' * 1000}a = 1\n+++\nText"),
    "nested over": ("a.html", "<div>" * 3000),
    "HTML is nested": ("a.md", "<b class=a>" * 3000 + "</b>" * 3000),
    "formatting tags": ("a.html", "".join(f"<p><b id={n}>x</p>" for n in range(1500))),
    "tables make over": ("a.html", "<table><tr>" + "<td>a" * 2000 + "<tr><td>a" * 2000),
    "rows or records": ("a.csv", "answer\n" + "Yes\n" * (limits.FILE_DOCUMENTS + 100)),
    "stray cells": ("a.xlsx", xlsx([["answer"], ['<c r="ALL10001"><v>1</v></c>']])),
    "000 cells": ("a.xlsx", xlsx([["answer"], ['<c r="XFD1048576"><v>1</v></c>']])),
    "MiB of text": ("a.xlsx", xlsx([["answer"], ["a" * 30_000], *[["b"]] * 3000], "A2:A3000")),
}


@pytest.mark.parametrize("cause", _TOO_MUCH)
def test_a_small_file_that_stands_for_too_much_is_refused(cause):
    name, content = _TOO_MUCH[cause]
    with pytest.raises(InvalidRequest, match=cause):
        read_file(name, content.encode() if isinstance(content, str) else content)


def test_many_style_rules_for_many_elements_are_refused(monkeypatch):
    monkeypatch.setattr(css, "_SPARE_VISITS", 0)
    page = "<style>{}</style>" + "<p>a" * 100
    assert read_file("a.html", page.format("p{color:red}").encode()).documents
    with pytest.raises(InvalidRequest, match="style rules"):
        read_file("a.html", page.format("p{color:red}" * 100).encode())


def test_records_and_the_metadata_given_to_each_count_too(monkeypatch):
    monkeypatch.setattr(limits, "FILE_DOCUMENTS", 3)
    monkeypatch.setattr(limits, "FILE_TEXT_BYTES", 1000)
    record = b'{"text": "Yes"}\n'
    assert len(read_file("a.jsonl", record * 3).documents) == 3
    with pytest.raises(InvalidRequest, match="over 3 rows or records"):
        read_file("a.jsonl", record * 4)
    with pytest.raises(InvalidRequest, match="MiB of text"):
        read_file("a.jsonl", record * 3, ReadOptions(metadata={"note": "a" * 400}))


def test_json_lines_with_too_many_records_are_sent_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_DOCUMENTS", 2)
    (path := tmp_path / "a.jsonl").write_bytes(b"1\n2\n3\n4\n5")
    (folder := Folder()).add(path, path.name)
    assert [part.read() for part in folder.files] == [b"1\n2\n", b"3\n4\n", b"5"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "---\na: &tiers [pro, team]\nb: *tiers\n---\nText"),
        ("a.html", "<table>" + "<tr><td><font size=2><span>Text" * 3000 + "</table>"),
        ("a.html", "<svg>" + "<path/>" * 3000 + "</svg>Text"),
        ("a.csv", "answer,b\nText\n" + ",\n" * 150_000),
    ],
    ids=["aliases", "unclosed tags in cells", "a drawing", "empty rows"],
)
def test_ordinary_untidiness_is_read(name, content):
    [document] = read_file(name, content.encode()).documents
    assert "Text" in document.text


def test_an_audit_holds_no_texts_and_compares_look_alikes_with_only_a_few():
    def article(number):
        filler = "Turn the blue dial slowly, and wait for the green light." + " " * 20_000
        text = f"Unused items can be returned within {number + 1} days of delivery. {filler}"
        return Article(Document(id=str(number), text=text), [], "en", [])

    with tempfile.TemporaryFile() as scratch:
        finders = Contradictions(scratch), Duplicates(scratch)
        for finder in finders:
            finder.add(article(0))
        with traced() as memory:
            for number in range(1, 150):
                for finder in finders:
                    finder.add(article(number))
        assert memory.held < 150 * len(article(0).document.text) / 2
        contradictions, duplicates = (list(finder.findings()) for finder in finders)
    assert len(contradictions) == sum(min(number, 50) for number in range(150))
    assert [each.summary[:12] for each in duplicates] == ["150 articles"]


def test_an_audit_reports_a_document_that_it_cannot_check(site, monkeypatch):
    monkeypatch.setattr(limits, "MARKDOWN_TAGS", 3)
    kb = site.collection(doc("a", "<b class=a>Bold</b> " * 2))
    job = site.finished(ok(kb.http.post(f"{kb.path}/audits", json={}), 202))
    [finding] = job["result"]["findings"]
    assert "cannot be checked for hidden text" in finding["summary"]


def test_cutting_a_collection_again_holds_no_texts(site):
    text = "Refunds take a week." + " " * 100_000
    kb, service = site.collection(*(doc(str(n), text) for n in range(8))), site.service
    record = service.collections.record(kb.name)
    target = record.generation.model_copy(update={"max_tokens": 200})
    staging = Staging(record, target, Preparer(service.models, target))
    with traced() as memory:
        assert staging.advance(service.database.read, service.database.write, lambda *_: None) == 8
    assert memory.held < 4 * len(text)
