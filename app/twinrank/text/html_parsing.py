"""Parses HTML, after refusing the two kinds of input that take the parser quadratic time."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from twinrank.domain import limits
from twinrank.text.sizes import too_large

_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*)[^<>]*")
# These are empty, or end where their next sibling starts.
_NEVER_NESTED = frozenset(
    """area base br col embed hr img input link meta param source track wbr
    p li dt dd tr td th thead tbody tfoot colgroup option a""".split()
)
_FORMATTING = frozenset("b big code em font i nobr s small strike strong tt u".split())
_MOST_ALIKE = 3
_SPARE_COPIES, _COPIES_PER_TAG = 300_000, 4


def parse_html(markup: str) -> LexborHTMLParser:
    _check_depth(markup)
    _check_formatting(markup)
    return LexborHTMLParser(markup)


def _check_depth(markup: str) -> None:
    """At each tag, the parser looks through the elements that are open."""
    opened: list[str] = []
    counts: Counter[str] = Counter()
    for tag in _TAG.finditer(markup):
        name = tag[2].lower()
        # In SVG and MathML a slash closes an element. In HTML it does nothing.
        is_empty = tag[0].endswith("/") and (counts["svg"] or counts["math"])
        if tag[1]:
            while counts[name]:
                counts[closed := opened.pop()] -= 1
                if closed == name:
                    break
        elif name in ("td", "th") and counts["table"]:
            while opened[-1] != "table":
                counts[opened.pop()] -= 1
        elif name not in _NEVER_NESTED and not is_empty:
            opened.append(name)
            counts[name] += 1
            if len(opened) > limits.HTML_DEPTH:
                raise too_large(f"its HTML is nested over {limits.HTML_DEPTH:,} deep")


def _check_formatting(markup: str) -> None:
    """The parser copies formatting that is left open into each later block of the same cell."""
    cells: list[list[tuple[str, str]]] = [[]]
    budget = _SPARE_COPIES
    for tag in _TAG.finditer(markup):
        name, unclosed = tag[2].lower(), cells[-1]
        budget += _COPIES_PER_TAG - len(unclosed)
        if budget < 0:
            raise too_large("its HTML leaves too many formatting tags open; close them")
        if name in _FORMATTING and tag[1]:
            if last := max((n for n, each in enumerate(unclosed, 1) if each[0] == name), default=0):
                del unclosed[last - 1]
        elif name in _FORMATTING:
            if unclosed.count((name, tag[0])) < _MOST_ALIKE:
                unclosed.append((name, tag[0]))
        elif name == "table" and not tag[1]:
            cells.append([])
        elif name == "table" and len(cells) > 1:
            cells.pop()
        elif name in ("td", "th") and len(cells) > 1:
            unclosed.clear()
