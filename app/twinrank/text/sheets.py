"""CSV, TSV and Excel sheets, as people save them, read into records."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from pathlib import PurePosixPath
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.shapes import most_repeated
from twinrank.text.decoding import decode
from twinrank.text.normal_forms import normalize
from twinrank.text.office import check_package
from twinrank.text.sizes import check_extracted_size, too_large
from twinrank.text.workbook_visibility import HiddenParts, hidden_by_sheet

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")

Row = Sequence[Any]

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 30
_MOST_WORDS_IN_NAME = 8
_TOO_MANY_CELLS = (
    f"over {limits.SHEET_CELLS:,} cells, with the empty ones between them; "
    "delete stray cells, or split the file"
)

csv.field_size_limit(limits.TEXT_BYTES)


@dataclass(frozen=True)
class Record:
    place: str
    """Such as `row 7`, for messages."""
    cells: dict[str, Any]
    """By column name. Empty cells are left out."""
    header: tuple[str, ...]
    is_hidden: bool = False
    hidden_columns: frozenset[str] = frozenset()
    masked: Mapping[str, str] = field(default_factory=dict)
    """What is left to see of each cell whose format hides all or some of it."""
    failed: frozenset[str] = frozenset()
    """The columns whose formula has no result."""


class _SizeCounter:
    """Counts a file's rows, cells and characters, and raises as soon as a limit is passed."""

    def __init__(self) -> None:
        self._rows = self._cells = self._characters = 0

    def add_cells(self, count: int) -> None:
        self._cells += count
        if self._cells > limits.SHEET_CELLS:
            raise too_large(_TOO_MANY_CELLS)

    def kept(self, row: Row) -> Row:
        """Count the row. An empty one is returned without its cells, to save memory."""
        if row.count("") == len(row):
            return ()
        self._rows += 1
        self._characters += sum(len(cell) for cell in row if isinstance(cell, str))
        # Titles and headers are no documents.
        check_extracted_size(self._rows - _ROWS_ABOVE_HEADER, self._characters)
        return row


def column_key(name: object) -> str:
    """`Relevant IDs` and `relevant-ids` are both `relevant_ids`."""
    key = normalize("NFC", str(name)).lower()
    return "_".join(key.replace("-", " ").replace("_", " ").split())


def read_sheet(
    name: str,
    data: bytes,
    is_header: Callable[[set[str]], bool],
    expected: str,
    is_known: Callable[[str], bool] = lambda key: False,
) -> Iterator[Record]:
    """The rows below the first one whose column keys satisfy `is_header`, on every sheet.

    A later row starts another table if it satisfies `is_header` too, and its cells are mostly
    names that the first header has or that `is_known` accepts.
    """

    def header_at(rows: Sequence[Row]) -> int | None:
        above = enumerate(rows[:_ROWS_ABOVE_HEADER])
        return next((n for n, row in above if is_header(set(map(column_key, row)))), None)

    if PurePosixPath(name).suffix.lower() == ".xlsx":
        tables, hidden = _workbook(data)
    else:
        # A sheet copied from a chat ends with its code fence; the opening one is above the header.
        text = decode(data).rstrip("\r\n").removesuffix("\n```")
        # Choose the delimiter that yields a header row, which `csv.Sniffer` could not know.
        fits = (d for d in _DELIMITERS if header_at(_rows(text[: 64 * limits.KIB], d)) is not None)
        delimiter = next(fits, None)
        tables = {"": _rows(text, delimiter, strict=True)} if delimiter else {}
        hidden = {}
    headers = {sheet: at for sheet, rows in tables.items() if (at := header_at(rows)) is not None}
    if not headers:
        raise InvalidRequest(f"no header row was found; it needs {expected}")
    for sheet, at in headers.items():
        label, rows = f"{sheet} " if len(headers) > 1 else "", tables[sheet]
        for table in _tables(rows, at, is_header, is_known):
            yield from _records(label, rows, table, hidden.get(sheet, HiddenParts()))


