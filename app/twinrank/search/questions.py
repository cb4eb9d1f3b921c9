"""Turns a request's messages into questions that can each be searched for alone."""

import re
from typing import NamedTuple

from twinrank.domain.search import SearchRequest
from twinrank.search.history import standalone, subject_of
from twinrank.text.analysis import words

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
_GREETING = re.compile(
    r"\A\W{0,3}(?:(?:hi|hello|hey|greetings|good (?:morning|afternoon|evening|day)|hallo|guten tag"
    r"|bonjour|hola|olá|ciao)(?: (?:there|all|team|support|everyone|folks))?|dear [^,.!\n]{1,25})"
    r"[,.!\n]\s*",
    re.I,
)
_SIGN_OFF = re.compile(
    r"(?<=[.?!\n])\s+(?:(?:many|with|kind|best|warm|all the) ){0,2}"
    r"(?:thanks|thank you|regards|wishes|cheers|sincerely|yours|best,|danke|merci|gracias)"
    r"[^.?]*(?:\b[A-Z][a-z]?\. \w+)?[.!]?\s*\Z",
    re.I,
)
_SIGN_OFF_CHARACTERS = 70
_FEWEST_WORDS = 2


class Question(NamedTuple):
    typed: str
    text: str
    """Without courtesies, and with the words of the earlier turns that it refers to."""
    number: int = 0
    """Which of the request's queries it is, or is a part of."""


def questions_of(request: SearchRequest) -> list[Question]:
    """A caller that sends `queries` has split the message itself."""
    message = without_courtesies(request.query)
    first, *others = [message] if request.queries else split(message)
    return [
        Question(first if others else request.query, standalone(first, request.history)),
        *(Question(part, standalone(part, [*request.history, first])) for part in others),
        *(Question(text, text, number) for number, text in enumerate(request.queries, start=1)),
    ]


def without_courtesies(message: str) -> str:
    """Without a greeting and a sign-off, unless that leaves no question."""
    body = _GREETING.sub("", message)
    body = body[:-_SIGN_OFF_CHARACTERS] + _SIGN_OFF.sub("", body[-_SIGN_OFF_CHARACTERS:])
    return body if _size(body) >= (1 if "?" in body else _FEWEST_WORDS) else message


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
        if (
            is_separate
            and subject_of(parts[-1])
            and _size(rest) >= (1 if marker else _FEWEST_WORDS)
        ):
            parts.append(rest)
        else:
            parts[-1] += f" {piece}"
    return parts if 1 < len(parts) <= _MOST_PARTS else [message]


def _size(text: str) -> int:
    """In content words, also for a script without spaces."""
    return len(words(" ".join(subject_of(text))))
