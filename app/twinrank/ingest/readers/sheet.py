"""FAQ sheets: a row is a document."""

import json
import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from twinrank.domain.access import RULE_KINDS
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers.base import File, Reading, unclear_access
from twinrank.ingest.readers.cells import typed_column
from twinrank.ingest.readers.columns import Columns
from twinrank.text.sheets import Record, column_key, read_sheet

_KEPT_AS_TEXT = (*RULE_KINDS, "access", "translation_of")
_SEPARATOR = re.compile(r"[;,|\n]")


def read(file: File) -> Reading:
    columns = Columns(file)
    records = read_sheet(file.name, file.data, columns.has_text, columns.expected)
    documents = []
    for header, of_one_sheet in groupby(records, key=lambda record: record.header):
        fields = columns.fields(header)
        if len(header) == 2 and "title" not in fields.values():
            fields = {
                name: "title" for name in header if column_key(name) not in RULE_KINDS
            } | fields
        rows = list(of_one_sheet)
        for name in header:
            filled = [row for row in rows if name in row.cells]
            values: list[Any] = [str(row.cells[name]) for row in filled]
            if name not in fields and column_key(name) not in _KEPT_AS_TEXT:
                values = typed_column(name, values, file.options.date_order)
            for row, value in zip(filled, values, strict=True):
                row.cells[name] = value
        documents += [_document(row, fields, columns) for row in rows]
    return Reading(documents)


def _document(row: Record, fields: Mapping[str, str], columns: Columns) -> Document:
    cells: dict[str, Any] = {name: "" for name, field in fields.items() if field == "text"}
    rule: dict[str, Any] = {}
    try:
        for name, value in row.cells.items():
            key = column_key(name)
            if key in RULE_KINDS:
                rule[key] = [each.strip() for each in _SEPARATOR.split(value) if each.strip()]
            elif key == "access":
                cells["access"] = _rule(value)
            elif key == "metadata":
                cells["metadata"] = {name: value}
            else:
                cells[name if name in fields else key] = value
        if rule:
            cells["access"] = cells.get("access", {}) | rule
        return columns.document(cells, fields)
    except InvalidRequest as error:
        raise InvalidRequest(f"{row.place}: {error.detail}", code=error.code) from None


def _rule(cell: str) -> dict[str, Any]:
    try:
        return dict(json.loads(cell))
    except (ValueError, TypeError):
        raise unclear_access(
            "use columns named allow, require and deny, or JSON in this one"
        ) from None
