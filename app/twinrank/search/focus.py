"""Finds the question inside a pasted email or log, for the models to read."""

import re
from collections.abc import Callable

from twinrank.text.analysis import words

_LONG_QUERY_WORDS = 48
_BREAK = re.compile(r"(?<=[.!?])\s+|\s*\n\s*")
_DIGITS = re.compile(r"\d+")
_QUESTION_BONUS = 1.5


def is_long(text: str) -> bool:
    return len(text.split()) > _LONG_QUERY_WORDS


def focus(text: str, weight: Callable[[str], float]) -> str:
    """The sentences or lines whose words weigh most, in their order. A short text is kept whole."""
    if not is_long(text):
        return text
    # A log repeats its lines with other timestamps.
    pieces = list({_DIGITS.sub("", piece): piece for piece in _BREAK.split(text)}.values())

    def worth(piece: str) -> float:
        weights = sorted((weight(word) for word in set(words(piece))), reverse=True)
        return sum(weights[:6]) * (_QUESTION_BONUS if piece.endswith("?") else 1)

    chosen, room = set(), _LONG_QUERY_WORDS
    for piece in sorted(pieces, key=worth, reverse=True):
        chosen.add(piece)
        if (room := room - len(piece.split())) <= 0:
            break
    return " ".join(piece for piece in pieces if piece in chosen)
