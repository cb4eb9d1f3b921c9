"""A Word file without the text that is formatted as hidden, which its converter would keep."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from twinrank.text.office import is_on, xml_attribute

_TEXT_PART = re.compile(r"word/(?:document|footnotes|endnotes)\d*\.xml")
_HIDING = re.compile(
    rb'[<:](?:(?:vanish|hidden)[\s/>]|(?:color|highlight) [^<>]{0,20}val="(?i:ffffff|black))'
)
_BACKDROP = re.compile(rb"[<:](?:background|anchor|pict)[\s>]")
_LAYOUT_PART = re.compile(r"word/(?:document|header|footer)\d*\.xml")
# The converter leaves these out by itself.
_ALREADY_LEFT_OUT = {
    "comments": re.compile(rb"[<:]commentReference\b"),
    "tracked deletions": re.compile(rb"[<:](?:delText|moveFrom)[\s>]"),
}
# A field's marks must stay in pairs, even if some of them are hidden.
_STRUCTURE = ("}rPr", "}fldChar", "}instrText")
_DEEPEST_STYLE = 50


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
                    if is_plain:
                        _remove_white(root, styles, omitted)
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
            if hidden or _is_blacked_out(element):
                _empty(element, omitted)
    for child in element:
        _remove_hidden(child, styles, omitted, by_table, by_paragraph)


def _remove_white(root: Element, styles: _Styles, omitted: set[str]) -> None:
    """Empty the white runs of unshaded paragraphs. A table's style may shade any of its cells."""
    for paragraph in root.iterfind("{*}body/{*}p"):
        lineage = styles.lineage("paragraph", paragraph.find("{*}pPr/{*}pStyle"))
        if any(map(_is_shaded, (*paragraph.iterfind("{*}pPr"), *lineage))):
            continue
        for run in paragraph.iterfind(".//{*}r"):
            if _format(run, "color") == "ffffff":
                lineage = styles.lineage("character", run.find("{*}rPr/{*}rStyle"))
                if not any(map(_is_shaded, (run, *lineage))):
                    _empty(run, omitted)


def _is_blacked_out(run: Element) -> bool:
    highlighted = _format(run, "highlight") == "black"
    return highlighted and _format(run, "color") in ("", "auto", "000000")


def _format(run: Element, name: str) -> str:
    setting = run.find(f"{{*}}rPr/{{*}}{name}")
    return "" if setting is None else (xml_attribute(setting, "val") or "").lower()


def _is_shaded(element: Element) -> bool:
    colours = (
        *(xml_attribute(each, "fill") for each in element.iterfind(".//{*}shd")),
        *(xml_attribute(each, "val") for each in element.iterfind(".//{*}highlight")),
    )
    return any((each or "").lower() not in ("auto", "none", "ffffff", "white") for each in colours)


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
