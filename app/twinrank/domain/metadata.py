"""A document's metadata: what it may hold, and the facts that filters test."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator

from twinrank.domain import limits
from twinrank.domain.conditions import Fact, Measure
from twinrank.domain.shapes import checked_text

Scalar: TypeAlias = str | int | float | bool

DOCUMENT_ID_FIELD = "$document_id"

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d|$)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LARGEST_NUMBER = 1e308


def checked_scalar(value: object) -> Scalar:
    if isinstance(value, str):
        return checked_text(value, limits.METADATA_BYTES)
    if not isinstance(value, int | float):
        raise ValueError("expected a string, a number or a boolean")
    if not abs(value) <= _LARGEST_NUMBER:
        raise ValueError("numbers must be finite")
    return value


def _leaves(value: object, path: str, depth: int) -> Iterator[tuple[str, object]]:
    """Every value under its dotted path, objects included and lists unrolled."""
    if isinstance(value, Mapping):
        if depth > limits.METADATA_DEPTH:
            raise ValueError(f"is nested more than {limits.METADATA_DEPTH} deep")
        for key, inner in value.items():
            if not isinstance(key, str):
                raise ValueError("field names must be strings")
            yield from _leaves(inner, f"{path}.{key}" if depth > 1 else key, depth + 1)
    if isinstance(value, list):
        for item in value:
            if isinstance(item, list):
                raise ValueError(f"{path} is a list of lists; flatten it")
            yield from _leaves(item, path, depth)
    elif depth > 1:
        yield path, value


def _checked_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    fields = set()
    # Each value takes a byte at least, so the count stops an oversized input early.
    for count, (path, value) in enumerate(_leaves(metadata, "", 1)):
        if count > limits.METADATA_BYTES:
            raise ValueError(f"is over {limits.METADATA_BYTES:,} bytes long")
        if not isinstance(value, Mapping):
            fields.add(path)
            if value is not None:
                checked_scalar(value)
        checked_text(path, limits.METADATA_BYTES)
    if len(fields) > limits.METADATA_FIELDS:
        raise ValueError(f"has {len(fields)} fields; the limit is {limits.METADATA_FIELDS}")
    if DOCUMENT_ID_FIELD in metadata:
        raise ValueError(f"the name {DOCUMENT_ID_FIELD} is reserved")
    compact = json.dumps(metadata, ensure_ascii=False, separators=(",", ":"))
    checked_text(compact, limits.METADATA_BYTES)
    return metadata


Metadata = Annotated[dict[str, Any], AfterValidator(_checked_metadata)]


def microseconds(moment: datetime) -> int:
    """Time since the epoch. A time without a zone is taken as UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1)


def instant(text: str) -> int | None:
    if not _ISO_DATE.match(text):
        return None
    try:
        return microseconds(datetime.fromisoformat(text))
    except ValueError:
        return None


def presence_fact(path: str) -> Fact:
    return "present", path


def text_field(path: str) -> str:
    return f"text:{path}"


def equality_fact(path: str, value: Scalar) -> Fact:
    """The fact that equal values share: `1` and `1.0`, or two spellings of one instant."""
    if isinstance(value, bool):
        return f"boolean:{path}", str(value)
    if not isinstance(value, str):
        return f"number:{path}", repr(int(value) if value == math.floor(value) else value)
    if path != DOCUMENT_ID_FIELD and (moment := instant(value)) is not None:
        return f"instant:{path}", str(moment)
    return text_field(path), value


def measure(path: str, value: Scalar) -> Measure | None:
    """Where a number or an ISO 8601 date lies on its field's scale."""
    if isinstance(value, str):
        moment = instant(value)
        return None if moment is None else (f"instant:{path}", float(moment))
    # Adding zero turns -0.0 into 0.0, which an index would otherwise tell apart.
    return None if isinstance(value, bool) else (f"number:{path}", value + 0.0)


def describe(metadata: Mapping[str, Any]) -> tuple[set[Fact], set[Measure]]:
    facts: set[Fact] = set()
    measures: set[Measure] = set()
    for path, value in _leaves(metadata, "", 1):
        if value is not None:
            facts.add(presence_fact(path))
        if isinstance(value, Scalar):
            facts.add(equality_fact(path, value))
            if isinstance(value, str):
                facts.add((text_field(path), value))
            if position := measure(path, value):
                measures.add(position)
    return facts, measures
