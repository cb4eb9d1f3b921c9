"""Text that a file's readers never see is left out, and the text that they do see stays."""

import json

import pytest

from tests import samples
from tests.samples import paragraph
from tests.support import ok
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers import read_file


def read(name, data):
    reading = read_file(name, data.encode() if isinstance(data, str) else data)
    return "|".join(each.text.strip() for each in reading.documents), reading.omitted


@pytest.mark.parametrize(
    "comment",
    [
        "<!-- secret -->",
        "<!--\nsecret\n\n```\nsecret\n```\n-->",
        "{/* secret */}",
        "{% comment %}\n\nsecret `x\n\n{% endcomment %}",
        "{%- comment -%}secret{%- endcomment -%}",
        "{# secret #}",
        "{{/* secret */}}",
        "{{< comment >}}secret{{< /comment >}}",
        "{::comment}secret{:/comment}",
        "%% secret %%",
        "%%a secret%%",
        "<script setup>\nconst secret = 1\n</script>",
        "{{!secret}}",
        "{#a secret#}",
        "<!\u2013 secret \u2013>",
        "{% if false %}secret{% endif %}",
        "::: {.content-hidden}\nsecret\n:::",
        "[//]: # (secret (really))",
        "[//]: # (secret\nsecret)",
        '[comment]: <> "secret"',
        "[a secret]: #",
    ],
)
def test_a_comment_is_left_out_unless_it_is_code(comment):
    text = f"One\n\n{comment}\n\nTwo"
    assert read("a.md", text) == ("One\n\nTwo", {"comments"})
    assert read("a.md", text.replace("\n", "\r\n"))[0] == "One\n\nTwo"
    assert read("a.json", json.dumps({"answer": text}))[0] == "One\n\nTwo"
    code = f"One\n\n~~~~\n{comment}\n~~~~"
    assert read("a.md", code) == (code, set())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A `<!--` and `-->` b <!-- secret -->c", "A `<!--` and `-->` b c"),
        ("A ` b\n\nc<!-- secret --> ` d", "A ` b\n\nc ` d"),
        ("- a\n  <!-- secret -->\n- b", "- a\n- b"),
        ("A\n\n<!-- never closed\n\nsecret", "A"),
        ("!!! note\n\n    A<!-- secret -->", "!!! note\n\n    A"),
        ("A <span hidden>secret</span>b", "A b"),
        ('A\n\n<div style="display: none">\n\n<div>x</div>secret\n\n</div>\n\nB', "A\n\nB"),
        ("A <p style={{display: 'none'}}>secret</p>b", "A b"),
        ("<style>.n{display:none}</style><i class=n>secret</i>", "<style>.n{display:none}</style>"),
        (r"![C:\Users\ann\Desktop\a.png](a.png)", "![](a.png)"),
        ('<img alt="/Users/ann/a.png" src="a.png">', '<img src="a.png">'),
    ],
)
def test_markdown_loses_only_what_is_unseen(text, expected):
    assert read("a.md", text)[0] == expected


@pytest.mark.parametrize(
    "text",
    [
        "Like so:\n\n    <!-- code -->",
        "1. Step\n\n   ```html\n   <p hidden>x</p><!-- code -->\n   ```",
        "<details>\n```\n<!-- code -->\n```\n</details>",
        "{% raw %}{% comment %}x{% endcomment %}{% endraw %}",
        "Instance {########-####} failed.",
        "fails/total %% error, and again fails/total %% error",
        r"Type \<!-- to open and --> to close.",
        "## Heading {#anchor}\n\nHello %%name%%, see {/*,x}.\n\n[top]: #heading",
        r"![The C:\Windows folder](a.png) and <name hidden> stay.",
    ],
)
def test_what_only_looks_unseen_stays(text):
    assert read("a.md", text) == (text, set())


def test_metadata_loses_its_comments_too():
    [document] = read_file("a.csv", b"question,answer,tip\nA<!-- x -->,B,C<!-- x -->").documents
    assert (document.title, document.metadata) == ("A", {"tip": "C"})


