"""The text analyser, shared by indexing, queries and rerank windows."""

import re
from collections.abc import Callable, Iterable, Set
from functools import cache
from itertools import chain

import regex
import Stemmer
from icu4py.breakers import WordBreaker

from twinrank.text.accents import fold_accents
from twinrank.text.compounds import compound_parts, is_split_in_index
from twinrank.text.korean import korean_stem
from twinrank.text.languages import stemmer_name
from twinrank.text.normal_forms import normalize
from twinrank.text.notation import (
    NOTATION,
    SPACED_NUMBER,
    digits,
    looser_tokens,
    may_have_notation,
    token_of,
    without_trade_marks,
)

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_POSSESSIVE = regex.compile(r"(?<=\p{L})['\u2019]s\b")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_INVISIBLE = regex.compile(r"[\u00ad\u200c\u200d\u2060\ufeff\u0640]")
_DIGIT_GROUPS = frozenset(f"{number:03}" for number in range(1000))
_LONGEST_WORD = 64
_LONGEST_SPELLABLE = 24
_LAST_COMMON_CHARACTER = 0xFFFF
_CACHED_WORDS = 60_000
UNSTEMMED = ""


def words(text: str) -> list[str]:
    """Lower-case words, accents kept. Scripts without spaces are segmented by dictionary.

    Stored fingerprints are made of these, so they must not change. Searches use `tokens`.
    """
    if text.isascii() and "'" not in text:
        return [run[:_LONGEST_WORD] for run in _ASCII_WORD.findall(text.lower())]
    text = _INVISIBLE.sub("", normalize("NFKC", text)).casefold()
    runs = _WORD.findall(_POSSESSIVE.sub("", text))
    return [word[:_LONGEST_WORD] for run in runs for word in _segmented(run)]


def tokens(text: str) -> list[str]:
    """As `words`, but `C++`, `.NET` and `1,250` stay whole, and `™` is no part of a name."""
    return _tokens(text, loosely=False)


def _tokens(text: str, *, loosely: bool) -> list[str]:
    if not text.isascii():
        text = normalize("NFKC", without_trade_marks(text))
    if not may_have_notation(text):
        return words(text)
    first, *rest = NOTATION.split(text)
    found = words(first)
    for notation, plain in zip(rest[::2], rest[1::2], strict=True):
        found += [token_of(notation), *(looser_tokens(notation) if loosely else ()), *words(plain)]
    return found


def is_spellable(word: str) -> bool:
    """Whether the word is a candidate for spelling correction."""
    return 3 <= len(word) <= _LONGEST_SPELLABLE and word.isalpha()


def vocabulary(text: str) -> set[str]:
    """The text's unstemmed words without accents, for spelling correction."""
    return set(filter(is_spellable, set(terms(text, UNSTEMMED))))


def term(word: str, language: str) -> str:
    """A word's index term. Accents are folded first, so `resiliation` matches `résiliation`."""
    return _term_cache(language).term(word)


def terms(text: str, language: str) -> list[str]:
    """One for each token."""
    return list(chain.from_iterable(map(_term_cache(language).__getitem__, text.split())))


def index_terms(text: str, language: str) -> list[str]:
    """Each token's term, and those that also find it, such as a compound's parts."""
    held = list(chain.from_iterable(terms_by_word(text.split(), language)))
    if not _DIGIT_GROUPS.isdisjoint(held):
        held += map(digits, SPACED_NUMBER.findall(text))
    return held


def terms_by_word(spaced_words: list[str], language: str) -> list[tuple[str, ...]]:
    """The index terms of each run of text between spaces."""
    return list(map(_index_term_cache(language).__getitem__, spaced_words))


def term_spans(text: str, language: str, wanted: Set[str]) -> list[tuple[int, int, str]]:
    """Where the wanted terms stand in the text as written. Spans may overlap."""
    cached = _index_term_cache(language)
    numbers = SPACED_NUMBER.finditer(text) if any(map(str.isdigit, wanted)) else ()
    spans = [(*each.span(), digits(each[0])) for each in numbers if digits(each[0]) in wanted]
    if may_have_notation(text):
        for found in NOTATION.finditer(text):
            own = (
                term(token, language) for token in (token_of(found[0]), *looser_tokens(found[0]))
            )
            spans += [(*found.span(), held) for held in own if held in wanted]
        text = NOTATION.sub(lambda found: " " * len(found[0]), text)
    spaced = f" {text.translate(_TO_SPACES)} "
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

    def __init__(self, language: str, *, for_index: bool) -> None:
        self._language, self._for_index = language, for_index
        self._splits = for_index and is_split_in_index(language)
        stemmer = stemmer_name(language)
        # Without its own cache the stemmer never lets go of the GIL, so threads can share it.
        self._stem: Callable[[str], str] = Stemmer.Stemmer(stemmer, 0).stemWord if stemmer else str

    def term(self, word: str) -> str:
        return self._stem(word if word.isascii() else korean_stem(fold_accents(word)))

    def _analysed(self, written: str) -> tuple[str, ...]:
        bare = written.strip("(),:;").rstrip(".")
        if bare != written and bare.isalnum():
            return self[bare]
        if written.isascii() and written.isalnum():
            found = [written[:_LONGEST_WORD].lower()]
        else:
            found = _tokens(written, loosely=self._for_index)
        if self._splits:
            found = [x for word in found for x in (word, *compound_parts(word, self._language))]
        return tuple(map(self.term, found))

    def __missing__(self, written: str) -> tuple[str, ...]:
        held = self._analysed(written)
        if len(written) <= _LONGEST_WORD:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[written] = held
        return held


_term_caches = cache(_TermCache)


def _term_cache(language: str) -> _TermCache:
    return _term_caches(language if stemmer_name(language) else UNSTEMMED, for_index=False)


def _index_term_cache(language: str) -> _TermCache:
    return _term_caches(language if stemmer_name(language) else UNSTEMMED, for_index=True)
