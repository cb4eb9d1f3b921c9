"""Error codes, SKUs, versions and SNAKE_CASE names: text that only an exact match answers."""

import re
import unicodedata
from dataclasses import dataclass

_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_.]+[A-Za-z0-9]+)*")
_HAS_MARK = re.compile(r"[0-9_]").search
_HEXADECIMAL = re.compile(r"0x([0-9a-f]+)|((?=.*[0-9])[0-9a-f]{8})")
_PREFIXED_NUMBER = re.compile(r"([a-z]+)[-_]?0*([0-9]+)")
_NEEDLESS_SEPARATOR = re.compile(r"(?<=[a-z])-|-(?=[a-z])")
_QUANTITY = re.compile(r"[0-9]+\.[0-9]+|[0-9]+-?(?:[kmgt]i?b|[mg]hz|[kmg]bps|ms|th|[a-z]{3,})")
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"))
_SHORTEST, _LONGEST = 5, 100


@dataclass(frozen=True)
class Identifier:
    text: str
    """As the query spelt it."""
    key: str
    """The form that all its spellings share."""


def _is_identifier(word: str) -> bool:
    if not _SHORTEST <= len(word) <= _LONGEST or _QUANTITY.fullmatch(word):
        return False
    digits = sum(map(str.isdigit, word))
    return "_" in word or digits >= 3 or (digits == 2 and bool(_PREFIXED_NUMBER.fullmatch(word)))


def _key(word: str) -> str:
    """`ORA-01555` and `ora1555` share a key, and so do `0x80070005` and `80070005`."""
    if number := _HEXADECIMAL.fullmatch(word):
        return (number[1] or number[2]).zfill(8)
    if code := _PREFIXED_NUMBER.fullmatch(word):
        return code[1] + code[2]
    return _NEEDLESS_SEPARATOR.sub("", word)


def _compounds(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    marked = " ".join(filter(_HAS_MARK, text.split()))
    return list(filter(_HAS_MARK, _COMPOUND.findall(marked)))


def identifier_keys(text: str) -> set[str]:
    """The keys of the identifiers that a passage holds, alone or inside longer names."""
    words: set[str] = set()
    for compound in _compounds(text):
        whole = compound.lower()
        words.update((whole,), *(re.split(cut, whole) for cut in (r"\.", r"[-.]", r"[-_.]")))
    return {_key(word) for word in words if _is_identifier(word)}


def identifiers_in(query: str) -> list[Identifier]:
    found = (Identifier(word, _key(word.lower())) for word in _compounds(query))
    return list({each.key: each for each in found if _is_identifier(each.text.lower())}.values())
