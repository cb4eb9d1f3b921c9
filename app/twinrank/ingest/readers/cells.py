"""Infers the type of a column (boolean, number or date), so that CSV and Excel filter alike."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from unicodedata import normalize

from dateutil import parser

from twinrank.domain.errors import InvalidRequest
from twinrank.domain.metadata import instant
from twinrank.text.sheets import column_key

_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d+")
_AMOUNT_COLUMN = re.compile(
    r"(?:^|_)(?:price|cost|fee|amount|charge|rate|preis|prix|precio)s?(?:_|$)|[$€£]"
)
_LABEL_COLUMN = re.compile(
    r"version|release|firmware|revision|(?:^|_)(?:ver|build|section|clause|code|sku|id|os)(?:_|$)"
)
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
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3})?")
_BOOLEANS = {"true": True, "false": False}

_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|BRL|kr|zł"
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_NUMBER = re.compile(
    rf"(?P<sign>[-\u2212]?)(?:(?P<before>{_CURRENCY}) ?(?P<inner_sign>-?))?"
    r"(?P<whole>0|[1-9]\d{0,14}|[1-9]\d{0,2}(?P<group>[,. '\u2019])\d{3}(?:(?P=group)\d{3}){0,3})"
    r"(?:(?!(?P=group))(?P<mark>[.,])(?P<fraction>\d+))?(?P<exponent>[eE][+-]\d\d?)?"
    rf"(?: ?(?P<after>{_CURRENCY}))?"
)
# In much of Europe, 1.250 is over a thousand.
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d\d0")
# The spaces that spreadsheets separate thousands with. Phone numbers use plain spaces.
_THOUSANDS_SPACE = re.compile("[\xa0\u202f'\u2019]")
_CENTS = re.compile(r",\d\d(?!\d)")
_OTHER_MARK = {".": ",", ",": "."}


def typed_column(
    name: str, cells: list[str], date_order: str | None, has_decimal_commas: bool
) -> list[Any]:
    """Booleans, numbers or ISO dates if every cell is one; else the text as it was."""
    if all(cell.lower() in _BOOLEANS for cell in cells):
        return [_BOOLEANS[cell.lower()] for cell in cells]
    if _DATE_COLUMN.fullmatch(column_key(name)) and all(map(_SERIAL.fullmatch, cells)):
        cells = list(map(_serial_date, cells))
    key = column_key(name)
    # One cell that says "on request" must not keep the other prices from a filter.
    is_amount = (
        _AMOUNT_COLUMN.search(key) or _are_quantities(cells, has_decimal_commas)
    ) and not _LABEL_COLUMN.search(key)
    if is_amount and (amounts := _numbers_in(name, cells, has_decimal_commas)) != cells:
        return amounts
    if all(_INTEGER.fullmatch(cell) or _DECIMAL.fullmatch(cell) for cell in cells):
        if _zeros_matter(key, cells):
            return cells
        return [float(cell) if "." in cell else int(cell) for cell in cells]
    if not all(_YEAR_LAST.fullmatch(cell) or _UNAMBIGUOUS.fullmatch(cell) for cell in cells):
        return cells
    day_first = _is_day_first(name, cells, date_order)
    try:
        moments = [parser.parse(c, dayfirst=day_first and bool(_YEAR_LAST.match(c))) for c in cells]
    except ValueError:
        return cells
    return [moment.isoformat().removesuffix("T00:00:00") for moment in moments]


def iso_moment(name: str, text: str, date_order: str | None) -> str | None:
    """A date or time in ISO 8601, or `None` if the text does not name one day."""
    if instant(text) is not None:
        return text
    if seconds := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(seconds[1]), UTC).isoformat()
    if _SERIAL.fullmatch(text):
        return _serial_date(text)
    year_last = _YEAR_LAST.match(text)
    day_first = bool(year_last and _is_day_first(name, [year_last[0]], date_order))
    try:
        # The parser fills missing parts from its default, so two defaults reveal a partial date.
        first, second = (
            parser.parse(text[:100], default=datetime(n, n, n), dayfirst=day_first)  # noqa: DTZ001
            for n in (1, 3)
        )
    except (ValueError, OverflowError):
        return None
    is_whole = first == second and (year_last or re.search(r"\d{4}|[A-Za-z]{3}", text))
    return first.isoformat().removesuffix("T00:00:00") if is_whole else None


def _serial_date(cell: str) -> str:
    return str(_SHEET_EPOCH + timedelta(int(float(cell))))


def _zeros_matter(key: str, cells: list[str]) -> bool:
    """Whether a final zero is part of a label, as in version 1.10, and not padding, as in 12.50."""
    padded = [cell for cell in cells if "." in cell and cell.endswith("0")]
    if not padded:
        return False
    if _LABEL_COLUMN.search(key) or any(map(_MAYBE_THOUSANDS.fullmatch, padded)):
        return True
    # Versions count 1.9, 1.10, where amounts would be written to one width.
    short = {cell[:-2] for cell in cells if cell[-2:-1] == "."}
    return any(cell[:-3] in short for cell in padded if cell[-3] == ".")


def _is_day_first(name: str, cells: list[str], date_order: str | None) -> bool:
    if date_order:
        return date_order == "dmy"
    dates = [match for match in map(_YEAR_LAST.fullmatch, cells) if match]
    day_first = any(int(each[1]) > 12 or each[2] == "." for each in dates)
    month_first = any(int(each[3]) > 12 for each in dates)
    unclear = next((each[0] for each in dates if int(each[1]) != int(each[3])), None)
    if day_first == month_first and unclear:
        raise InvalidRequest(
            f"under {name}, {unclear} could be day or month first; "
            "use --date-order dmy or mdy, or write dates as 2026-11-02",
            code="ambiguous_date",
        )
    return day_first


class _Number(NamedTuple):
    value: int | float
    currency: str | None
    mark: str | None
    """The decimal mark, if the number leaves no doubt about it."""
    unclear: str | None
    """A mark that may be a thousands separator, as in 1.250. `value` reads it as decimal."""
    is_grouped: bool


def _numbers_in(name: str, cells: list[str], has_decimal_commas: bool) -> list[int | float | str]:
    """Cells that are no number stay text. So do prices in several currencies."""
    numbers = list(map(_number, cells))
    marks = {each.mark for each in numbers if each and each.mark}
    if not marks and has_decimal_commas and any(map(_MAYBE_THOUSANDS.fullmatch, cells)):
        marks = {","}
    currencies = {each.currency for each in numbers if each and each.currency}
    values: list[int | float | str] = []
    for cell, number in zip(cells, numbers, strict=True):
        if number is None or (number.currency and len(currencies) > 1):
            values.append(cell)
        elif number.unclear and _is_thousands_separator(name, cell, number, marks):
            values.append(round(number.value * 1000))
        else:
            values.append(number.value)
    return values


def shows_decimal_comma(cell: object) -> bool:
    """True for `12,50`, but not for `1,2`, which may be a list."""
    number = _number(cell) if isinstance(cell, str) and "," in cell else None
    return bool(number and number.mark == "," and (number.is_grouped or _CENTS.search(str(cell))))


def _are_quantities(cells: list[str], has_decimal_commas: bool) -> bool:
    """Whether all cells are numbers, and a currency or separator shows them to be amounts."""
    numbers = [each for each in map(_number, cells) if each]
    return len(numbers) == len(cells) and any(
        each.currency
        or each.unclear == ","
        or (each.is_grouped and (each.mark or _THOUSANDS_SPACE.search(cell)))
        or (has_decimal_commas and _MAYBE_THOUSANDS.fullmatch(cell))
        for cell, each in zip(cells, numbers, strict=True)
    )


def _is_thousands_separator(name: str, cell: str, number: _Number, marks: set[str]) -> bool:
    if len(marks) == 1:
        return number.unclear not in marks
    if not marks and number.currency in (None, "$", "£", "¥", "₹"):
        if number.unclear == ",":
            return True
        # A workbook's own numbers come as 1.125, but never with a final zero.
        if not cell.endswith("0"):
            return False
    raise InvalidRequest(
        f"under {name}, {cell} could be {number.value:g} or {round(number.value * 1000)}; "
        "write it as one of these",
        code="ambiguous_number",
    )


def _number(cell: str) -> _Number | None:
    if len(cell) > 40 or not (parts := _NUMBER.fullmatch(normalize("NFKC", cell))):
        return None
    whole, mark, fraction = re.sub(r"\D", "", parts["whole"]), parts["mark"], parts["fraction"]
    sign = "-" if parts["sign"] or parts["inner_sign"] else ""
    currency = parts["before"] or parts["after"]
    exponent = parts["exponent"] or ""
    is_unclear = mark and len(fraction) == 3 and len(whole) <= 3 and whole != "0" and not exponent
    return _Number(
        float(f"{sign}{whole}.{fraction or 0}{exponent}")
        if mark or exponent
        else int(sign + whole),
        _SAME_CURRENCY.get(currency, currency),
        None if is_unclear else mark or _OTHER_MARK.get(parts["group"]),
        mark if is_unclear else None,
        bool(parts["group"]),
    )
