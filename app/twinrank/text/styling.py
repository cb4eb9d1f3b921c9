"""The elements of an HTML page that its own styling keeps from readers."""

import re
from collections.abc import Callable
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from twinrank.text.css import CLASS_OR_ID, Styles
from twinrank.text.html_colours import blended_nodes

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
# As Bootstrap, Tailwind, Bulma, Foundation and others define them. Text that is only for screen
# readers, such as `sr-only`, is meant to be read.
_HIDING_CLASS = re.compile(
    r"\.(?:(?:is|u|uk|w3|tw|slds|pf-v\d-u)-)?!?(?:hidden|hide|invisible)!?"
    r"|\.(?:d|display|govuk-!-display)-none"
)
_SHOWING_CLASS = re.compile(
    r"\.(?:d-(?:sm|md|lg|xx?l)-(?!none).+|(?:visible|show-for)-(?!print|sr).+|.+-visible-on-.+"
    r"|is-(?:block|flex|inline)[a-z-]*-(?:mobile|tablet|touch|desktop|widescreen|fullhd).*"
    r"|(?!print:).+:!?(?:tw-|display-)?(?:block|flex|grid|inline|table|contents|visible|list-item)"
    r"(?:-(?:block|flex|grid|table|cell)|(?<=table)-row)?!?|(?:w3-|slds-)?show)"
)
_PANEL = re.compile(
    r"accordion|collaps|expand|toggle|spoiler|answer|faq[-_]*(?:a\b|body|content|text|panel)"
    r"|\btab(?:s|bed)?[-_]*(?:pane|content|item|body|block|\d|\s|$)|\bpanel\b"
    r"|(?:read|show|see)[-_]?more|\bmore(?:[-_]?(?:text|content|info))?\b|carousel",
    re.IGNORECASE,
)
_NOT_A_PANEL = re.compile(
    r"internal|private|staff|agent|draft|\bold\b|menu|modal|dialog|dropdown", re.IGNORECASE
)
_TARGETS = (
    *("aria-controls", "data-target", "data-bs-target", "data-tab", "data-tab-target"),
    *("data-tabs-target", "data-accordion-target", "data-collapse-toggle"),
)
_QUESTION_END = re.compile(r"[?\uff1f]\W*$")
_LOCAL_PATH = re.compile(
    r"^(?:\w+: )*(?:[a-z]:[\\/]|\\\\\w|file:|~/|/(?:users|home|var|private|tmp|volumes|mnt)/"
    r"|[\w ]{1,40}:users:)|[a-z]:[\\/]{1,2}(?:users|documents and settings)[\\/].*\.\w{3,4}$",
    re.IGNORECASE,
)


def is_local_path(text: str) -> bool:
    """Word gives a pasted picture its path on the author's computer as its alt text."""
    return bool(_LOCAL_PATH.search(text.strip()[:500]))


def hidden_nodes(page: LexborHTMLParser, *, is_fragment: bool) -> list[LexborNode]:
    """In document order. A panel that a click opens, such as an FAQ's answer, is not hidden.

    A fragment is shown inside a page whose style sheets are not known.
    """
    styles = Styles(page)
    # A class that some state of the page displays again belongs to a panel.
    opened = {
        name
        for selector, style, conditional in styles.rules
        if (conditional or _OPENED.search(selector)) and _shows(style)
        for name in CLASS_OR_ID.findall(selector.split()[-1])
    }
    shown = {node.mem_id for node, style in styles.inline if _shows(style)}
    shown |= {
        node.mem_id
        for name, nodes in styles.named.items()
        if _SHOWING_CLASS.fullmatch(name)
        for node in nodes
    }
    styled = {node.mem_id for node, style in styles.inline if _hides(style, node)}
    hiding: dict[str, dict[str, str]] = {
        s: style for s, style, conditional in styles.rules if not conditional and _hides(style)
    }
    # A page that defines such a class itself may mean something else by it.
    for name in styles.named.keys() - {rule.selector for rule in styles.rules}:
        if _HIDING_CLASS.fullmatch(name):
            hiding[name] = {"display": "none"}
    for selector, style in hiding.items():
        if opened.isdisjoint(CLASS_OR_ID.findall(selector.split()[-1])):
            nodes = styles.select(selector) or ()
            styled |= {node.mem_id for node in nodes if _hides(style, node)} - shown
    # Pages hide all of themselves until their scripts have run.
    articles = page.css("article")
    whole = page.css_first("main, [role=main]") or page.body
    for each in (whole, articles[0] if len(articles) == 1 and not is_fragment else None):
        while each is not None:
            styled.discard(each.mem_id)
            each = each.parent
    hidden = styled | {node.mem_id for node in page.css("[hidden]")}
    blended = blended_nodes(styles, is_fragment)
    if not (hidden or blended) or page.body is None:
        return []
    targets = _targets(page)
    return [
        node
        for node in islice(page.body.traverse(include_text=True), 1, None)
        if node.mem_id in blended or (node.mem_id in hidden and not _is_panel(node, targets))
    ]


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
    before, after = _sibling(node, lambda n: n.prev), _sibling(node, lambda n: n.next)
    return bool(
        _PANEL.search(" ".join([names, *attributes]))
        or attributes.get("hidden") == "until-found"
        or attributes.get("id") in targets
        or "aria-labelledby" in attributes
        or "x-show" in attributes
        or (before is not None and _is_toggle(before))
        # All that stands under a question is its answer, whichever script opens it.
        or (_is_question(before) and (after is None or _is_question(after)))
    )


def _sibling(
    node: LexborNode, step: Callable[[LexborNode], LexborNode | None]
) -> LexborNode | None:
    sibling = step(node)
    while sibling is not None and not sibling.is_element_node:
        sibling = step(sibling)
    return sibling


def _is_question(node: LexborNode | None) -> bool:
    is_title = node is not None and (
        node.tag in ("h2", "h3", "h4", "h5", "h6")
        or "cursor-pointer" in (node.attributes.get("class") or "")
    )
    return node is not None and is_title and bool(_QUESTION_END.search(node.text()[-100:]))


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
