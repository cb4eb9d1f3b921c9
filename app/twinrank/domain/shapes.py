"""Building blocks of the request and reply shapes."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from twinrank.domain.errors import InvalidRequest, describe_faults


class _Shape(BaseModel):
    # A command uses few of the shapes, so each is built on first use.
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Strict(_Shape):
    """Input. Unknown fields are refused, so a misspelling cannot publish or widen anything."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **fields: Any) -> Self:
        """Like the constructor, but its failure is fit to show a caller."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InvalidRequest(describe_faults(error.errors())) from None


class Reply(_Shape):
    """Output. Unknown fields are ignored, so a client can read a newer server."""


def checked_text(text: str, most_bytes: int) -> str:
    """Return `text` if every database and index can hold it."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise ValueError("holds a lone surrogate; send valid Unicode") from None
    if size > most_bytes:
        raise ValueError(f"is {size:,} bytes long; the limit is {most_bytes:,}")
    if "\0" in text:
        raise ValueError("holds a NUL character; remove it")
    return text


def text_within(most_bytes: int) -> AfterValidator:
    return AfterValidator(lambda text: checked_text(text, most_bytes))


def most_repeated(ids: Iterable[str]) -> tuple[str, int] | None:
    """The id that appears most often, and how often, if any appears twice."""
    return next((each for each in Counter(ids).most_common(1) if each[1] > 1), None)


def omitted_if_none() -> Any:
    """An optional field that is left out of the JSON when it has no value."""
    return Field(default=None, exclude_if=lambda value: value is None)


NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Label = Annotated[str, StringConstraints(min_length=1), text_within(512)]
