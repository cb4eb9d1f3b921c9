"""Which of a workbook's cell formats keep a value from being seen."""

import colorsys
import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from twinrank.text.colours import BLACK, WHITE, Colour, blends_in, from_hex

# Cells number the theme's colours in this order, which is not that of the theme's own file.
_THEME = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)), "hlink", "folHlink")
_PALETTE = "000000 FFFFFF FF0000 00FF00 0000FF FFFF00 FF00FF 00FFFF".split() * 2
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_BRACKETS = re.compile(r"\[(?![hms]+\])[^\[\]]*\]", re.IGNORECASE)
_FORMAT_COLOUR = re.compile(r"\[(?:black|blue|cyan|green|magenta|red|yellow|colou?r ?\d+)\]", re.I)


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
