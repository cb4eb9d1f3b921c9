"""HTML: the article, without navigation or scripts."""

import re
from collections import defaultdict

from html_to_markdown import ConversionOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from twinrank.domain import limits
from twinrank.ingest.readers.base import File, Reading
from twinrank.ingest.readers.fields import add_document
from twinrank.ingest.readers.front_matter import page_markers, split_front_matter
from twinrank.ingest.readers.markers import kind_of
from twinrank.text.decoding import decode
from twinrank.text.html_parsing import parse_html
from twinrank.text.sizes import too_large
from twinrank.text.styling import hidden_nodes, is_local_path

_BOILERPLATE = (
    "script, style, noscript, template, nav, iframe, svg, button, [role=navigation], "
    "[role=banner], [role=contentinfo], body > header, body > footer, body > aside"
)
_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|head|body)[\s>]", re.IGNORECASE)
_OPTIONS = ConversionOptions(extract_metadata=False, compact_tables=True)


def read(file: File) -> Reading:
    reading = Reading([])
    front_matter, markup = split_front_matter(decode(file.data))
    page = parse_html(markup)
    # What stands before the first tag may be front matter that lost a line.
    unstored = _meta_tags(page) | page_markers(front_matter, markup.partition("<")[0])
    _clean(page, reading.omitted, is_fragment=not _WHOLE_PAGE.search(markup))
    articles = page.css("article")
    article = (
        articles[0] if len(articles) == 1 else page.css_first("main, [role=main]") or page.body
    )
    heading = (article and article.css_first("h1")) or page.css_first("title")
    title = " ".join(heading.text().split()) if heading else None
    defaults = {
        **file.defaults(title, _markdown(article, reading.omitted)),
        "url": _attribute(page.css_first("link[rel=canonical]"), "href"),
        "language": _attribute(page.css_first("html"), "lang"),
    }
    add_document(reading, file, front_matter, defaults, unstored)
    return reading


def to_markdown(fragment: str, omitted: set[str]) -> str:
    """What a reader sees of some HTML. The kinds of text left out are added to `omitted`."""
    page = parse_html(fragment)
    _clean(page, omitted, is_fragment=True)
    return _markdown(page.body, omitted)


def _meta_tags(page: LexborHTMLParser) -> dict[str, str]:
    tags: dict[str, list[str]] = {}
    for tag in page.css("meta[content]"):
        header = _attribute(tag, "http-equiv") or ""
        # Other headers, such as Expires, are about caching.
        name = header if kind_of(header) == "robots" else None
        if name := name or _attribute(tag, "name") or _attribute(tag, "property"):
            # A meta tag cannot hold a rule, so `access` there is a word such as `public`.
            name = "access level" if name.lower() == "access" else name
            tags.setdefault(name, []).append(_attribute(tag, "content") or "")
    return {name: ", ".join(dict.fromkeys(contents)) for name, contents in tags.items()}


def _clean(page: LexborHTMLParser, omitted: set[str], *, is_fragment: bool) -> None:
    for node in reversed(hidden_nodes(page, is_fragment=is_fragment)):
        if node.text().strip():
            omitted.add("hidden text")
        node.decompose()
    for node in reversed(page.css(_BOILERPLATE)):
        node.decompose()
    # The remaining ones are collapsed panels, which the converter would otherwise drop.
    for node in page.css("[hidden], [style]"):
        for name in {"hidden", "style"} & node.attributes.keys():
            del node.attrs[name]
    for image in page.css("img"):
        # An image stays as a mark that there was one, but never as megabytes of base64.
        if (_attribute(image, "src") or "").startswith(("data:", "file:")):
            image.attrs["src"] = "image"
        for name in ("alt", "title"):
            if is_local_path(_attribute(image, name) or ""):
                del image.attrs[name]
                omitted.add("file paths")


def _markdown(node: LexborNode | None, omitted: set[str]) -> str:
    if node and _padded_cells(node) > limits.TEXT_BYTES // len("| "):
        raise too_large(f"its tables make over {limits.TEXT_BYTES // limits.MIB} MiB of text")
    markup = (node.html or "") if node else ""
    if "<!--" in markup:
        omitted.add("comments")
    return (convert(markup, _OPTIONS).content or "").strip()


def _padded_cells(node: LexborNode) -> int:
    """The converter makes each row of a table as wide as the widest."""
    widths = defaultdict(list)
    for row in node.css("tr"):
        if table := row.parent and row.parent.parent:
            widths[table.mem_id].append(sum(cell.is_element_node for cell in row.iter()))
    return sum(len(rows) * max(rows) for rows in widths.values())


def _attribute(node: LexborNode | None, name: str) -> str | None:
    return (node.attributes.get(name) or None) if node else None