@pytest.mark.parametrize(
    "hidden",
    [
        "<p hidden>secret</p>",
        '<p style="color: red; DISPLAY : none !important">secret</p>',
        '<span style="font-size:0">secret</span>',
        '<style>.a, main .note {visibility: hidden}</style><p class="x note">secret</p>',
        "<style>#n {display: none} @media print {#n {display: block}}</style><p id=n>secret</p>",
        '<div class="faq"><p style="display:none">secret</p></div>',
        '<div class="answer-internal" hidden>secret</div>',
        '<div style="max-height: 0; overflow: hidden">secret</div>',
        '<p style="font-size: 1px">secret</p>',
        "<style>@media only screen {.a {display:none} p {display:block}}</style><p class=a>secret",
        '<div style="mso-element: comment-list"><p>secret</p></div>',
        '<span class="msoDel"><del>secret</del></span>',
        '<div><p><a href="#cmnt_ref1">[a]</a>secret</p></div>',
    ],
)
def test_html_loses_what_its_styling_hides(hidden):
    assert read("a.html", f"<main><p>Seen</p>{hidden}</main>") == ("Seen", {"hidden text"})


@pytest.mark.parametrize(
    "markup",
    [
        "<details><summary>Why?</summary>Because</details>",
        '<button aria-controls="a">Why?</button><div id="a" hidden>Because</div>',
        '<h3>Why?</h3><div class="faq-answer" style="display:none">Because</div>',
        '<h3 onclick="go()">Why?</h3><div style="display:none">Because</div>',
        '<div role="tabpanel" hidden>Because</div>',
        '<a href="#two">Why?</a><p>One</p><div id="two" class="hidden">Because</div>',
        "<style>p.b {display: block} p {display: none}</style><p class=b>Because</p>",
        '<div class="wow fadeIn" style="visibility: hidden">Because</div>',
        '<p style="max-height: 0; overflow: hidden; transition: all 1s">Because</p>',
        '<body><div class="hidden"><h1>Why?</h1><p>Because</p></div>',
        "<style>.b {display: none} .open .b {display: block}</style><p class=b>Because</p>",
        "<style>@media (max-width: 9em) {.b {display: none}}</style><p class=b>Because</p>",
        "<style>body {display: none} p::before, p:odd {display: none}</style><p>Because</p>",
        '<div style="font-size:0"><p style="font-size:1em">Because</p></div>',
    ],
)
def test_a_collapsed_answer_is_text(markup):
    text, omitted = read("a.html", markup)
    assert ("Because" in text, omitted) == (True, set())


def test_a_picture_loses_the_path_that_was_its_alt_text():
    page = r'<img src="a.png" alt="C:\Users\ann\a.png"> <img src="b.png" alt="The menu">'
    assert read("a.html", page) == ("![](a.png) ![The menu](b.png)", {"file paths"})


def test_word_loses_hidden_runs_comments_and_deletions():
    def run(text, properties):
        return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"

    def style(kind, name, content):
        return f'<w:style w:type="{kind}" w:styleId="{name}">{content}</w:style>'

    vanish = "<w:rPr><w:vanish/></w:rPr>"
    styles = (
        style("character", "Quiet", vanish)
        + style("paragraph", "Note", vanish)
        + style("paragraph", "Aside", '<w:basedOn w:val="Note"/>')
    )
    runs = (
        run("One", "")
        + run("secret", "<w:vanish/>")
        + run("secret", '<w:rStyle w:val="Quiet"/>')
        + run(" two", '<w:rStyle w:val="Quiet"/><w:vanish w:val="0"/>')
        + run("secret", '<w:color w:val="FFFFFF"/>')
        + run("secret", '<w:highlight w:val="black"/>')
        + run(" three", '<w:color w:val="FFFFFF"/><w:shd w:fill="003366"/>')
        + "<w:del><w:r><w:delText>secret</w:delText></w:r></w:del>"
        + '<w:r><w:commentReference w:id="1"/></w:r>'
    )
    file = samples.docx(f"<w:p>{runs}</w:p>{paragraph('secret', 'Aside')}", styles)
    assert read("a.docx", file) == (
        "One two three",
        {"hidden text", "comments", "tracked deletions"},
    )