def _tables(
    rows: Sequence[Row],
    first: int,
    is_header: Callable[[set[str]], bool],
    is_known: Callable[[str], bool],
) -> Iterator[range]:
    """The rows of each table on a sheet, starting with its header."""
    names = set(map(column_key, rows[first]))
    filled = [sum(_value(cell) != "" for cell in row) for row in rows]
    for number in range(first + 1, len(rows)):
        if not filled[number]:
            continue
        # A row that holds a sentence is data, even if its other cells say "Content" or "Subject".
        if any(map(_is_sentence, rows[number])) and filled[number - 1] > 1:
            continue
        keys = set(map(column_key, rows[number]))
        if not is_header(keys):
            continue
        known = sum(key in names or is_known(key) for key in keys if key)
        if known >= 2 and (known > filled[number] / 2 or filled[number - 1] <= 1):
            end = number
            while end > first + 1 and not filled[end - 1]:
                end -= 1
            # One cell with an empty row above it is the next table's title.
            has_title = end > first + 2 and filled[end - 1] == 1 and not filled[end - 2]
            yield range(first, end - has_title)
            first = number
    yield range(first, len(rows))


def _is_sentence(cell: object) -> bool:
    return isinstance(cell, str) and cell.count(" ") >= _MOST_WORDS_IN_NAME


def _rows(text: str, delimiter: str, *, strict: bool = False) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        return _counted(reader)
    except csv.Error as error:
        if delimiter == "\t":  # In plain TSV a quote is just a character.
            return _counted(
                csv.reader(io.StringIO(text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE)
            )
        raise InvalidRequest(f"line {reader.line_num}: {error}; check its quotes") from None


def _counted(lines: Iterable[Row]) -> list[Row]:
    counter, rows = _SizeCounter(), []
    for line in lines:
        rows.append(counter.kept(line))
        counter.add_cells(len(rows[-1]) or 1)
    return rows


def _workbook(data: bytes) -> tuple[dict[str, list[Row]], dict[str, HiddenParts]]:
    check_package(data)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = (m.name for m in workbook.sheets_metadata if m.visible == SheetVisibleEnum.Visible)
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in shown)
        unseen, counter = hidden_by_sheet(data), _SizeCounter()
        return {each.name: _unmerged(each, unseen[each.name], counter) for each in sheets}, unseen
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise too_large(_TOO_MANY_CELLS) from None
        raise InvalidRequest(f"it is damaged ({error})", code="damaged") from None


def _unmerged(sheet: CalamineSheet, unseen: HiddenParts, counter: _SizeCounter) -> list[Row]:
    """A cell merged down several rows holds for each of them, as an access rule must."""
    if sheet.end:
        counter.add_cells((sheet.end[0] + 1) * (sheet.end[1] + 1))
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        counter.add_cells(max(min(bottom, len(rows)) - top, 0))
        for number, row in enumerate(rows[top + 1 : bottom + 1], top + 1):
            if left < len(row):
                row[left] = rows[top][left]
                if (top, left) in unseen.cells:
                    unseen.cells[number, left] = unseen.cells[top, left]
                if (top, left) in unseen.failed:
                    unseen.failed.add((number, left))
    return list(map(counter.kept, rows))


def _records(
    sheet: str, rows: Sequence[Row], table: range, hidden: HiddenParts
) -> Iterator[Record]:
    names = [str(_value(name)) for name in rows[table[0]]]
    hidden_columns = frozenset(name for n, name in enumerate(names) if name and n in hidden.columns)
    header = tuple(filter(None, names))
    if repeated := most_repeated(filter(None, map(column_key, header))):
        raise InvalidRequest(f"{sheet}has two columns named {repeated[0]!r}; rename one")
    for index in table[1:]:
        number, values = index + 1, list(map(_value, rows[index]))
        if any(value != "" for value in values[len(names) :]):
            raise InvalidRequest(
                f"{sheet}row {number} has more cells than the header; check its quotes"
            )
        cells = {
            name: value for name, value in zip(names, values, strict=False) if name and value != ""
        }
        if cells and tuple(cells.values()) != header:
            places = [(name, (index, n)) for n, name in enumerate(names[: len(values)]) if name]
            yield Record(
                f"{sheet}row {number}",
                cells,
                header,
                index in hidden.rows,
                hidden_columns,
                {
                    name: _value(hidden.cells[at])
                    for name, at in places
                    if at in hidden.cells and name in cells
                },
                frozenset(name for name, at in places if at in hidden.failed),
            )


def _value(cell: object) -> Any:
    match cell:
        case str():
            return cell.replace("\r\n", "\n").replace("\r", "\n").strip()
        case float() if cell.is_integer():
            return int(cell)
        case datetime() | date() | time():
            return cell.isoformat()
        case timedelta():
            return str(cell)
    return cell
