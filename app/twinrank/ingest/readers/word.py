"""Word documents. Hidden text is removed first, because the converter would keep it."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mammoth

from twinrank.ingest.readers.base import File, Reading
from twinrank.ingest.readers.fields import document_from
from twinrank.ingest.readers.html import to_markdown
from twinrank.ingest.readers.markdown import opening_heading
from twinrank.text.colours import BLACK, WHITE, Colour, blends_in, from_hex
from twinrank.text.office import check_package, is_on, xml_attribute

_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Code'] => pre:separator('\\n')
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
"""

_TEXT_PART = re.compile(r"word/(?:document|footnotes|endnotes)\d*\.xml")
_HIDING = re.compile(rb"[<:](?:vanish|hidden|color|highlight)[\s/>]")
_BACKDROP = re.compile(rb"[<:](?:background|anchor|pict)[\s>]")
_LAYOUT_PART = re.compile(r"word/(?:document|header|footer)\d*\.xml")
# The converter leaves these out by itself.
_ALREADY_LEFT_OUT = {
    "comments": re.compile(rb"[<:]commentReference\b"),
    "tracked deletions": re.compile(rb"[<:](?:delText|moveFrom)[\s>]"),
}
# A field's marks must stay in pairs, even if some of them are hidden.
_STRUCTURE = ("}rPr", "}fldChar", "}instrText")
_HIGHLIGHTS = {"black": BLACK, "white": WHITE, "yellow": (1, 1, 0), "red": (1, 0, 0)}
_OUTLINES = ("outline", "shadow", "emboss", "imprint", "textOutline", "textFill", "glow")
_DEEPEST_STYLE = 50


def read(file: File) -> Reading:
    check_package(file.data)
    omitted: set[str] = set()
    converted = mammoth.convert_to_html(
        io.BytesIO(without_hidden_text(file.data, omitted)),
        style_map=_STYLES,
        convert_image=mammoth.images.img_element(lambda _: {"src": "image"}),
    )
    text = to_markdown(converted.value, omitted)
    return Reading([document_from({}, file.defaults(opening_heading(text), text))], omitted=omitted)


class _Styles:
    def __init__(self, part: bytes | None) -> None:
        root = ElementTree.fromstring(part) if part else Element("styles")
        self._styles = {xml_attribute(s, "styleId"): s for s in root.iterfind("{*}style")}
        self._by_default = bool(_vanishes(root.find("{*}docDefaults/{*}rPrDefault")))
        self._defaults = {
            xml_attribute(style, "type"): name
            for name, style in self._styles.items()
            if is_on(xml_attribute(style, "default"))
        }

    def hide(self, kind: str, reference: Element | None) -> bool:
        """Whether the style referred to hides its text, itself or by those that it is based on."""
        settings = (_vanishes(style) for style in self.lineage(kind, reference))
        by_default = self._by_default and kind == "paragraph"
        return next((hidden for hidden in settings if hidden is not None), by_default)

    def lineage(self, kind: str, reference: Element | None) -> Iterator[Element]:
        """A style, and then those that it is based on."""
        name = self._defaults.get(kind) if reference is None else xml_attribute(reference, "val")
        for _ in range(_DEEPEST_STYLE):
            if name is None or (style := self._styles.get(name)) is None:
                return
            yield style
            parent = style.find("{*}basedOn")
            name = None if parent is None else xml_attribute(parent, "val")


def without_hidden_text(data: bytes, omitted: set[str]) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        names = package.namelist()
        parts = {name: package.read(name) for name in names if _TEXT_PART.fullmatch(name)}
        style_part = package.read("word/styles.xml") if "word/styles.xml" in names else None
        for kind, mark in _ALREADY_LEFT_OUT.items():
            if any(map(mark.search, parts.values())):
                omitted.add(kind)
        if not any(_HIDING.search(part) for part in (style_part or b"", *parts.values())):
            return data
        styles = _Styles(style_part)
        # White text may lie on a page colour or a floating shape, and is then seen.
        layout = (package.read(name) for name in names if _LAYOUT_PART.fullmatch(name))
        is_plain = not any(map(_BACKDROP.search, layout))
        cleaned = io.BytesIO()
        with zipfile.ZipFile(cleaned, "w") as writer:
            for name in names:
                if name in parts:
                    root = ElementTree.fromstring(parts[name])
                    _remove_hidden(root, styles, omitted)
                    _remove_blended(root, styles, omitted, WHITE if is_plain else None)
                    writer.writestr(name, ElementTree.tostring(root, encoding="utf-8"))
                else:
                    writer.writestr(name, package.read(name))
    return cleaned.getvalue()