def test_a_workbook_loses_hidden_rows_and_columns_but_obeys_them():
    rows = [
        ["ID", "Text", "Answer", "Agent notes", "Allow", "Status"],
        ["a", "secret", "One", "secret", "staff", "live"],
        ["b", "secret", "Hidden row", "secret", "", "live"],
        ["c", "secret", "Unfinished", "secret", "", "draft"],
    ]
    file = samples.xlsx(rows, hidden_rows=[3], hidden_columns=[1, 2, 4, 5, 6])
    reading = read_file("a.xlsx", file)
    assert [each.model_dump(exclude_defaults=True) for each in reading.documents] == [
        {"id": "a", "text": "One", "access": {"allow": ["staff"]}}
    ]
    assert [each.document.id for each in reading.withheld] == ["c"]
    assert reading.omitted == {"hidden rows", "hidden columns"}
    with pytest.raises(InvalidRequest, match="text is hidden"):
        read_file("a.xlsx", samples.xlsx(rows, hidden_columns=[2, 3]))


def line(text, y=500, state=""):
    return f"q {state} BT /F 12 Tf 50 {y} Td ({text}) Tj ET Q "


BOX = "40 490 300 30 re f "
SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID c0> EI Q "


@pytest.mark.parametrize(
    "drawing",
    [
        line("a secret", state="1 g"),
        line("a secret", state="3 Tr"),
        line("a secret", y=900),
        line("a secret", y=50),
        line("a secret", state="0 0 10 10 re W n"),
        line("a secret") + BOX,
        line("a secret") + f"1 g {BOX}",
        BOX + line("a secret"),
        SCAN + line("a secret", state="3 Tr") + BOX,
    ],
    ids="white unpainted outside cropped clipped black-box white-box on-black boxed-scan".split(),
)
@pytest.mark.parametrize("rotation", [0, 90])
def test_a_pdf_loses_what_is_not_drawn(drawing, rotation):
    keys = f"/CropBox[0 100 600 800]/Rotate {rotation}"
    file = samples.pdf(f"q {drawing} Q {line('Seen', y=700)}", page_keys=keys)
    assert read("a.pdf", file) == ("Seen", {"hidden text"})


@pytest.mark.parametrize(
    "drawing",
    [
        BOX + line("Seen, i.e. real.", state="1 g"),
        SCAN + line("Seen, i.e. real.", state="3 Tr"),
        line("Seen, i.e. real.") + SCAN,
        f"1 1 0 rg {BOX} 0 g" + " " + line("Seen, i.e. real.") + "40 490 300 30 re S",
    ],
    ids=["white-on-dark", "ocr-above", "ocr-below", "framed"],
)
def test_a_pdf_keeps_what_is_drawn_or_scanned(drawing):
    assert read("a.pdf", samples.pdf(drawing)) == ("Seen, i.e. real.", set())


def test_a_box_over_one_word_hides_only_that_word():
    file = samples.pdf(line("The code is 4711 today") + "113 495 30 18 re f")
    assert read("a.pdf", file)[0] == "The code is today"


def test_a_pdf_with_nothing_to_see_is_withheld():
    reading = read_file("a.pdf", samples.pdf(line("a secret", state="1 g")))
    assert (reading.documents, reading.withheld[0].document.id) == ([], "a")


def test_no_search_finds_what_was_left_out(site):
    kb = site.collection()
    files = {
        "a.md": "Refunds take five days. <!-- Refunds are secret. -->",
        "b.md": "+++\ndraft = true\n+++\nRefunds will be secret.",
        "c.html": '<meta name="robots" content="noindex"><p>Refunds are secret.</p>',
        "d.csv": "question,answer,validUntil\nRefunds?,They were secret.,2020-01-31",
        "e.pdf": samples.pdf(line("Refunds are free.", y=700) + line("A secret") + BOX),
    }
    ok(kb.http.post(f"{kb.path}/files", files=[("file", each) for each in files.items()]))
    found = sorted(hit["text"].strip() for hit in kb.search("secret refunds")["results"])
    assert found == ["Refunds are free.", "Refunds take five days."]


