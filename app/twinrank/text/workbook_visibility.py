"""Finds a workbook's hidden rows, columns and cells, which python-calamine does not report."""

import colorsys
import io
import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from twinrank.text.colours import BLACK, WHITE, Colour, blends_in, from_hex
from twinrank.text.office import is_on, xml_attribute

# Cells number the theme's colours in this order, which is not that of the theme's own file.
_THEME = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)), "hlink", "folHlink")
_PALETTE = "000000 FFFFFF FF0000 00FF00 0000FF FFFF00 FF00FF 00FFFF".split() * 2
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_BRACKETS = re.compile(r"\[(?![hms]+\])[^\[\]]*\]", re.IGNORECASE)
_FORMAT_COLOUR = re.compile(r"\[(?:black|blue|cyan|green|magenta|red|yellow|colou?r ?\d+)\]", re.I)

Cell = tuple[int, int]
_Runs = list[Element]

_MAY_HIDE = re.compile(
    rb"""hidden=["'][1t]|(?:\sht|width)=["']0|\st=["']e["']|[<:](?:f|rPr)[\s>]"""
)
_PICTURE = re.compile(rb"[<:]picture\s")
_DARK_TABLE = re.compile(rb"""tableStyleInfo[^<>]*name=["'](?!TableStyle(?:Light|Medium))""")
_RULE_RANGES = re.compile(rb"""[<:]conditionalFormatting\s[^<>]*?sqref=["']([^"'<>]*)""")
_LETTERS = re.compile("[A-Z]{1,3}")
_COLUMNS = 16_384


@dataclass(frozen=True)
class CellFormat:
    font: Colour | None = BLACK
    fill: Colour | None = WHITE
    """`None` stands for a colour that is not known, and for a pattern."""
    hides_text: bool = False
    hides_numbers: bool = False

    @property
    def may_hide(self) -> bool:
        return self.hides_text or self.hides_numbers or blends_in(self.font, self.fill)


_PLAIN = CellFormat()


class CellFormats:
    def __init__(self, styles: Element, theme: Element) -> None:
        scheme = theme.find(".//{*}clrScheme")
        self._theme = ["FFFFFF", "000000"]
        if scheme is not None:
            found = (scheme.find(f"{{*}}{name}/*") for name in _THEME)
            self._theme = ["" if c is None else c.get("lastClr", c.get("val", "")) for c in found]
        palette = styles.iterfind("{*}colors/{*}indexedColors/*")
        self._palette = [each.get("rgb", "") for each in palette] or _PALETTE
        fonts = {str(n): self.font(e) for n, e in enumerate(styles.iterfind("{*}fonts/*"))}
        fills = {str(n): self._fill(e) for n, e in enumerate(styles.iterfind("{*}fills/*"))}
        codes = {
            e.get("numFmtId"): e.get("formatCode", "") for e in styles.iterfind("{*}numFmts/*")
        }
        self.by_number: dict[str, CellFormat] = {}
        for number, each in enumerate(styles.iterfind("{*}cellXfs/*")):
            code = codes.get(each.get("numFmtId"), "")[:255]
            font = None if _FORMAT_COLOUR.search(code) else fonts.get(each.get("fontId", "0"))
            fill = fills.get(each.get("fillId", "0"), WHITE)
            self.by_number[str(number)] = CellFormat(font, fill, *_hidden_by(code))

    def font(self, font: Element) -> Colour | None:
        colour = font.find("{*}color")
        return BLACK if colour is None or colour.get("auto") else self._colour(colour)

    def _fill(self, fill: Element) -> Colour | None:
        if (pattern := fill.find("{*}patternFill")) is None:
            return None if len(fill) else WHITE
        kind, colour = pattern.get("patternType", "none"), pattern.find("{*}fgColor")
        if kind == "solid" and colour is not None:
            return self._colour(colour)
        if kind == "solid" and not len(pattern):
            return BLACK
        return WHITE if kind == "none" else None

    def _colour(self, colour: Element) -> Colour | None:
        code = colour.get("rgb", "")
        for name, table in (("theme", self._theme), ("indexed", self._palette)):
            if (number := colour.get(name, "")).isdecimal() and int(number) < len(table):
                code = table[int(number)]
        if (rgb := from_hex(code)) is None:
            return None
        hue, light, saturation = colorsys.rgb_to_hls(*rgb)
        tint = float(colour.get("tint", 0))
        return colorsys.hls_to_rgb(
            hue, light + tint * (light if tint < 0 else 1 - light), saturation
        )


def _hidden_by(code: str) -> tuple[bool, bool]:
    """Whether a number format hides text, and numbers.

    Its sections are for numbers above, below and at zero, and for text, which `@` stands for.
    """
    worded = _LITERAL.sub(lambda text: "x" if any(map(str.isalnum, text[0])) else "", code)
    sections = _BRACKETS.sub("", worded).split(";")
    hides_text = len(sections) == 4 and not re.search("@|general", sections[3], re.IGNORECASE)
    return hides_text, bool(code) and not re.search(r"[\w#?@]", "".join(sections[:3]))


