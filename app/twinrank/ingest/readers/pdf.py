"""PDF. Pages are separated by form feeds, which is how a passage knows its page."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from twinrank.domain.passages import PAGE_BREAK
from twinrank.ingest.readers.base import File, Reading, Withheld, unreadable
from twinrank.ingest.readers.fields import document_from
from twinrank.ingest.readers.markdown import opening_heading
from twinrank.ingest.readers.pdf_visibility import visible_text

_LINE = re.compile(r"[^\r\n]+")
_BULLET = re.compile(r"^[•▪◦●\uf0b7\uf0a7]\s*")
# PDFium marks a hyphen at the end of a line with one of the last two.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe]")
_GAP = re.compile(r" {2,}")
_HEADING_RATIO = 1.2
_LONGEST_HEADING = 120


def read(file: File) -> Reading:
    omitted: set[str] = set()
    try:
        pages = [list(_lines(page, omitted)) for page in pypdfium2.PdfDocument(file.data)]
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise unreadable("encrypted", "it is encrypted; save it without a password") from None
        raise unreadable("damaged", "it is damaged, or not a PDF") from None
    sizes: Counter[float] = Counter()
    for page in pages:
        for line, size in page:
            sizes[size] += len(line)
    if omitted and not sizes:
        blank = document_from({}, file.defaults(None, ""))
        return Reading([], [Withheld(blank, "all of its text is hidden")], omitted)
    if not sizes:
        raise unreadable("scanned", "it is scanned or empty, with no text; run OCR on it first")
    [(body, _)] = sizes.most_common(1)
    large = sorted((size for size in sizes if size >= body * _HEADING_RATIO), reverse=True)

    def markdown(line: str, size: float) -> str:
        if size in large and len(line) <= _LONGEST_HEADING:
            return f"\n{'#' * min(large.index(size) + 1, 6)} {line}\n"
        return _BULLET.sub("- ", line)

    def page_text(page: list[tuple[str, float]]) -> str:
        # A heading that wraps is one heading.
        joined: list[tuple[str, float]] = []
        for line, size in page:
            if joined and size in large and size == joined[-1][1]:
                line = f"{joined.pop()[0]} {line}"
            joined.append((line, size))
        return "\n".join(markdown(*each) for each in joined).strip() + f"\n{PAGE_BREAK}\n\n"

    text = "".join(map(page_text, pages))
    return Reading([document_from({}, file.defaults(opening_heading(text), text))], omitted=omitted)


def _lines(page: Any, omitted: set[str]) -> Iterator[tuple[str, float]]:
    """Each line, with the size of its letters on the page."""
    characters = page.get_textpage()
    matrix = raw.FS_MATRIX()
    for match in _LINE.finditer(visible_text(page, characters, omitted)):
        if line := _UNPRINTABLE.sub("", match[0]).strip():
            ends = (
                match.end() - len(match[0].lstrip()),
                match.start() + len(match[0].rstrip()) - 1,
            )
            sizes = []
            for end in ends:
                index = raw.FPDFText_GetCharIndexFromTextIndex(characters, end)
                raw.FPDFText_GetMatrix(characters, index, matrix)
                sizes.append(raw.FPDFText_GetFontSize(characters, index) * abs(matrix.d))
            yield _GAP.sub(" ", line), round(min(sizes) * 2) / 2