@pytest.mark.parametrize(
    "hidden",
    [
        '<p style="color: #FFF">secret <b>secret</b></p>',
        '<p><font color="white">secret</font></p>',
        '<div style="background: navy"><p style="color: rgb(0, 0, 128)">secret</p></div>',
        '<style>.n {color: #fefefe} p {color: #333}</style><p class="n">secret</p>',
        '<style>p.n {color: white !important}</style><p class="n" style="color: red">secret</p>',
        '<p class="hidden">secret</p>',
        '<p class="note d-none d-print-block d-md-none">secret</p>',
        '<p class="is-hidden">secret</p>',
        '<p class="invisible md:flex-row">secret</p>',
    ],
)
def test_colours_and_utility_classes_hide_html_wherever_it_is(hidden):
    page = f"<!doctype html><p>Seen</p>{hidden}"
    assert read("a.html", page) == ("Seen", {"hidden text"})
    if "<style>" not in hidden:
        assert "secret" not in read("a.md", f"Seen\n\n{hidden}")[0]
        article = {"id": 1, "body": f"<p>Seen</p>{hidden}", "user_segment_id": None}
        assert read("a.json", json.dumps(article)) == ("Seen", {"hidden text"})


@pytest.mark.parametrize(
    "markup",
    [
        '<span style="background: black">secret</span>Seen',
        '<p style="color: white">secret<span style="color: red">Seen</span>secret</p>',
        '<link rel=stylesheet href=a.css><p style="color: red; background: red">secret</p>Seen',
    ],
)
def test_only_the_text_that_blends_in_is_lost(markup):
    assert read("a.html", f"<!doctype html>{markup}") == ("Seen", {"hidden text"})


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="background: #036"><p style="color: white">Seen</p></div>',
        '<table bgcolor="003366"><tr><td><font color="white">Seen</font></td></tr></table>',
        '<div style="background: white url(a.jpg)"><p style="color: white">Seen</p></div>',
        '<div style="background: var(--brand)"><p style="color: white">Seen</p></div>',
        '<link rel="stylesheet" href="a.css"><p style="color: white">Seen</p>',
        '<style>@import "a.css";</style><p style="color: white">Seen</p>',
        '<style>:is(p, b) {background: #111}</style><p style="color: white">Seen</p>',
        '<style>p::before {background: #111}</style><p style="color: white">Seen</p>',
        "<style>p {color: white} @media (width > 9em) {body {background: red}}</style><p>Seen",
        "<style>#a {color: red} p.b {color: white}</style><p id=a class=b>Seen</p>",
        "<style>body {color: white}</style><p>Seen</p>",
        '<div><img src="a.jpg"><p style="position: absolute; color: white">Seen</p></div>',
        '<div><img src="a.jpg" style="position: absolute"><p style="color: white">Seen</p></div>',
        '<p style="color: white; text-shadow: 0 0 2px black">Seen</p>',
        '<p style="color: white"><a href="/a">Seen</a></p>',
        '<p style="color: #ccc">Seen</p>',
        '<p class="d-none d-md-block">Seen</p>',
        '<style>.hidden {display: none}</style><p class="hidden md:block">Seen</p>',
        '<p class="hidden-xs overflow-hidden sr-only">Seen</p>',
        '<style>.hide {color: brown}</style><p class="hide">Seen</p>',
        '<button>Why?</button><p class="hidden">Seen</p>',
        '<div><h3>Why? <i>+</i></h3><p class="hidden">Seen</p></div>',
        '<div class="tab-pane d-none">Seen</div>',
        '<div class="hidden" data-tab-content>Seen</div>',
        '<div class="hidden"><article>Seen</article></div>',
    ],
)
def test_text_that_may_well_be_legible_stays(markup):
    text, omitted = read("a.html", f"<!doctype html>{markup}")
    assert ("Seen" in text, omitted) == (True, set())


def test_a_theme_may_give_a_class_its_background():
    text = '<div class="banner"><b style="color: white">Seen</b></div>'
    assert read("a.md", text) == (text, set())


def cell_style(code="General", font='rgb="FF000000"', fill=None):
    """A workbook's styles, of which number 1 is this one."""
    pattern = f'<patternFill patternType="solid"><fgColor {fill}/></patternFill>' if fill else ""
    return (
        f"<numFmts><numFmt numFmtId='164' formatCode='{code}'/></numFmts>"
        f"<fonts><font/><font><color {font}/></font></fonts>"
        f"<fills><fill/><fill>{pattern}</fill></fills>"
        '<cellXfs><xf/><xf numFmtId="164" fontId="1" fillId="1"/></cellXfs>'
    )


