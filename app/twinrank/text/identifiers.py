"""Error codes, SKUs, versions and SNAKE_CASE names: text that only an exact match answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from twinrank.text.addresses import ADDRESS
from twinrank.text.normal_forms import normalize
from twinrank.text.notation import GROUPED_NUMBER, SPACED_NUMBER, digits, without_trade_marks

_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_.]+[A-Za-z0-9]+)*")
_HAS_MARK = re.compile(r"[0-9_]").search
_HEXADECIMAL = re.compile(r"0x([0-9a-f]+)|((?=.*[0-9])[0-9a-f]{8})")
_SHORT_HEXADECIMAL = re.compile(r"(?=.*[a-f])[0-9a-f]{5,7}")
_PREFIXED_NUMBER = re.compile(r"([a-z]+)[-_]?0*([0-9]+)")
_VERSION_MARK = re.compile(r"^v(?=[0-9]+\.[0-9])")
_NEEDLESS_SEPARATOR = re.compile(r"(?<=[a-z])-|-(?=[a-z])")
_DATE_OR_QUANTITY = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:t[0-9]{2})?|[0-9]{4}-[0-9]{2,4}|[0-9]+\.[0-9]+z?"
    r"|[0-9.]+-?(?:[kmgt]i?b|[mg]hz|ms|s|st|nd|rd|th|[a-z]{3,})"
)
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"))
_SHORTEST, _LONGEST = 5, 100
_LONGEST_PREFIX = 6
_DISTINCTIVE_DIGITS = 6


@dataclass(frozen=True)
class Identifier:
    text: str
    """As the query spelt it."""
    keys: tuple[str, ...]
    """What it may be indexed under, likeliest first."""
    before: str
    """The few preceding words, which distinguish an error code from an order number."""
    tentative: bool = False
    """A word and a number, such as `ora 942`: a code only if the collection has such codes."""
    in_address: bool = False
    """Part of an e-mail address, handle, URL or path: a code only if the collection has it."""

    @property
    def family(self) -> str | None:
        return family_of(self.keys[0])

    @property
    def is_technical(self) -> bool:
        """Whether only software writes it this way: hexadecimal, or a constant's name."""
        return self.text[:2].lower() == "0x" or ("_" in self.text and self.text.isupper())

    @property
    def is_snake_case(self) -> bool:
        """Settings are written so, but so are user names."""
        return "_" in self.text and not self.is_technical


def family_of(key: str) -> str | None:
    """The key that a code such as `ORA-01555` shares with its siblings."""
    code = _PREFIXED_NUMBER.fullmatch(key)
    return f"{code[1]}*" if code else None


def _unmarked(word: str) -> str:
    """`14.2.1` for `v14.2.1`."""
    return _VERSION_MARK.sub("", word) if word.startswith("v") else word


def _is_identifier(word: str) -> bool:
    word = _unmarked(word)
    if len(word) > _LONGEST or (len(word) < _SHORTEST and not word.startswith("0x")):
        return False
    if _HEXADECIMAL.fullmatch(word) or "_" in word:
        return True
    count = sum(map(str.isdigit, word))
    enough = count >= 3 or (count == 2 and bool(_PREFIXED_NUMBER.fullmatch(word)))
    return enough and not _DATE_OR_QUANTITY.fullmatch(word)


def _key(word: str) -> str:
    """`ORA-01555` and `ora1555` share a key, and so do `0x80070005` and `80070005`."""
    if number := _HEXADECIMAL.fullmatch(word):
        return (number[1] or number[2]).zfill(8)
    if code := _PREFIXED_NUMBER.fullmatch(word):
        return code[1] + code[2]
    return _NEEDLESS_SEPARATOR.sub("", _unmarked(word))


def _normalised(text: str) -> str:
    if text.isascii():
        return text
    return normalize("NFKC", without_trade_marks(text)).translate(_DASHES)


def identifier_keys(text: str) -> set[str]:
    """The keys of the identifiers that a passage holds, alone or inside longer names."""
    text = _normalised(text)
    marked = " ".join(filter(_HAS_MARK, text.lower().split()))
    words = set(filter(_HAS_MARK, _COMPOUND.findall(marked)))
    for whole in list(words):
        words.update(*(re.split(cut, whole) for cut in (r"\.", r"[-.]", r"[-_.]")))
    words.update(map(digits, GROUPED_NUMBER.findall(marked)))
    if SPACED_NUMBER.search(marked):
        words.update(map(digits, SPACED_NUMBER.findall(text)))
    return {_key(word) for word in words if _is_identifier(word)}


def identifiers_in(query: str) -> list[Identifier]:
    query = _normalised(query)
    found = {each.keys[0]: each for each in _identifiers(ADDRESS.sub(" ", query))}
    for each in _identifiers(" ".join(address[0] for address in ADDRESS.finditer(query))):
        found.setdefault(each.keys[0], replace(each, in_address=True))
    return list(found.values())


def _identifiers(query: str) -> Iterator[Identifier]:
    compounds = _COMPOUND.findall(query) if _HAS_MARK(query) else []
    for place, text in enumerate(compounds):
        word, earlier = text.lower(), compounds[max(0, place - 3) : place]
        before = " ".join(earlier).lower()
        prefix = earlier[-1] if earlier else ""
        if word.isdigit() and prefix.isalpha() and len(prefix) <= _LONGEST_PREFIX:
            joined = f"{prefix.lower()}-{word}"
            if _is_identifier(joined):
                yield Identifier(f"{prefix} {text}", (_key(joined),), before, tentative=True)
        if _is_identifier(word):
            # An article may write `KB 4033369` for the customer's `KB4033369`.
            code = _PREFIXED_NUMBER.fullmatch(word)
            bare = (_key(code[2]),) if code and len(code[2]) >= _DISTINCTIVE_DIGITS else ()
            # It may also write `0x8004A1` for the customer's `8004A1`.
            is_short_hex = _SHORT_HEXADECIMAL.fullmatch(word)
            prefixed = (_key(f"0x{word}"),) if is_short_hex else ()
            yield Identifier(text, (_key(word), *bare, *prefixed), before)