def _remove_hidden(
    element: Element,
    styles: _Styles,
    omitted: set[str],
    by_table: bool = False,
    by_paragraph: bool = False,
) -> None:
    match element.tag.rpartition("}")[2]:
        case "tbl":
            by_table = styles.hide("table", element.find("{*}tblPr/{*}tblStyle"))
            rows = {row for row in element if _flag(row.find("{*}trPr/{*}hidden"))}
            _remove(element, rows, omitted)
        case "p":
            by_paragraph = styles.hide("paragraph", element.find("{*}pPr/{*}pStyle"))
        case "r":
            hidden = _vanishes(element)
            if hidden is None:
                by_run = styles.hide("character", element.find("{*}rPr/{*}rStyle"))
                hidden = by_table or by_paragraph or by_run
            if hidden:
                _empty(element, omitted)
    for child in element:
        _remove_hidden(child, styles, omitted, by_table, by_paragraph)


def _remove_blended(
    element: Element,
    styles: _Styles,
    omitted: set[str],
    behind: Colour | None,
    inherited: tuple[Element, ...] = (),
) -> None:
    """Empty the runs that have the colour of what lies `behind` them, where that is known."""
    match element.tag.rpartition("}")[2]:
        case "txbxContent":
            behind = None
        case "tbl":
            # A table's style may shade any of its cells.
            lineage = styles.lineage("table", element.find("{*}tblPr/{*}tblStyle"))
            if any(style.find(".//{*}shd") is not None for style in lineage):
                behind = None
            behind = _shading([element], "tblPr", behind)
        case "tr":
            behind = _shading([element], "tblPrEx", behind)
        case "tc":
            behind = _shading([element], "tcPr", behind)
        case "p":
            inherited = tuple(styles.lineage("paragraph", element.find("{*}pPr/{*}pStyle")))
            behind = _shading([element, *inherited], "pPr", behind)
        case "r":
            own = styles.lineage("character", element.find("{*}rPr/{*}rStyle"))
            if _is_blended([element, *own, *inherited], behind):
                _empty(element, omitted)
    for child in element:
        _remove_blended(child, styles, omitted, behind, inherited)


def _is_blended(holders: list[Element], behind: Colour | None) -> bool:
    """Of a run and its styles, the nearest first."""
    colour, highlight = _format(holders, "color"), _format(holders, "highlight")
    text = from_hex(colour)
    if highlight in ("", "none"):
        behind = _shading(holders, "rPr", behind)
    else:
        behind = _HIGHLIGHTS.get(highlight)
        # The automatic colour turns white on dark shading, but not on a highlight.
        text = BLACK if colour in ("", "auto") else text
    return blends_in(text, behind) and all(
        _setting(holders, "rPr", name) is None for name in _OUTLINES
    )


def _shading(holders: list[Element], group: str, behind: Colour | None) -> Colour | None:
    shading = _setting(holders, group, "shd")
    if shading is None or xml_attribute(shading, "val") == "nil":
        return behind
    if xml_attribute(shading, "val") not in (None, "clear"):
        return None
    fill = xml_attribute(shading, "fill") or "auto"
    return behind if fill == "auto" else from_hex(fill)


def _format(holders: list[Element], name: str) -> str:
    setting = _setting(holders, "rPr", name)
    return "" if setting is None else (xml_attribute(setting, "val") or "").lower()


def _setting(holders: list[Element], group: str, name: str) -> Element | None:
    settings = (holder.find(f"{{*}}{group}/{{*}}{name}") for holder in holders)
    return next((each for each in settings if each is not None), None)


def _empty(run: Element, omitted: set[str]) -> None:
    _remove(run, {child for child in run if not child.tag.endswith(_STRUCTURE)}, omitted)


def _remove(parent: Element, children: set[Element], omitted: set[str]) -> None:
    if any(text.strip() for child in children for text in child.itertext()):
        omitted.add("hidden text")
    parent[:] = [child for child in parent if child not in children]


def _vanishes(holder: Element | None) -> bool | None:
    return None if holder is None else _flag(holder.find("{*}rPr/{*}vanish"))


def _flag(element: Element | None) -> bool | None:
    return None if element is None else is_on(xml_attribute(element, "val") or "true")
