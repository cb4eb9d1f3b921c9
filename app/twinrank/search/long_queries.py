"""Finds the question inside a pasted email or log, for the models to read."""

import re
from collections.abc import Callable

import regex

from twinrank.text.analysis import tokens

# In characters, and more than the models read of a query.
_MOST_CHARACTERS = 2048
_LONG_QUERY_WORDS = 48
# A word is about two characters of Chinese or Japanese, or four of Thai and its neighbours.
_UNSPACED_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}"
)
_MOST_CHARACTERS_A_WORD = 16
_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])\s*|(?<!\s)\s*\n\s*")  # noqa: RUF001
_DIGITS = re.compile(r"\d+")
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}")
_QUESTION_BONUS = 1.5
_REQUEST = re.compile(r"\b(?:would like|['\u2019]d like|I want|I need|please)\b", re.I)
_STORY_SENTENCES = 3


def is_long(text: str) -> bool:
    return _length(text) > _LONG_QUERY_WORDS


def _length(text: str) -> int:
    """In words, or in what would cost a model as much."""
    spaced = text if text.isascii() else _UNSPACED_WORD.sub(" x ", text)
    return max(len(spaced.split()), len(text) // _MOST_CHARACTERS_A_WORD)


def asking_sentences(text: str) -> str:
    """Of a story that ends in a question or a request, that part. Otherwise the whole."""
    sentences = _BREAK.split(text.strip())
    asking = [each for each in sentences if each.endswith(_QUESTION_MARKS) or _REQUEST.search(each)]
    return " ".join(asking) if asking and len(sentences) >= _STORY_SENTENCES else text


def key_sentences(text: str, weight: Callable[[str], float]) -> str:
    """The sentences or lines whose words weigh most, in their order. A short text is kept whole."""
    if not is_long(text):
        return text
    # A log repeats its lines with other timestamps.
    pieces = list(
        {_DIGITS.sub("", piece): piece for piece in _BREAK.split(text.strip()) if piece}.values()
    )

    def worth(piece: str) -> float:
        weights = sorted((weight(word) for word in set(tokens(piece))), reverse=True)
        return sum(weights[:6]) * (_QUESTION_BONUS if piece.endswith(_QUESTION_MARKS) else 1)

    chosen, room = set(), _LONG_QUERY_WORDS
    for piece in sorted(pieces, key=worth, reverse=True):
        chosen.add(piece)
        if (room := room - _length(piece)) <= 0:
            break
    return " ".join(piece for piece in pieces if piece in chosen)[:_MOST_CHARACTERS]
