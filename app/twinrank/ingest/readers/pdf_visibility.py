"""The characters of a PDF page that no reader sees.

Cheap tests pick the text that may be hidden: it is pale, cropped, clipped or covered. Only if
there is some, the page is drawn with it and without it. A character that changes no pixel is
hidden, so white text on a dark banner and text under a highlighter both stay.
"""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pypdfium2
from pypdfium2 import raw

Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in points."""

_GRID = 128
_THINNEST_COVER = 3
_PALE = 224
_SCALE = 1.5
_LONGEST_SIDE = 2400
_FAINTEST_CHANGE = 10
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_NO_COVER = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_TEXT)
_FORM_DEPTH = 15


@dataclass(frozen=True)
class _Object:
    handle: Any
    type: int
    box: Box
    colour: tuple[int, ...] | None
    """Red, green, blue and alpha; or `None` if it paints no area."""
    is_masked: bool
    """Whether a clipping path or a layer that can be switched off applies to it."""


class _Area:
    """Part of a page, on a coarse grid, so that a test costs the same however much was added."""

    def __init__(self, page: Box) -> None:
        self._page = page
        self._rows: dict[int, int] = {}

    def add(self, box: Box) -> None:
        rows, columns = self._cells(box)
        for row in rows:
            self._rows[row] = self._rows.get(row, 0) | columns

    def touches(self, box: Box) -> bool:
        if not self._rows:
            return False
        rows, columns = self._cells(box)
        return any(self._rows.get(row, 0) & columns for row in rows)

    def _cells(self, box: Box) -> tuple[range, int]:
        origin, size = self._page, _size(self._page)
        left, bottom, right, top = (
            int(min(max((edge - origin[n % 2]) / max(size[n % 2], 1), 0), 1) * _GRID)
            for n, edge in enumerate(box)
        )
        return range(bottom, top + 1), (2 << right) - (1 << left)


def visible_text(page: Any, characters: Any, omitted: set[str]) -> str:
    """The page's text, with a space in the place of each hidden character."""
    text: str = characters.get_text_range()
    hidden = list(_hidden_characters(page, characters)) if text.strip() else []
    if not hidden:
        return text
    # PDFium counts in UTF-16 units, where Python counts characters.
    units = memoryview(bytearray(text.encode("utf-16-le"))).cast("H")
    marks = [" " if chr(unit).isspace() else "v" for unit in units]
    for index in hidden:
        place = raw.FPDFText_GetTextIndexFromCharIndex(characters, index)
        if 0 <= place < len(marks) and marks[place] == "v":
            marks[place] = "h"
    for word in re.finditer(r"\S+", "".join(marks)):
        # One faint dot is not hidden, and one letter that peeps out of a box is not shown.
        pattern = r"\S+" if word[0].count("h") > len(word[0]) * 0.7 else "hh+"
        for run in re.finditer(pattern, word[0]):
            omitted.add("hidden text")
            for place in range(word.start() + run.start(), word.start() + run.end()):
                units[place] = ord(" ")
    return units.tobytes().decode("utf-16-le", errors="ignore")


def _hidden_characters(page: Any, characters: Any) -> Iterator[int]:
    bounds: Box = page.get_bbox()
    objects = list(_objects(page))
    images = [each for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    pictures, over_pictures, scans, covers = (_Area(bounds) for _ in range(4))
    backgrounds: dict[tuple[int, ...], _Area] = defaultdict(lambda: _Area(bounds))
    for each in objects:
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            pictures.add(each.box)
        elif each.type == raw.FPDF_PAGEOBJ_PATH and each.colour:
            backgrounds[_shade(each.colour)].add(each.box)
            if pictures.touches(each.box):
                over_pictures.add(each.box)
    for box in _annotations(page):
        covers.add(box)
        over_pictures.add(box)
    typed, ocr_text = [], []
    for each in reversed(objects):
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            (scans if _area(each.box) >= _area(bounds) / 2 else covers).add(each.box)
        elif each.type != raw.FPDF_PAGEOBJ_TEXT:
            if each.colour:
                covers.add(each.box)
        # Some OCR programs put their text under the scan, and others put it, unpainted, above.
        elif scans.touches(each.box) or (each.colour is None and pictures.touches(each.box)):
            if over_pictures.touches(each.box) or not _within(each.box, bounds):
                ocr_text.append(each)
        elif (
            each.colour is None
            or each.is_masked
            or min(each.colour[:3]) >= _PALE
            or each.colour[3] < 255 - _PALE
            or not _within(each.box, bounds)
            or covers.touches(each.box)
            or backgrounds[_shade(each.colour)].touches(each.box)
        ):
            typed.append(each)
    yield from _unchanged_without(typed, page, characters, typed)
    # The text of a scan is seen wherever the scan is.
    yield from _unchanged_without([*images, *ocr_text], page, characters, ocr_text)


def _objects(
    page: Any, form: Any = None, matrix: Any = None, is_masked: bool = False, depth: int = 0
) -> Iterator[_Object]:
    """Everything on a page in the order of drawing, with forms opened."""
    count, get, holder = (
        (raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, page.raw)
        if form is None
        else (raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, form)
    )
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for index in range(count(holder)):
        handle = get(holder, index)
        kind = raw.FPDFPageObj_GetType(handle)
        if not raw.FPDFPageObj_GetBounds(handle, left, bottom, right, top):
            continue
        own_box = left.value, bottom.value, right.value, top.value
        box = matrix.on_rect(*own_box) if matrix else own_box
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < _FORM_DEPTH:
            own = raw.FS_MATRIX()
            raw.FPDFPageObj_GetMatrix(handle, own)
            inner = pypdfium2.PdfMatrix.from_raw(own)
            inner = inner.multiply(matrix) if matrix else inner
            masked = is_masked or _is_masked(handle, own_box)
            yield from _objects(page, handle, inner, masked, depth + 1)
        # Text without height is a space, and a thin path is a rule or an underline.
        elif kind == raw.FPDF_PAGEOBJ_TEXT and min(_size(box)) > 0:
            masked = is_masked or _is_masked(handle, own_box)
            yield _Object(handle, kind, box, _colour(handle, kind), masked)
        elif kind != raw.FPDF_PAGEOBJ_TEXT and min(_size(box)) >= _THINNEST_COVER:
            yield _Object(handle, kind, box, _colour(handle, kind), False)


def _is_masked(handle: Any, box: Box) -> bool:
    clip = raw.FPDFPageObj_GetClipPath(handle)
    x, y = ctypes.c_float(), ctypes.c_float()
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        corners = raw.FPDFClipPath_CountPathSegments(clip, path)
        if not 4 <= corners <= 6:
            return True
        xs, ys = [], []
        for corner in range(corners):
            raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(clip, path, corner), x, y)
            xs.append(x.value)
            ys.append(y.value)
        if not _within(box, (min(xs) - 1, min(ys) - 1, max(xs) + 1, max(ys) + 1)):
            return True
    for index in range(raw.FPDFPageObj_CountMarks(handle)):
        name, length = (ctypes.c_ushort * 3)(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(handle, index), name, 6, length)
        if bytes(name) == "OC\0".encode("utf-16-le"):
            return True
    return False


