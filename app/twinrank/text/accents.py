"""Accents, and the ways in which people type without them."""

import re
import unicodedata

import regex

# In Indic scripts and kana, marks distinguish words, so only these scripts lose theirs.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_DIGRAPH = re.compile(r"(?<=a)[ae]|(?<=[ou])e")
_TO_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_MOST_DIGRAPHS = 4


def fold_accents(word: str) -> str:
    if word.isascii():
        return word
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def with_digraphs(word: str) -> str:
    """`ruecksendung` for `rücksendung`."""
    return fold_accents(word.translate(_TO_DIGRAPHS))


def unaccented_spellings(word: str) -> set[str]:
    return {fold_accents(word), with_digraphs(word)}


def other_spellings(word: str) -> list[str]:
    """The word with digraphs for its accents, and with any of its digraphs read as one letter."""
    first, *pieces = _DIGRAPH.split(word, _MOST_DIGRAPHS)
    spellings = [first]
    for second, piece in zip(_DIGRAPH.findall(word), pieces, strict=False):
        spellings = [start + kept + piece for start in spellings for kept in ("", second)]
    others = dict.fromkeys(map(fold_accents, [with_digraphs(word), *spellings]))
    return [other for other in others if other != fold_accents(word)]
