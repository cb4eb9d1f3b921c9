"""HTML into a tree. The parser looks through all open elements at each tag, so depth is limited."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from twinrank.domain import limits
from twinrank.text.sizes import too_large

_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*)")
# These are empty, or end where their next sibling starts.
_NEVER_NESTED = frozenset(
    """area base br col embed hr img input link meta param source track wbr
    p li dt dd tr td th thead tbody tfoot colgroup option a""".split()
)
_SELF_CLOSED = re.compile(r"[^<>]*/>")
# In SVG and MathML a slash closes an element. In HTML it does nothing.
_DRAWINGS = ("svg", "math")


def parse_html(markup: str) -> LexborHTMLParser:
    opened: list[str] = []
    counts: Counter[str] = Counter()
    for tag in _TAG.finditer(markup):
        name = tag[2].lower()
        if tag[1]:
            while counts[name]:
                counts[closed := opened.pop()] -= 1
                if closed == name:
                    break
        elif name not in _NEVER_NESTED and not (
            any(map(counts.get, _DRAWINGS)) and _SELF_CLOSED.match(markup, tag.end())
        ):
            opened.append(name)
            counts[name] += 1
            if len(opened) > limits.HTML_DEPTH:
                raise too_large(
                    f"its HTML is nested over {limits.HTML_DEPTH:,} deep; close its tags"
                )
    return LexborHTMLParser(markup)
