"""The rules of an HTML page's own style sheets, and the elements that they select."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from twinrank.text.sizes import too_large

CLASS_OR_ID = re.compile(r"[.#][\w-]+")
_TAG = re.compile(r"(?:^|[\s>+~])[a-zA-Z]")
_ONLY_NAMES = re.compile(r"[\w\s.#>+~*-]+")
# The work budget for selectors. A search visits every element, and a match costs many visits.
_SPARE_VISITS, _VISITS_PER_ELEMENT, _VISITS_PER_MATCH = 100_000_000, 1000, 100


class Style(dict[str, str]):
    """Values by their property."""

    important: frozenset[str] = frozenset()


class Rule(NamedTuple):
    selector: str
    style: Style
    is_conditional: bool
    """Whether it holds only on some screens."""


class Styles:
    def __init__(self, page: LexborHTMLParser) -> None:
        self.page = page
        self._visits = 0
        self.inline = [(n, _declarations(n.attributes["style"] or "")) for n in page.css("[style]")]
        self.rules = [
            rule
            for sheet in page.css("style")
            if sheet.parent is not None and sheet.parent.tag != "noscript"
            for rule in _rules(sheet.text(), sheet.attributes.get("media") or "")
        ]

    def select(self, selector: str) -> list[LexborNode] | None:
        """`None` for a selector that the parser does not know."""
        nodes = self._matches(selector)
        self._visits += _VISITS_PER_MATCH * len(nodes or ())
        if self._visits > _SPARE_VISITS + _VISITS_PER_ELEMENT * self._elements:
            raise too_large("too many style rules for so many elements; remove its style sheets")
        return nodes

    def _matches(self, selector: str) -> list[LexborNode] | None:
        # Most selectors are one class, or name one that is not used, and need no search.
        if _ONLY_NAMES.fullmatch(selector):
            names = CLASS_OR_ID.findall(selector)
            if names == [selector] or not all(name in self.named for name in names):
                return self.named.get(selector, [])
        self._visits += self._elements
        try:
            return self.page.css(selector)
        except SelectolaxError:
            return None

    @cached_property
    def _elements(self) -> int:
        return sum(1 for _ in self.page.root.traverse()) if self.page.root else 0

    @cached_property
    def named(self) -> dict[str, list[LexborNode]]:
        """The elements of each `.class` and `#id`."""
        nodes = defaultdict(list)
        for prefix, attribute in ((".", "class"), ("#", "id")):
            for node in self.page.css(f"[{attribute}]"):
                for name in (node.attributes[attribute] or "").split():
                    nodes[prefix + name].append(node)
        return dict(nodes)


def specificity(selector: str) -> tuple[int, int, int]:
    names = "".join(name[0] for name in CLASS_OR_ID.findall(selector))
    classes = names.count(".") + selector.count("[") + selector.count(":")
    return names.count("#"), classes, len(_TAG.findall(selector))


def _rules(source: Any, media: str) -> Iterator[Rule]:
    media = media.strip().lower()
    if media == "print":
        return
    for rule in tinycss2.parse_stylesheet(source, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule":
            style = _declarations(rule.content)
            for selector in _selectors(rule.prelude):
                yield Rule(selector, style, media not in ("", "all", "screen", "only screen"))
        elif rule.type == "at-rule" and rule.content:
            if rule.lower_at_keyword in ("media", "container"):
                yield from _rules(rule.content, tinycss2.serialize(rule.prelude))
            elif rule.lower_at_keyword in ("layer", "supports"):
                yield from _rules(rule.content, media)


def _selectors(prelude: list[Any]) -> Iterator[str]:
    """Splits a selector list by token, because commas inside `:is()` are not separators."""
    parts: list[list[Any]] = [[]]
    for token in prelude:
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return filter(None, (tinycss2.serialize(part).strip() for part in parts))


def _declarations(source: Any) -> Style:
    parsed = tinycss2.parse_blocks_contents(source, skip_comments=True)
    ordered = sorted((d for d in parsed if d.type == "declaration"), key=lambda d: d.important)
    style = Style({d.lower_name: tinycss2.serialize(d.value).strip().lower() for d in ordered})
    style.important = frozenset(each.lower_name for each in ordered if each.important)
    return style