def _colour(handle: Any, kind: int) -> tuple[int, ...] | None:
    get_colour = raw.FPDFPageObj_GetFillColor
    if kind == raw.FPDF_PAGEOBJ_TEXT:
        if raw.FPDFTextObj_GetTextRenderMode(handle) in _UNPAINTED:
            return None
    elif kind == raw.FPDF_PAGEOBJ_PATH:
        filled, stroked, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_float()
        raw.FPDFPath_GetDrawMode(handle, filled, stroked)
        if not filled.value:
            raw.FPDFPageObj_GetStrokeWidth(handle, width)
            if not stroked.value or width.value < _THINNEST_COVER:
                return None
            get_colour = raw.FPDFPageObj_GetStrokeColor
    channels = [ctypes.c_uint(0), ctypes.c_uint(0), ctypes.c_uint(0), ctypes.c_uint(255)]
    get_colour(handle, *channels)
    return tuple(channel.value for channel in channels) if channels[3].value else None


def _annotations(page: Any) -> Iterator[Box]:
    rectangle = raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        covers = raw.FPDFAnnot_GetSubtype(annotation) not in _NO_COVER
        if covers and raw.FPDFAnnot_GetRect(annotation, rectangle):
            left, right = sorted((rectangle.left, rectangle.right))
            bottom, top = sorted((rectangle.bottom, rectangle.top))
            yield left, bottom, right, top
        raw.FPDFPage_CloseAnnot(annotation)


def _unchanged_without(
    removed: list[_Object], page: Any, characters: Any, texts: list[_Object]
) -> Iterator[int]:
    """The characters of `texts` at which the page looks the same without the `removed` objects."""
    if not texts:
        return
    scale = min(_SCALE, _LONGEST_SIDE / max(*page.get_size(), 1))
    bitmap = page.render(scale=scale, grayscale=True)
    drawn = bytes(bitmap.buffer)
    for each in removed:
        raw.FPDFPageObj_SetIsActive(each.handle, False)
    without = bytes(page.render(scale=scale, grayscale=True).buffer)
    for each in removed:
        raw.FPDFPageObj_SetIsActive(each.handle, True)
    to_pixel = bitmap.get_posconv(page).to_bitmap
    addresses = {ctypes.addressof(each.handle.contents) for each in texts}
    for index in range(characters.count_chars()):
        handle = raw.FPDFText_GetTextObject(characters, index)
        if not handle or ctypes.addressof(handle.contents) not in addresses:
            continue
        left, bottom, right, top = characters.get_charbox(index)
        xs, ys = map(sorted, zip(to_pixel(left, bottom), to_pixel(right, top), strict=True))
        first, last = max(xs[0], 0), max(min(xs[1] + 1, bitmap.width), 0)
        rows = (
            slice(y * bitmap.stride + first, y * bitmap.stride + last)
            for y in range(max(ys[0], 0), min(ys[1] + 1, bitmap.height))
        )
        if not any(
            abs(a - b) > _FAINTEST_CHANGE
            for row in rows
            if drawn[row] != without[row]
            for a, b in zip(drawn[row], without[row], strict=True)
        ):
            yield index


def _shade(colour: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(channel // 32 for channel in colour[:3])


def _size(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _within(inner: Box, outer: Box) -> bool:
    return all(outer[n] <= inner[n] and inner[n + 2] <= outer[n + 2] for n in (0, 1))
