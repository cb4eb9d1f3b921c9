"""The filter language, parsed into a condition."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from twinrank.domain import limits, metadata
from twinrank.domain.conditions import (
    NOTHING,
    AllOf,
    AnyOf,
    Between,
    Condition,
    HasAny,
    HasText,
    Not,
    has,
)
from twinrank.domain.shapes import checked_text

_OPERATORS = "$eq $ne $in $nin $all $gt $gte $lt $lte $exists $contains $prefix $suffix"


def parse_filter(source: Mapping[str, Any]) -> Condition:
    """Raises `ValueError`, naming the clause at fault."""
    return _Parser().filter(source, depth=1)


def _checked_filter(source: dict[str, Any]) -> dict[str, Any]:
    parse_filter(source)
    return source


Filter = Annotated[dict[str, Any], AfterValidator(_checked_filter)]


class _Parser:
    def __init__(self) -> None:
        self._clauses = 0
        self._values = 0

    def filter(self, source: object, depth: int) -> Condition:
        if not isinstance(source, Mapping):
            raise ValueError('a filter is an object, such as {"locale": "en"}')
        if depth > limits.FILTER_DEPTH:
            raise ValueError(f"is nested more than {limits.FILTER_DEPTH} deep")
        if not source:
            self._count_clause()
        return AllOf(tuple(self._entry(key, value, depth) for key, value in source.items()))

    def _entry(self, key: str, value: object, depth: int) -> Condition:
        checked_text(key, limits.METADATA_BYTES)
        if key == "$not":
            return Not(self.filter(value, depth + 1))
        if key in ("$and", "$or"):
            if not isinstance(value, list):
                raise ValueError(f"{key} takes a list of filters")
            if not value:
                self._count_clause()
            parts = tuple(self.filter(part, depth + 1) for part in value)
            return AllOf(parts) if key == "$and" else AnyOf(parts)
        if key.startswith("$") and key != metadata.DOCUMENT_ID_FIELD:
            raise ValueError(f"unknown operator {key}; here use a field, $and, $or or $not")
        tests = value if isinstance(value, Mapping) else {"$eq": value}
        try:
            if not tests:
                raise ValueError("give a value or an operator")
            return AllOf(tuple(self._test(key, *test) for test in tests.items()))
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None

    def _test(self, path: str, operator: str, operand: object) -> Condition:
        self._count_clause()
        match operator, operand:
            case "$eq" | "$ne", list():
                raise ValueError("to match a list of values, use $in or $all")
            case "$eq" | "$ne", _:
                equal = self._one_of(path, [operand])
                return equal if operator == "$eq" else Not(equal)
            case "$in" | "$nin", list(values):
                among = self._one_of(path, values)
                return among if operator == "$in" else Not(among)
            case "$all", list(values):
                each = tuple(self._one_of(path, [value]) for value in values)
                return AllOf(each) if each else NOTHING
            case "$in" | "$nin" | "$all", _:
                raise ValueError(f"{operator} takes a list")
            case "$gt" | "$gte" | "$lt" | "$lte", _:
                return _range(path, operator, operand)
            case "$exists", bool(wanted):
                present = has(metadata.presence_fact(path))
                return present if wanted else Not(present)
            case "$exists", _:
                raise ValueError("$exists takes true or false")
            case "$contains" | "$prefix" | "$suffix" as where, str(text):
                return HasText(metadata.text_field(path), where, text)
            case "$contains" | "$prefix" | "$suffix", _:
                raise ValueError(f"{operator} takes a string")
        raise ValueError(
            f"unknown operator {operator!r}; use one of {_OPERATORS}, or a.b for a nested field"
        )

    def _one_of(self, path: str, values: list[object]) -> Condition:
        self._values += len(values)
        if self._values > limits.FILTER_VALUES:
            raise ValueError(f"a filter holds at most {limits.FILTER_VALUES:,} values")
        by_field = defaultdict(set)
        for value in values:
            if value is not None:
                field, key = metadata.equality_fact(path, _operand(path, value))
                by_field[field].add(key)
        parts: list[Condition] = [HasAny(field, frozenset(by_field[field])) for field in by_field]
        if None in values:
            parts.append(Not(has(metadata.presence_fact(path))))
        return AnyOf(tuple(parts))

    def _count_clause(self) -> None:
        self._clauses += 1
        if self._clauses > limits.FILTER_CLAUSES:
            raise ValueError(f"a filter holds at most {limits.FILTER_CLAUSES} clauses")


def _operand(path: str, value: object) -> metadata.Scalar:
    # An integer id is its digits here, as it is in a document.
    if path == metadata.DOCUMENT_ID_FIELD and type(value) is int:
        return str(value)
    return metadata.checked_scalar(value)


def _range(path: str, operator: str, operand: object) -> Between:
    position = metadata.measure(path, metadata.checked_scalar(operand))
    if position is None:
        raise ValueError(f"{operator} takes a number or an ISO 8601 date, such as 2026-11-02")
    field, bound = position
    low, high = {
        "$gt": (math.nextafter(bound, math.inf), math.inf),
        "$gte": (bound, math.inf),
        "$lt": (-math.inf, math.nextafter(bound, -math.inf)),
        "$lte": (-math.inf, bound),
    }[operator]
    return Between(field, low + 0.0, high + 0.0)


def fields_of(source: Mapping[str, Any]) -> list[str]:
    """The metadata fields that a valid filter names."""
    fields = []
    for key, value in source.items():
        if key in ("$and", "$or", "$not"):
            parts = [value] if key == "$not" else value
            fields += [field for part in parts for field in fields_of(part)]
        elif key != metadata.DOCUMENT_ID_FIELD:
            fields.append(key)
    return list(dict.fromkeys(fields))
