"""A column's numbers, with the separators and currency signs that people write them with."""

import re
from typing import NamedTuple
from unicodedata import normalize

from twinrank.domain.errors import InvalidRequest

_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|BRL|kr|zł"
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_NUMBER = re.compile(
    rf"(?P<sign>[-\u2212]?)(?:(?P<before>{_CURRENCY}) ?(?P<inner_sign>-?))?"
    r"(?P<whole>0|[1-9]\d{0,14}|[1-9]\d{0,2}(?P<group>[,. '\u2019])\d{3}(?:(?P=group)\d{3}){0,3})"
    r"(?:(?!(?P=group))(?P<mark>[.,])(?P<fraction>\d+))?(?P<exponent>[eE][+-]\d\d?)?"
    rf"(?: ?(?P<after>{_CURRENCY}))?"
)
# In much of Europe, 1.250 is over a thousand.
MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d\d0")
# What a spreadsheet parts thousands with. A plain space may be a telephone number's.
_THOUSANDS_SPACE = re.compile("[\xa0\u202f'\u2019]")
_CENTS = re.compile(r",\d\d(?!\d)")
_OTHER_MARK = {".": ",", ",": "."}


class _Number(NamedTuple):
    value: int | float
    currency: str | None
    mark: str | None
    """The decimal mark that it shows the column to have."""
    unclear: str | None
    """A mark that may part thousands instead, as in 1.250. The value takes it as decimal."""
    is_grouped: bool


def numbers_in(name: str, cells: list[str], has_decimal_commas: bool) -> list[int | float | str]:
    """Cells that are no number stay text. So do prices in several currencies."""
    numbers = list(map(_number, cells))
    marks = {each.mark for each in numbers if each and each.mark}
    if not marks and has_decimal_commas and any(map(MAYBE_THOUSANDS.fullmatch, cells)):
        marks = {","}
    currencies = {each.currency for each in numbers if each and each.currency}
    values: list[int | float | str] = []
    for cell, number in zip(cells, numbers, strict=True):
        if number is None or (number.currency and len(currencies) > 1):
            values.append(cell)
        elif number.unclear and _parts_thousands(name, cell, number, marks):
            values.append(round(number.value * 1000))
        else:
            values.append(number.value)
    return values


def shows_decimal_comma(cell: object) -> bool:
    """As `12,50` does. `1,2` may be a list."""
    number = _number(cell) if isinstance(cell, str) and "," in cell else None
    return bool(number and number.mark == "," and (number.is_grouped or _CENTS.search(str(cell))))


def are_quantities(cells: list[str], has_decimal_commas: bool) -> bool:
    """Whether a column holds only numbers, and a currency or thousands show that they count."""
    numbers = [each for each in map(_number, cells) if each]
    return len(numbers) == len(cells) and any(
        each.currency
        or each.unclear == ","
        or (each.is_grouped and (each.mark or _THOUSANDS_SPACE.search(cell)))
        or (has_decimal_commas and MAYBE_THOUSANDS.fullmatch(cell))
        for cell, each in zip(cells, numbers, strict=True)
    )


def _parts_thousands(name: str, cell: str, number: _Number, marks: set[str]) -> bool:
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
