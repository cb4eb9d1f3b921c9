"""FAQ sheets: a row is a document."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import groupby
from typing import Any

from twinrank.domain.access import RULE_KINDS
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers.base import File, Reading, unclear_access, unreadable
from twinrank.ingest.readers.cells import shows_decimal_comma, typed_column
from twinrank.ingest.readers.fields import Columns
from twinrank.ingest.readers.markers import kind_of, truth
from twinrank.text.sheets import Record, column_key, read_sheet

_KEPT_AS_TEXT = (*RULE_KINDS, "access", "translation_of")
# These say which document a row is, and are often hidden only to keep a sheet tidy.
_KEPT_IF_HIDDEN = ("id", "language", "translation_of")
_AUDIENCE_KINDS = ("rule", "private", "public", "visibility")
_ERROR = re.compile(r"#(?:N/A|NV|NAME\?|[A-Z/0]{3,8}!)")
_UNIT = re.compile(r"\([^()]{1,20}\)|\[[^\[\]]{1,20}\]|(?:in )?(?:[-$€£%]|USD|EUR|GBP)")
_FIGURE = re.compile(r"[-+$€£%\d\s.,']+")
_TOTAL = re.compile(
    r"(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totale?|totaal|合计|合計):?", re.IGNORECASE
)
_SEPARATOR = re.compile(r"[;,|\n]")


def read(file: File) -> Reading:
    reading, columns = Reading([]), Columns(file)
    records = read_sheet(file.name, file.data, columns.has_text, columns.expected, columns.is_known)
    for (header, hidden), table in groupby(records, lambda r: (r.header, r.hidden_columns)):
        rows = list(table)
        if any(row.is_hidden for row in rows):
            reading.omitted.add("hidden rows")
            rows = [row for row in rows if not row.is_hidden]
        wanted = _always_read(header, columns, file)
        hidden -= wanted
        if any(not hidden.isdisjoint(row.cells) for row in rows):
            reading.omitted.add("hidden columns")
        fields = _fields([name for name in header if name not in hidden], columns)
        rows = _entries(rows, fields)
        masked = [_masked(row, wanted, fields, reading.omitted) for row in rows]
        commas = any(shows_decimal_comma(cell) for row in rows for cell in row.cells.values())
        filled = defaultdict(list)
        for row in rows:
            for name in row.cells:
                filled[name].append(row)
        for name in filter(filled.__contains__, header):
            if name not in hidden or kind_of(name):
                is_text = name in fields or column_key(name) in _KEPT_AS_TEXT
                _type_column(name, filled[name], is_text, file.options.date_order, commas)
                _fill_unticked(name, filled[name], rows)
        for row, unseen in zip(rows, masked, strict=True):
            if any(fields.get(name) == "text" for name in unseen):
                continue
            try:
                _add_row(reading, row, fields, hidden | unseen, columns)
            except InvalidRequest as error:
                raise InvalidRequest(f"{row.place}: {error.detail}", code=error.code) from None
    return reading


def _always_read(header: Sequence[str], columns: Columns, file: File) -> set[str]:
    """The columns that are read even if they are hidden."""
    fields = columns.fields(header)
    return {
        name
        for name in header
        if fields.get(name, column_key(name))
        in (*_KEPT_IF_HIDDEN, *RULE_KINDS, "access", *file.options.columns)
    }


def _fields(header: Sequence[str], columns: Columns) -> dict[str, str]:
    fields = columns.fields(header)
    if "text" not in fields.values():
        raise unreadable("missing_column", f"its text is hidden; show {columns.expected}")
    if len(header) == 2 and "title" not in fields.values():
        return {name: "title" for name in header if not kind_of(name)} | fields
    return fields


def _entries(rows: list[Record], fields: Mapping[str, str]) -> list[Record]:
    """The rows, without a row of units under the header and without rows of totals."""

    def is_entry(number: int, row: Record) -> bool:
        cells = [str(cell) for cell in row.cells.values()]
        text = next((row.cells.get(name) for name in fields if fields[name] == "text"), None)
        if number == 0 and all(map(_UNIT.fullmatch, cells)):
            return text is not None and len(cells) == 1
        words = [cell for cell in cells if not _FIGURE.fullmatch(cell)]
        is_total = len(words) == 1 and _TOTAL.fullmatch(words[0])
        # "Total" may be a question too, and a figure its answer.
        return not is_total or text not in (None, words[0])

    return [row for number, row in enumerate(rows) if is_entry(number, row)]


def _masked(
    row: Record, wanted: Set[str], fields: Mapping[str, str], omitted: set[str]
) -> set[str]:
    """Cut a row's cells down to what can be seen, and name those that are wholly hidden."""
    unseen = set()
    for name, rest in row.masked.items():
        if name in wanted and fields.get(name) not in ("text", "title", "url"):
            continue
        omitted.add("hidden cells")
        if rest:
            row.cells[name] = rest
        else:
            unseen.add(name)
            if not kind_of(name):
                del row.cells[name]
    return unseen


def _type_column(
    name: str, filled: list[Record], is_text: bool, date_order: str | None, has_decimal_commas: bool
) -> None:
    values: list[Any] = [str(row.cells[name]) for row in filled]
    if not is_text:
        values = typed_column(name, values, date_order, has_decimal_commas)
    for row, value in zip(filled, values, strict=True):
        row.cells[name] = value


def _fill_unticked(name: str, filled: list[Record], rows: list[Record]) -> None:
    """Where some rows are ticked as published and none says no, an empty cell says no."""
    if kind_of(name) in ("published", "public") and all(truth(row.cells[name]) for row in filled):
        for row in rows:
            row.cells.setdefault(name, False)


def _add_row(
    reading: Reading, row: Record, fields: Mapping[str, str], hidden: Set[str], columns: Columns
) -> None:
    cells: dict[str, Any] = {name: "" for name, field in fields.items() if field == "text"}
    rule: dict[str, Any] = {}
    unstored: dict[str, Any] = {}
    errors = (name for name, value in row.cells.items() if _ERROR.fullmatch(str(value)))
    for name in (*row.failed, *errors):
        # Read as empty, a lookup that failed would open the row to everyone.
        if kind_of(name) in _AUDIENCE_KINDS:
            raise unclear_access(f"the formula under {name} has no result; fix it in the sheet")
    for name, value in row.cells.items():
        key = column_key(name)
        if name in hidden:
            unstored[name] = value
        elif key in RULE_KINDS:
            rule[key] = [each.strip() for each in _SEPARATOR.split(value) if each.strip()]
        elif key == "access":
            cells["access"] = _rule(value)
        elif key == "metadata":
            cells["metadata"] = {name: value}
        else:
            cells[name if name in fields else key] = value
    if rule:
        cells["access"] = cells.get("access", {}) | rule
    columns.add(reading, cells, fields, unstored)


def _rule(cell: str) -> dict[str, Any]:
    try:
        return dict(json.loads(cell))
    except (ValueError, TypeError):
        raise unclear_access(
            "use columns named allow, require and deny, or JSON in this one"
        ) from None