@pytest.mark.parametrize(
    ("style", "seen"),
    [
        (cell_style(";;;"), {}),
        (cell_style('"";"";"";""'), {}),
        (cell_style("**;**;**;**"), {}),
        (cell_style(";;"), {"note": "Note"}),
        (cell_style("0;-0;0;"), {"cost": 7}),
        (cell_style(font='theme="0"'), {}),
        (cell_style(font='indexed="9"'), {}),
        (cell_style(font='rgb="FFD9D9D9"', fill='theme="0" tint="-0.15"'), {}),
        (cell_style(fill='theme="1"'), {}),
        (cell_style("0;-0;;@"), {"note": "Note", "cost": 7}),
        (cell_style(font='theme="0"', fill='rgb="FF003366"'), {"note": "Note", "cost": 7}),
    ],
)
def test_a_workbook_loses_the_cells_that_their_format_hides(style, seen):
    rows = [["Question", "Answer", "Note", "Cost"], ["A?", "Yes", ("Note", 1), (7, 1)]]
    reading = read_file("a.xlsx", samples.xlsx(rows, styles=style))
    assert reading.documents[0].metadata == seen
    assert reading.omitted == (set() if len(seen) == 2 else {"hidden cells"})


def test_a_hidden_cell_is_obeyed_and_a_hidden_answer_takes_its_row():
    white = '<r><rPr><color rgb="FFFFFFFF"/></rPr><t>secret</t></r>'
    rows = [
        ["Question", "Answer", "Allow", "Status"],
        ["A?", f'<c t="inlineStr"><is><r><t>One</t></r>{white}</is></c>', ("staff", 1), ""],
        ["B?", ("secret", 1), "", ""],
        ["C?", "Unfinished", "", ("draft", 1)],
    ]
    [document] = read_file("a.xlsx", samples.xlsx(rows, styles=cell_style(";;;"))).documents
    assert (document.text, document.access.allow) == ("One", ["staff"])


def test_a_conditional_format_may_show_a_white_cell():
    rows = [["Question", "Answer"], ["A?", ("Seen", 1)]]
    rule = '<conditionalFormatting sqref="A2:C9"/>'
    file = samples.xlsx(rows, styles=cell_style(font='theme="0"'), after=rule)
    assert read("a.xlsx", file) == ("Seen", set())


@pytest.mark.parametrize(
    ("table", "cell", "run", "is_seen"),
    [
        ("", "", '<w:color w:val="FEFEFE"/>', False),
        ("", "", '<w:rStyle w:val="White"/>', False),
        ("", '<w:shd w:fill="003366"/>', '<w:color w:val="003366"/>', False),
        ("", "", '<w:color w:val="000000"/><w:shd w:val="clear" w:fill="000000"/>', False),
        ("", "", '<w:color w:val="auto"/><w:shd w:val="clear" w:fill="000000"/>', True),
        ("", '<w:shd w:fill="003366"/>', '<w:rStyle w:val="White"/>', True),
        ('<w:tblStyle w:val="Banded"/>', "", '<w:rStyle w:val="White"/>', True),
        ("", "", '<w:rStyle w:val="White"/><w:outline/>', True),
    ],
)
def test_word_loses_text_in_the_colour_of_its_background(table, cell, run, is_seen):
    styles = (
        '<w:style w:type="character" w:styleId="White">'
        '<w:rPr><w:color w:val="FFFFFF"/></w:rPr></w:style>'
        '<w:style w:type="table" w:styleId="Banded">'
        '<w:tblStylePr><w:tcPr><w:shd w:fill="003366"/></w:tcPr>'
        "</w:tblStylePr></w:style>"
    )
    body = (
        f"<w:tbl><w:tblPr>{table}</w:tblPr><w:tr><w:tc><w:tcPr>{cell}</w:tcPr>"
        f"<w:p><w:r><w:rPr>{run}</w:rPr><w:t>Note</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    )
    assert ("Note" in read("a.docx", samples.docx(body, styles))[0]) == is_seen
