"""Turns a request's messages into questions that can each be searched for alone."""

import re
from typing import NamedTuple

from twinrank.domain.search import SearchRequest
from twinrank.search.history import standalone, subject_of

_MOST_PARTS = 3
_LONGEST_SPLIT = 1000
_ALSO = (
    "also|plus|besides|btw|by the way|second(?:ly)?|one more (?:thing|question)|another question"
    "|außerdem|aussi|también|além disso|inoltre"
)
_AND = "and|und|et|y|e"
_ASKS = "how|what|where|when|why|who|which|can|could|do|does|is|are|will"
_AFTER_QUESTION = re.compile(r"(?<=[?？])\s*(?=[^\s?？!])")  # noqa: RUF001
_BEFORE_ALSO = re.compile(rf"(?<=[.!,;])\s+(?=(?:and )?(?:{_ALSO}),? (?:{_ASKS})\b)", re.I)
_BEFORE_AND = re.compile(
    rf"(?:,\s+|\s+(?=and (?:also|how|where) ))(?=and (?:also )?(?:{_ASKS}) )", re.I
)
_MARKER = re.compile(rf"[\W_]*(?:(?:{_AND}|{_ALSO})\b[\s,:]*)+", re.I)
_STATEMENT_END = re.compile(r"[.!。]\s")
_QUESTION = re.compile(rf"[?？]|^\W*(?:{_ASKS})\b", re.I)  # noqa: RUF001


class Question(NamedTuple):
    typed: str
    text: str
    """With the words of the earlier turns that it refers to."""
    number: int = 0
    """Which of the request's queries it is, or is a part of."""


def questions_of(request: SearchRequest) -> list[Question]:
    """A caller that sends `queries` has split the message itself."""
    first, *others = [request.query] if request.queries else split(request.query)
    return [
        Question(first, standalone(first, request.history)),
        *(Question(part, standalone(part, [*request.history, first])) for part in others),
        *(Question(text, text, number) for number, text in enumerate(request.queries, start=1)),
    ]


def split(message: str) -> list[str]:
    """The separate questions in a message, or else the whole of it."""
    if len(message) > _LONGEST_SPLIT:
        return [message]
    # After a story, further questions are about the same matter, unless they say "also".
    is_story = bool(_STATEMENT_END.search(_AFTER_QUESTION.split(message)[0]))
    pieces = [message]
    for boundary in (_BEFORE_ALSO, _AFTER_QUESTION, *(() if is_story else (_BEFORE_AND,))):
        pieces = [piece for whole in pieces for piece in boundary.split(whole)]
    parts = pieces[:1]
    for piece in pieces[1:]:
        marker = _MARKER.match(piece)
        rest = piece[marker.end() :] if marker else piece
        is_announced = bool(marker and re.search(_ALSO, marker[0], re.I))
        is_separate = _QUESTION.search(rest) and (is_announced or not is_story)
        if is_separate and subject_of(parts[-1]) and len(subject_of(rest)) >= (1 if marker else 2):
            parts.append(rest)
        else:
            parts[-1] += f" {piece}"
    return parts if 1 < len(parts) <= _MOST_PARTS else [message]
