"""JSON Lines, with errors that name the line."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from twinrank.domain.errors import InvalidRequest, describe_faults

Item = TypeVar("Item")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a field is given twice")
    return record


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"it is not valid JSON ({error})", code="damaged") from None


def parse_json_lines(text: str, build: Callable[[dict[str, Any]], Item]) -> Iterator[Item]:
    # Not `splitlines`, which also breaks at characters that JSON strings may hold.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, object_pairs_hook=_without_repeats)
            if not isinstance(record, dict):
                raise ValueError("expected an object")
            yield build(record)
        except ValidationError as error:
            raise InvalidRequest(f"line {number}: {describe_faults(error.errors())}") from None
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InvalidRequest(f"line {number}: not one JSON object a line ({cause})") from None
        except InvalidRequest as error:
            raise InvalidRequest(f"line {number}: {error.detail}", code=error.code) from None
