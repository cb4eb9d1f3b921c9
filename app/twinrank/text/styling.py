"""The elements of an HTML page that its own styling keeps from readers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_HIDING = {
    "display": re.compile("none"),
    "visibility": re.compile("hidden|collapse"),
    "content-visibility": re.compile("hidden"),
    "mso-hide": re.compile("all"),
    **dict.fromkeys(("left", "top", "text-indent"), re.compile(r"-\d{4,}px|-\d{3,}r?em")),
}
# A child can undo these, and a script fades content in with them, so they hide only a leaf.
_FADING = {
    "opacity": re.compile(r"0(?:\.0+)?%?"),
    "font-size": re.compile(r"0(?:px|pt|r?em|%)?"),
    "color": re.compile("transparent"),
}
_ANIMATION = frozenset({"transition", "animation", "transform", "background-clip"})
_OPENED = re.compile(r"open|active|show|expand|select|current|:checked|:target|:hover|:focus")
_CLASS_OR_ID = re.compile(r"[.#][\w-]+")
_PANEL = re.compile(
    r"accordion|collaps|expand|toggle|spoiler|answer|faq[-_]*(?:a\b|body|content|text|panel)"
    r"|\btab(?:s|bed)?[-_]*(?:pane|content|item|body|block|\d|\s|$)|\bpanel\b",
    re.IGNORECASE,
)
_NOT_A_PANEL = re.compile(
    r"internal|private|staff|agent|draft|\bold\b|menu|modal|dialog|dropdown", re.IGNORECASE
)
_TARGETS = ("aria-controls", "data-target", "data-bs-target")
_LOCAL_PATH = re.compile(
    r"^(?:\w+: )*(?:[a-z]:[\\/]|\\\\\w|file:|~/|/(?:users|home|var|private|tmp|volumes|mnt)/"
    r"|[\w ]{1,40}:users:)|[a-z]:[\\/]{1,2}(?:users|documents and settings)[\\/].*\.\w{3,4}$",
    re.IGNORECASE,
)


def is_local_path(text: str) -> bool:
    """Word gives a pasted picture its path on the author's computer as its alt text."""
    return bool(_LOCAL_PATH.search(text.strip()[:500]))


def hidden_elements(page: LexborHTMLParser) -> list[LexborNode]:
    """In document order. A panel that a click opens, such as an FAQ's answer, is not hidden."""
    inline = [(node, _declarations(node.attributes["style"] or "")) for node in page.css("[style]")]
    rules = list(_rules(page))
    # A class that some state of the page displays again belongs to a panel.
    opened = {
        name
        for selector, style, conditional in rules
        if (conditional or _OPENED.search(selector)) and _shows(style)
        for name in _CLASS_OR_ID.findall(selector.split()[-1])
    }
    shown = {node.mem_id for node, style in inline if _shows(style)}
    styled = {node.mem_id for node, style in inline if _hides(style, node)}
    named = _by_class_and_id(page) if rules else {}
    hiding = {s: style for s, style, conditional in rules if not conditional and _hides(style)}
    for selector, style in hiding.items():
        names = _CLASS_OR_ID.findall(selector.split()[-1])
        if opened.isdisjoint(names):
            with suppress(SelectolaxError):  # Browsers ignore a selector that they do not know.
                nodes = named.get(selector, []) if names == [selector] else page.css(selector)
                styled |= {node.mem_id for node in nodes if _hides(style, node)} - shown
    # Pages hide all of themselves until their scripts have run.
    whole = page.css_first("main, [role=main]") or page.body
    while whole is not None:
        styled.discard(whole.mem_id)
        whole = whole.parent
    hidden = styled | {node.mem_id for node in page.css("[hidden]")}
    if not hidden:
        return []
    targets = _targets(page)
    return [n for n in page.css("body *") if n.mem_id in hidden and not _is_panel(n, targets)]