@dataclass
class HiddenParts:
    """On one sheet. Rows and columns are counted from 0."""

    rows: set[int] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)
    cells: dict[Cell, str] = field(default_factory=dict)
    """What is left to see of each cell whose format hides all or some of it."""
    failed: set[Cell] = field(default_factory=set)
    """Formulas without a result, which the library reads as empty cells."""


def hidden_by_sheet(workbook: bytes) -> dict[str, HiddenParts]:
    unseen: dict[str, HiddenParts] = defaultdict(HiddenParts)
    with zipfile.ZipFile(io.BytesIO(workbook)) as package:
        parts = {name.lower().replace("\\", "/"): name for name in package.namelist()}

        def read(path: str) -> bytes:
            name = parts.get(posixpath.normpath(posixpath.join("/xl", path)).lower().lstrip("/"))
            return package.read(name) if name else b"<missing/>"

        styles, theme = map(ElementTree.fromstring, (read("styles.xml"), read("theme/theme1.xml")))
        formats, rich = CellFormats(styles, theme), _rich_strings(read("sharedStrings.xml"))
        may_hide = bool(rich) or any(each.may_hide for each in formats.by_number.values())
        tables = (read(f"/{name}") for name in parts if name.startswith("xl/tables/"))
        has_dark_table = any(map(_DARK_TABLE.search, tables))
        links = ElementTree.fromstring(read("_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for sheet in ElementTree.fromstring(read("workbook.xml")).iterfind("{*}sheets/{*}sheet"):
            part = read(targets[xml_attribute(sheet, "id")])
            if may_hide or _MAY_HIDE.search(part):
                is_painted = has_dark_table or _PICTURE.search(part)
                painted = set(range(_COLUMNS)) if is_painted else _conditional_columns(part)
                unseen[sheet.get("name", "")] = _hidden_parts(part, formats, rich, painted)
    return unseen


def _hidden_parts(
    sheet: bytes, formats: CellFormats, rich: dict[str, _Runs], painted: set[int]
) -> HiddenParts:
    """In the `painted` columns, table styles or conditional formats may set the colours."""
    unseen, row = HiddenParts(), -1
    for _, element in ElementTree.iterparse(io.BytesIO(sheet)):
        tag = element.tag.rpartition("}")[2]
        if tag == "col" and _is_hidden(element):
            last = min(int(element.attrib["max"]), _COLUMNS)
            unseen.columns.update(range(max(int(element.attrib["min"]) - 1, 0), last))
        elif tag == "row":
            row, column = int(element.get("r", row + 2)) - 1, -1
            if _is_hidden(element):
                unseen.rows.add(row)
            for cell in element:
                letters = _LETTERS.match(cell.get("r", ""))
                column = _column(letters[0]) if letters else column + 1
                if _has_failed(cell):
                    unseen.failed.add((row, column))
                elif (rest := _visible_text(cell, formats, rich, column in painted)) is not None:
                    unseen.cells[row, column] = rest
            element.clear()
    return unseen


def _visible_text(
    cell: Element, formats: CellFormats, rich: dict[str, _Runs], is_painted: bool
) -> str | None:
    """What can be seen of a cell, or `None` if all of it can."""
    if not len(cell):
        return None
    kind, own = cell.get("t", "n"), formats.by_number.get(cell.get("s", "0"), _PLAIN)
    if own.hides_numbers if kind in ("n", "d") else own.hides_text:
        return ""
    fill = None if is_painted else own.fill
    runs = rich.get(cell.findtext("{*}v", "")) if kind == "s" else cell.findall("{*}is/{*}r")
    if not runs:
        return "" if blends_in(own.font, fill) else None

    def font(run: Element) -> Colour | None:
        settings = run.find("{*}rPr")
        return own.font if settings is None else formats.font(settings)

    seen = [run.findtext("{*}t", "") for run in runs if not blends_in(font(run), fill)]
    return "".join(seen) if len(seen) < len(runs) else None


def _has_failed(cell: Element) -> bool:
    kind = cell.get("t", "n")
    return kind == "e" or (
        kind == "n" and cell.find("{*}f") is not None and not cell.findtext("{*}v")
    )


def _is_hidden(line: Element) -> bool:
    return is_on(line.get("hidden")) or float(line.get("ht") or line.get("width") or 1) == 0


def _rich_strings(part: bytes) -> dict[str, _Runs]:
    """By their number, the shared strings whose parts have fonts of their own."""
    if b"rPr" not in part:
        return {}
    strings = (e for _, e in ElementTree.iterparse(io.BytesIO(part)) if e.tag.endswith("}si"))
    rich = {}
    for number, string in enumerate(strings):
        if runs := string.findall("{*}r"):
            rich[str(number)] = runs
        string.clear()
    return rich


def _conditional_columns(sheet: bytes) -> set[int]:
    areas = (area for ranges in _RULE_RANGES.findall(sheet) for area in ranges.decode().split())
    ends = ([_column(letters) for letters in _LETTERS.findall(area)] for area in areas)
    spans = {(each[0], each[-1]) for each in ends if each}
    return {column for first, last in spans for column in range(first, last + 1)}


def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1
