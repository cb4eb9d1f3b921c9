"""The text analyser, shared by indexing, queries and rerank windows."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Set
from functools import cache
from itertools import chain

import regex
import Stemmer
from icu4py.breakers import WordBreaker

from twinrank.text.languages import stemmer_name
from twinrank.text.normal_forms import normalize

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_POSSESSIVE = regex.compile(r"(?<=\p{L})['\u2019]s\b")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
# In Indic scripts and kana, marks distinguish words, so only these scripts lose theirs.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_INVISIBLE = regex.compile(r"[\u00ad\u200c\u200d\u2060\ufeff\u0640]")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_LONGEST_WORD = 64
_LONGEST_SPELLABLE = 24
_LAST_COMMON_CHARACTER = 0xFFFF
_CACHED_WORDS = 60_000
UNSTEMMED = ""


def words(text: str) -> list[str]:
    """Lower-case words, accents kept. Scripts without spaces are segmented by dictionary."""
    if text.isascii() and "'" not in text:
        return [run[:_LONGEST_WORD] for run in _ASCII_WORD.findall(text.lower())]
    text = _INVISIBLE.sub("", normalize("NFKC", text)).casefold()
    runs = _WORD.findall(_POSSESSIVE.sub("", text))
    return [word[:_LONGEST_WORD] for run in runs for word in _segmented(run)]


def fold_accents(word: str) -> str:
    if word.isascii():
        return word
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def is_spellable(word: str) -> bool:
    """Whether the word is a candidate for spelling correction."""
    return 3 <= len(word) <= _LONGEST_SPELLABLE and word.isalpha()


def vocabulary(text: str) -> set[str]:
    """The text's unstemmed words without accents, for spelling correction."""
    return set(filter(is_spellable, terms(text, UNSTEMMED)))


def term(word: str, language: str) -> str:
    """A word's index term. Accents are folded first, so `resiliation` matches `résiliation`."""
    return _term_cache(language).term(word)


def terms(text: str, language: str) -> list[str]:
    return list(chain.from_iterable(terms_by_word(text.split(), language)))


def terms_by_word(spaced_words: list[str], language: str) -> list[tuple[str, ...]]:
    """The terms of each run of text between spaces."""
    return list(map(_term_cache(language).__getitem__, spaced_words))


def term_spans(text: str, language: str, wanted: Set[str]) -> list[tuple[int, int, str]]:
    """Where the wanted terms stand in the text as written."""
    cached = _term_cache(language)
    spaced = f" {text.translate(_TO_SPACES)} "
    spans = []
    for run in [run for run in set(spaced.split()) if not wanted.isdisjoint(cached[run])]:
        # `spaced` starts with an extra space, so a match's offset is the word's offset in `text`.
        end = 0
        while (start := spaced.find(f" {run} ", end)) >= 0:
            for word in _segmented(run):
                end = start + len(word)
                spans += [(start, end, held) for held in cached[word] if held in wanted]
                start = end
    return sorted(spans)


class _NonWordsToSpaces(dict[int, int]):
    """For `str.translate`: makes a space of each character that is no part of a word."""

    def __missing__(self, code: int) -> int:
        kept = code if _WORD.match(chr(code)) or _INVISIBLE.match(chr(code)) else ord(" ")
        if code <= _LAST_COMMON_CHARACTER:
            self[code] = kept
        return kept


_TO_SPACES = _NonWordsToSpaces()


def _segmented(run: str) -> Iterable[str]:
    return WordBreaker(run, "en") if not run.isascii() and _UNSPACED.search(run) else (run,)


class _TermCache(dict[str, tuple[str, ...]]):
    """Caches each word's terms. A dict lookup is several times as fast as `lru_cache`."""

    def __init__(self, stemmer: str | None) -> None:
        # Without its own cache the stemmer never lets go of the GIL, so threads can share it.
        self._stem: Callable[[str], str] = Stemmer.Stemmer(stemmer, 0).stemWord if stemmer else str

    def term(self, word: str) -> str:
        return self._stem(fold_accents(word))

    def __missing__(self, written: str) -> tuple[str, ...]:
        held = tuple(map(self.term, words(written)))
        if len(written) <= _LONGEST_WORD:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[written] = held
        return held


_term_caches = cache(_TermCache)


def _term_cache(language: str) -> _TermCache:
    return _term_caches(stemmer_name(language))
