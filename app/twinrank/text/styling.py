"""The elements of an HTML page that its own styling keeps from readers."""

import re
from collections.abc import Callable
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from twinrank.text.css import CLASS_OR_ID, Styles, specificity
from twinrank.text.html_colours import blended_nodes

_HIDING = {
    "display": re.compile("none"),
    "visibility": re.compile("hidden|collapse"),
    "content-visibility": re.compile("hidden"),
    "mso-hide": re.compile("all"),
    "mso-element": re.compile("comment(?:-list)?"),
    **dict.fromkeys(
        ("left", "top", "margin-left", "text-indent"),
        re.compile(r"-(?:\d{4,}|999)px|-\d{3,}r?em"),
    ),
}
# A child can undo these, and a script fades content in with them, so they hide only a leaf.
_FADING = {
    "opacity": re.compile(r"0(?:\.0+)?%?"),
    "font-size": re.compile(r"0(?:px|pt|r?em|%)?|(?:0?\.\d+|1)p[xt]"),
    "color": re.compile(r"transparent|rgba\([\d, ]+, ?0\)"),
}
_ANIMATION = frozenset(
    {"transition", "animation", "transform", "background-clip", "-webkit-background-clip"}
)
_FLAT = re.compile("0(?:px)?")
# Word's and Google Docs' comments and tracked deletions, in a page that they exported.
_REVIEW_MARKS = '.msoDel, .msocomanchor, a[href^="#cmnt"], div:has(> p > a[href^="#cmnt_ref"])'
_REVEALED_BY_SCRIPT = re.compile(r"\b(?:wow|animated?|elementor-invisible)\b")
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
    styled = _hidden_by_sheets(styles)
    styled |= {n.mem_id for n, style in styles.inline if _hides(style, n) or _is_flat(style)}
    # Pages hide all of themselves until their scripts have run.
    wholes = [page.css_first("main, [role=main]") or page.body]
    for selector in () if is_fragment else ("article", "h1"):
        if len(found := page.css(selector)) == 1:
            wholes.append(found[0].parent if selector == "h1" else found[0])
    for whole in wholes:
        while whole is not None:
            styled.discard(whole.mem_id)
            whole = whole.parent
    hidden = styled | {node.mem_id for node in page.css("[hidden]")}
    unseen = blended_nodes(styles, is_fragment) | {n.mem_id for n in page.css(_REVIEW_MARKS)}
    if not (hidden or unseen) or page.body is None:
        return []
    targets = _targets(page)
    return [
        node
        for node in islice(page.body.traverse(include_text=True), 1, None)
        if node.mem_id in unseen or (node.mem_id in hidden and not _is_panel(node, targets))
    ]


def _hidden_by_sheets(styles: Styles) -> set[int]:
    """The elements hidden by the page's own rules, or by the classes of common CSS frameworks."""
    # A class that some state of the page displays again belongs to a panel.
    opened = {
        name
        for selector, style, conditional in styles.rules
        if (conditional or _OPENED.search(selector)) and _shows(style)
        for name in CLASS_OR_ID.findall(selector.split()[-1])
    }
    hiding = {
        s: style for s, style, conditional in styles.rules if not conditional and _hides(style)
    }
    displayed = _displayed(styles) if hiding else set()
    hidden: set[int] = set()
    for selector, style in hiding.items():
        if opened.isdisjoint(CLASS_OR_ID.findall(selector.split()[-1])):
            ids = {node.mem_id for node in styles.select(selector) or () if _hides(style, node)}
            hidden |= ids - displayed if style.get("display") == "none" else ids
    # A page that defines such a class itself may mean something else by it.
    defined = opened | {rule.selector for rule in styles.rules}
    shown = {node.mem_id for node, style in styles.inline if _shows(style)}
    for name, nodes in styles.named.items():
        if _HIDING_CLASS.fullmatch(name) and name not in defined:
            hidden.update(node.mem_id for node in nodes)
        elif _SHOWING_CLASS.fullmatch(name):
            shown.update(node.mem_id for node in nodes)
    return hidden - shown


def _displayed(styles: Styles) -> set[int]:
    """The elements for which the rule that wins sets `display`, and not to `none`."""
    rules = (rule for rule in styles.rules if "display" in rule.style and not rule.is_conditional)
    ranked = sorted(rules, key=lambda r: ("display" in r.style.important, specificity(r.selector)))
    values = {n.mem_id: r.style["display"] for r in ranked for n in styles.select(r.selector) or ()}
    return {node for node, value in values.items() if value != "none"}


def _hides(style: dict[str, str], node: LexborNode | None = None) -> bool:
    def has(values: dict[str, re.Pattern[str]]) -> bool:
        return any(values[name].fullmatch(style[name]) for name in values.keys() & style.keys())

    return has(_HIDING) or (
        has(_FADING)
        and _ANIMATION.isdisjoint(style)
        and (node is None or not any(child.is_element_node for child in node.iter()))
    )


def _is_flat(style: dict[str, str]) -> bool:
    """Zero height. Only for inline styles, because style sheets close panels this way."""
    return (
        any(_FLAT.fullmatch(style.get(name, "")) for name in ("height", "max-height"))
        and style.get("overflow") == "hidden"
        # With padding it is the frame of a video, and with a transition it slides open.
        and not any(name.startswith(("padding", "transition")) for name in style)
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
    controls += page.css('a[href^="#"]')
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
        or _REVEALED_BY_SCRIPT.search(names)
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
    if node is None:
        return False
    is_title = node.tag in ("h2", "h3", "h4", "h5", "h6")
    is_clicked = "cursor-pointer" in (node.attributes.get("class") or "")
    return (is_title or is_clicked) and bool(_QUESTION_END.search(node.text()[-100:]))


def _is_toggle(node: LexborNode) -> bool:
    """Whether an element, such as an FAQ's question, opens the one after it."""
    control = next((each for each in node.iter() if each.tag == "button"), node)
    if not control.attributes.keys().isdisjoint(_TARGETS):
        return False  # It names what it opens.
    names = f"{node.attributes.get('class') or ''} {control.attributes.get('class') or ''}"
    return (
        node.tag in ("dt", "summary")
        or not {"aria-expanded", "onclick"}.isdisjoint(control.attributes)
        or (control.tag == "button" and control.text().strip().endswith("?"))
        or bool(re.search(r"question|toggle|faq-q\b|accordion-?(?:head|title|button|\s)", names))
    )
