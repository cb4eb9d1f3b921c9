"""The text of an HTML page that has the colour of its background.

Both colours must be certain. Whatever might set either of them otherwise, such as a picture or a
linked style sheet, makes it unknown, and then the text stays.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode
from tinycss2.color3 import RGBA, parse_color

from twinrank.text.colours import BLACK, WHITE, Colour, blends_in
from twinrank.text.css import Style, Styles, specificity

_PAINTS = {"color": "text", "background": "background", "background-color": "background"}
_ATTRIBUTES = {"color": "color", "text": "color", "bgcolor": "background-color"}
_INHERITED = frozenset({"inherit", "unset", "transparent", "none", "rgba(0, 0, 0, 0)"})
# With these, an element lies over another or over a picture, or its letters have an outline.
_EFFECTS = {
    "position": re.compile("absolute|fixed|sticky"),
    "box-shadow": re.compile(".*inset.*"),
    **dict.fromkeys(("margin", "margin-top", "top"), re.compile("-.*")),
    **dict.fromkeys(
        "background-image text-shadow -webkit-text-stroke -webkit-text-fill-color filter "
        "mix-blend-mode grid-area transform animation".split(),
        re.compile("(?!(?:none|initial|unset)$).+"),
    ),
}
_STATE = re.compile(r"::?(?:before|after|hover|active|visited|target|focus[\w-]*)\b")
_FONT_SERVICE = re.compile(r"fonts\.(?:googleapis\.com|bunny\.net)|font-?awesome")
_IMPORT = re.compile(r"@import[^;]{0,500}")
_PAINTED_BY_BROWSERS = frozenset({"mark", "button", "input", "select", "textarea", "svg"})
# The tags to which a site's theme hardly ever gives a background.
_PLAIN_TAGS = frozenset("html body p div span font b i u em strong small ul ol li h1 h2 h3".split())
_PICTURES = ("img", "picture", "video")

# Whether it is important, whether it is inline, and then the selector's specificity.
_Rank = tuple[int, ...]


class _Paint:
    """What the page declares for one element."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[_Rank, str]] = {}
        self.unknown: set[str] = set()

    def declare(self, style: Style, rank: _Rank, is_certain: bool = True) -> None:
        for name, value in style.items():
            if name in _EFFECTS and _EFFECTS[name].fullmatch(value):
                self.unknown.add("place" if name == "position" else "background")
            elif (part := _PAINTS.get(name)) is None:
                continue
            elif not is_certain:
                self.unknown.add(part)
            elif (own := (name in style.important, *rank)) >= self._values.get(part, ((), ""))[0]:
                self._values[part] = own, value

    def colour(self, part: str, inherited: Colour | None) -> Colour | None:
        if part in self.unknown:
            return None
        _, value = self._values.get(part, ((), "inherit"))
        return inherited if value in _INHERITED else _colour(value)


_UNPAINTED = _Paint()


def blended_nodes(styles: Styles, is_fragment: bool) -> set[int]:
    """The ids of the elements, and of the text beside legible elements, that cannot be read."""
    page = styles.page
    paints, is_understood = _paints(styles)
    if not paints or page.root is None:
        return set()
    is_linked = not is_understood or _has_other_sheets(styles)
    is_themed = is_linked or is_fragment
    # An element out of the flow, such as a banner's picture, may lie behind its siblings.
    layered = {
        node.parent.mem_id
        for node in page.css("body *")
        if "place" in paints.get(node.mem_id, _UNPAINTED).unknown
        and node.parent is not None
        and (node.tag in _PICTURES or not node.text(deep=False).strip())
    }
    blended: list[LexborNode] = []
    legible: list[LexborNode] = []
    stack = [(page.root, None if is_themed else BLACK, None if is_linked else WHITE)]
    while stack:
        node, text, background = stack.pop()
        paint = paints.get(node.mem_id, _UNPAINTED)
        is_named = not {"class", "id"}.isdisjoint(node.attributes)
        if is_themed and (is_named or node.tag not in _PLAIN_TAGS):
            text = background = None
        if node.tag in _PAINTED_BY_BROWSERS or "place" in paint.unknown:
            background = None
        if node.tag == "a" and "href" in node.attributes:
            text = None
        text, background = paint.colour("text", text), paint.colour("background", background)
        if node.mem_id in layered:
            background = None
        if blends_in(text, background) and node.tag not in _PICTURES:
            if node.tag in ("body", "main"):
                return set()  # Nobody publishes a blank page, so something else paints it.
            blended.append(node)
        elif node.tag != "br":
            legible.append(node)
        stack += [(child, text, background) for child in node.iter() if child.is_element_node]
    return set(_outside(legible, blended)) if blended else set()


def _outside(legible: list[LexborNode], blended: list[LexborNode]) -> Iterator[int]:
    holders: set[int] = set()
    node: LexborNode | None
    for node in legible:
        while node is not None and node.mem_id not in holders:
            holders.add(node.mem_id)
            node = node.parent
    for node in blended:
        if node.mem_id in holders:
            yield from (each.mem_id for each in node.iter(include_text=True) if each.is_text_node)
        elif node.tag != "br":
            yield node.mem_id


def _paints(styles: Styles) -> tuple[dict[int, _Paint], bool]:
    """The declared colours by element, and whether every relevant selector was understood."""
    paints: dict[int, _Paint] = defaultdict(_Paint)
    is_understood = True
    for node in styles.page.css("font[color], body[text], [bgcolor], [background]"):
        given = {name: (value or "").lower() for name, value in node.attributes.items()}
        style = Style({css: given[name] for name, css in _ATTRIBUTES.items() if name in given})
        style["background-image"] = given.get("background", "none")
        paints[node.mem_id].declare(style, (False, -1))
    for selector, style, is_conditional in styles.rules:
        stateless = _STATE.sub("", selector) or "*"
        if "::" in stateless or (_PAINTS.keys().isdisjoint(style) and not _has_effect(style)):
            continue
        nodes = styles.select(stateless)
        is_understood &= nodes is not None
        rank = (False, *specificity(selector))
        for node in nodes or ():
            paints[node.mem_id].declare(style, rank, stateless == selector and not is_conditional)
    for node, style in styles.inline:
        paints[node.mem_id].declare(style, (True,))
    return paints, is_understood


def _has_effect(style: Style) -> bool:
    return not _EFFECTS.keys().isdisjoint(style)


def _has_other_sheets(styles: Styles) -> bool:
    """Whether colours may come from elsewhere: a file, a script or the browser's dark scheme."""
    page = styles.page
    links = page.css("link[rel~=stylesheet i]:not([media=print]), link[as=style]")
    sources = [link.attributes.get("href") or "" for link in links]
    sources += [each for sheet in page.css("style") for each in _IMPORT.findall(sheet.text())]
    return (
        not all(map(_FONT_SERVICE.search, sources))
        or bool(page.css("script[src*=tailwind], meta[name=color-scheme][content*=dark]"))
        or any("dark" in rule.style.get("color-scheme", "") for rule in styles.rules)
    )


@lru_cache(maxsize=256)
def _colour(value: str) -> Colour | None:
    colour = parse_color(value[:100])
    return tuple(colour[:3]) if isinstance(colour, RGBA) and colour.alpha == 1 else None
