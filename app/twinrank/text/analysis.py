"""The one analyser: it serves indexing, queries and rerank windows alike."""

import unicodedata
from collections.abc import Callable, Iterator, Set
from functools import cache, lru_cache
from itertools import chain

import regex
import Stemmer
from icu4py.breakers import WordBreaker

from twinrank.text.languages import stemmer_name

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_POSSESSIVE = regex.compile(r"(?<=\p{L})['\u2019]s\b")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
# Marks are letters' equals in Indic scripts and kana, so only these scripts lose theirs.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_INVISIBLE = regex.compile(r"[\u00ad\u200c\u200d\u2060\ufeff\u0640]")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_LONGEST_WORD = 64
_LONGEST_SPELLABLE = 24
UNSTEMMED = ""


def words(text: str) -> list[str]:
    """Lower-case words, accents kept. Scripts without spaces are segmented by dictionary."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold()
    found = []
    for run in _WORD.findall(_POSSESSIVE.sub("", text)):
        found += list(WordBreaker(run, "en")) if _UNSPACED.search(run) else [run[:_LONGEST_WORD]]
    return found


def fold_accents(word: str) -> str:
    if word.isascii():
        return word
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def is_spellable(word: str) -> bool:
    """Whether a misspelling of it could be mended."""
    return 3 <= len(word) <= _LONGEST_SPELLABLE and word.isalpha()


def vocabulary(text: str) -> set[str]:
    """The text's words as spelt, without accents, for mending misspelt ones."""
    return set(filter(is_spellable, terms(text, UNSTEMMED)))


def term(word: str, language: str) -> str:
    """A word's entry in the index. Accents go first, so `resiliation` meets `résiliation`."""
    return _stemmer(language)(fold_accents(word))


def terms(text: str, language: str) -> list[str]:
    return list(chain.from_iterable(terms_by_word(text.split(), language)))


def terms_by_word(spaced_words: list[str], language: str) -> list[tuple[str, ...]]:
    """The terms of each run of text between spaces."""
    return [
        (_remembered_terms if len(word) <= _LONGEST_WORD else _terms)(word, language)
        for word in spaced_words
    ]


def term_spans(text: str, language: str, wanted: Set[str]) -> list[tuple[int, int, str]]:
    """Where the wanted terms stand in the text as written."""
    spaced = list(dict.fromkeys(text.split()))
    holding = (
        w
        for w, held in zip(spaced, terms_by_word(spaced, language), strict=True)
        if not wanted.isdisjoint(held)
    )
    spans: set[tuple[int, int, str]] = set()
    for word in holding:
        pieces = [
            (a, b, t)
            for a, b in _piece_spans(word)
            for t in _remembered_terms(word[a:b], language)
            if t in wanted
        ]
        at = text.find(word)
        while at >= 0:
            end = at + len(word)
            if not text[max(0, at - 1) : at].strip() and not text[end : end + 1].strip():
                spans.update((at + a, at + b, held) for a, b, held in pieces)
            at = text.find(word, end)
    return sorted(spans)


def _piece_spans(text: str) -> Iterator[tuple[int, int]]:
    for run in _WORD.finditer(text):
        start = run.start()
        for piece in WordBreaker(run[0], "en") if _UNSPACED.search(run[0]) else [run[0]]:
            yield start, (start := start + len(piece))


def _terms(text: str, language: str) -> tuple[str, ...]:
    return tuple(term(word, language) for word in words(text))


_remembered_terms = lru_cache(maxsize=150_000)(_terms)


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    name = stemmer_name(language)
    # Without its own cache the stemmer never lets go of the GIL, so threads can share it.
    stem: Callable[[str], str] = Stemmer.Stemmer(name, 0).stemWord if name else str
    return stem
