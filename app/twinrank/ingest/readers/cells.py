"""Gives a column its type, so that a CSV file and a workbook filter alike."""

import re
from datetime import date, timedelta
from typing import Any

from dateutil import parser

from twinrank.domain.errors import InvalidRequest
from twinrank.text.sheets import column_key

_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d*[1-9]")
_TIME = r"(?:[ T]\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2(?:\d{{4}}|(?<=/)\d\d){_TIME}", re.IGNORECASE)
_YEAR_FIRST = r"\d{4}([./-])\d\d?\1\d\d?"
_MONTH_NAMED = r"\d\d?[ -][a-z]{3,9}[ -](?:\d\d){1,2}|[a-z]{3,9} \d\d?, \d{4}"
_UNAMBIGUOUS = re.compile(rf"(?:{_YEAR_FIRST}|{_MONTH_NAMED}){_TIME}", re.IGNORECASE)
_DATE_COLUMN = re.compile(
    r"(?:\w+_)?(?:date|updated|created|modified|published|expires|valid_from|valid_until)(?:_at|_on)?"
)
# A date that lost its format in a spreadsheet: days since its epoch, from 1982 to 2064.
_SERIAL = re.compile(r"[345]\d{4}(?:\.\d+)?")
_SHEET_EPOCH = date(1899, 12, 30)
_BOOLEANS = {"true": True, "false": False}


def typed_column(name: str, cells: list[str], date_order: str | None) -> list[Any]:
    """Booleans, numbers or ISO dates if every cell is one; else the text as it was."""
    if all(cell.lower() in _BOOLEANS for cell in cells):
        return [_BOOLEANS[cell.lower()] for cell in cells]
    if _DATE_COLUMN.fullmatch(column_key(name)) and all(map(_SERIAL.fullmatch, cells)):
        cells = [str(_SHEET_EPOCH + timedelta(int(float(cell)))) for cell in cells]
    if all(_INTEGER.fullmatch(cell) or _DECIMAL.fullmatch(cell) for cell in cells):
        return [float(cell) if "." in cell else int(cell) for cell in cells]
    if not all(_YEAR_LAST.fullmatch(cell) or _UNAMBIGUOUS.fullmatch(cell) for cell in cells):
        return cells
    day_first = _is_day_first(name, cells, date_order)
    try:
        moments = [parser.parse(c, dayfirst=day_first and bool(_YEAR_LAST.match(c))) for c in cells]
    except ValueError:
        return cells
    return [moment.isoformat().removesuffix("T00:00:00") for moment in moments]


def _is_day_first(name: str, cells: list[str], date_order: str | None) -> bool:
    if date_order:
        return date_order == "dmy"
    dates = [match for match in map(_YEAR_LAST.fullmatch, cells) if match]
    day_first = any(int(each[1]) > 12 or each[2] == "." for each in dates)
    month_first = any(int(each[3]) > 12 for each in dates)
    unclear = next((each[0] for each in dates if int(each[1]) != int(each[3])), None)
    if day_first == month_first and unclear:
        raise InvalidRequest(
            f"in the column {name}, {unclear} could be day or month first; "
            "use --date-order dmy or mdy, or write dates as 2026-11-02",
            code="ambiguous_date",
        )
    return day_first
