"""HTML: the article, without navigation or scripts."""

from html_to_markdown import ConversionOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from twinrank.ingest.readers.base import File, Reading
from twinrank.ingest.readers.fields import document_from
from twinrank.text.decoding import decode

_FURNITURE = (
    "script, style, noscript, template, nav, iframe, svg, button, [hidden], [role=navigation], "
    "[role=banner], [role=contentinfo], body > header, body > footer, body > aside"
)
_OPTIONS = ConversionOptions(extract_metadata=False, compact_tables=True)


def read(file: File) -> Reading:
    page = _parsed(decode(file.data))
    articles = page.css("article")
    article = (
        articles[0] if len(articles) == 1 else page.css_first("main, [role=main]") or page.body
    )
    heading = (article and article.css_first("h1")) or page.css_first("title")
    title = " ".join(heading.text().split()) if heading else None
    fields = {
        "url": _attribute(page.css_first("link[rel=canonical]"), "href"),
        "language": _attribute(page.css_first("html"), "lang"),
    }
    return Reading([document_from(fields, file.defaults(title, _markdown(article)))])


def to_markdown(fragment: str) -> str:
    return _markdown(_parsed(fragment).body)


def _parsed(markup: str) -> LexborHTMLParser:
    page = LexborHTMLParser(markup)
    for node in reversed(page.css(_FURNITURE)):
        node.decompose()
    # An image stays as a mark that there was one, but never as megabytes of base64.
    for image in page.css('img[src^="data:"]'):
        image.attrs["src"] = "image"
    return page


def _markdown(node: LexborNode | None) -> str:
    return (convert(node.html or "", _OPTIONS).content or "").strip() if node else ""


def _attribute(node: LexborNode | None, name: str) -> str | None:
    return (node.attributes.get(name) or None) if node else None