def _by_class_and_id(page: LexborHTMLParser) -> dict[str, list[LexborNode]]:
    """Most selectors are one class, and need no search of the whole page."""
    nodes = defaultdict(list)
    for prefix, attribute in ((".", "class"), ("#", "id")):
        for node in page.css(f"[{attribute}]"):
            for name in (node.attributes[attribute] or "").split():
                nodes[prefix + name].append(node)
    return nodes


def _rules(page: LexborHTMLParser) -> Iterator[tuple[str, dict[str, str], bool]]:
    """Each selector with its declarations, and whether it holds only on some screens."""

    def within(source: Any, media: str) -> Iterator[tuple[str, dict[str, str], bool]]:
        media = media.strip().lower()
        if media == "print":
            return
        for rule in tinycss2.parse_stylesheet(source, skip_comments=True, skip_whitespace=True):
            if rule.type == "qualified-rule":
                style = _declarations(rule.content)
                for selector in filter(str.strip, tinycss2.serialize(rule.prelude).split(",")):
                    yield selector.strip(), style, media not in ("", "all", "screen")
            elif rule.type == "at-rule" and rule.content:
                if rule.lower_at_keyword == "media":
                    yield from within(rule.content, tinycss2.serialize(rule.prelude))
                elif rule.lower_at_keyword in ("layer", "supports"):
                    yield from within(rule.content, media)

    for sheet in page.css("style"):
        if sheet.parent is not None and sheet.parent.tag != "noscript":
            yield from within(sheet.text(), sheet.attributes.get("media") or "")


def _declarations(source: Any) -> dict[str, str]:
    return {
        each.lower_name: tinycss2.serialize(each.value).strip().lower()
        for each in tinycss2.parse_blocks_contents(source, skip_comments=True)
        if each.type == "declaration"
    }


def _hides(style: dict[str, str], node: LexborNode | None = None) -> bool:
    def has(values: dict[str, re.Pattern[str]]) -> bool:
        return any(values[name].fullmatch(style[name]) for name in values.keys() & style.keys())

    return has(_HIDING) or (
        has(_FADING)
        and _ANIMATION.isdisjoint(style)
        and (node is None or not any(child.is_element_node for child in node.iter()))
    )


def _shows(style: dict[str, str]) -> bool:
    return (
        style.get("display", "none") != "none"
        or style.get("visibility") == "visible"
        or style.get("opacity") == "1"
    )


def _targets(page: LexborHTMLParser) -> set[str]:
    """The ids of the elements that some control opens."""
    controls = page.css(", ".join(f"[{name}]" for name in (*_TARGETS, "data-toggle", "onclick")))
    return {
        target
        for control in controls
        for name in (*_TARGETS, "href", "onclick")
        for target in re.findall(r"[\w:.-]+", control.attributes.get(name) or "")
    }


def _is_panel(node: LexborNode, targets: set[str]) -> bool:
    attributes = node.attributes
    names = " ".join(attributes.get(name) or "" for name in ("class", "id", "role"))
    if _NOT_A_PANEL.search(names):
        return False
    before = node.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    return bool(
        _PANEL.search(names)
        or attributes.get("hidden") == "until-found"
        or attributes.get("id") in targets
        or "aria-labelledby" in attributes
        or "x-show" in attributes
        or (before is not None and _is_toggle(before))
    )


def _is_toggle(node: LexborNode) -> bool:
    """Whether an element, such as an FAQ's question, opens the one after it."""
    control = next((each for each in node.iter() if each.tag == "button"), node)
    if not control.attributes.keys().isdisjoint(_TARGETS):
        return False  # It names what it opens.
    names = f"{node.attributes.get('class') or ''} {control.attributes.get('class') or ''}"
    return (
        node.tag == "dt"
        or not {"aria-expanded", "onclick"}.isdisjoint(control.attributes)
        or (control.tag == "button" and control.text().strip().endswith("?"))
        or bool(re.search(r"question|toggle|faq-q\b|accordion-?(?:head|title|button|\s)", names))
    )
