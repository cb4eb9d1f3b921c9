"""Word lists with frequencies, from pyspellchecker. Each is loaded at its first use."""

import math
from functools import cache

from spellchecker import SpellChecker

from twinrank.text.accents import unaccented_spellings


@cache
def has_dictionary(language: str) -> bool:
    return language in SpellChecker.languages()


@cache
def dictionary(language: str) -> SpellChecker | None:
    return SpellChecker(language) if has_dictionary(language) else None


def uses(word: str, language: str) -> int:
    """How often the language's word list counted it, whether or not it is typed with accents."""
    if (listed := dictionary(language)) is None:
        return 0
    return max(listed.word_frequency.dictionary.get(word, 0), _unaccented(language).get(word, 0))


def zipf(word: str, language: str) -> float:
    """The logarithm of its uses in a billion words; 0 if it, or the language, is not listed."""
    listed = dictionary(language)
    return (
        math.log10(1 + 1e9 * uses(word, language) / listed.word_frequency.total_words)
        if listed
        else 0
    )


def is_real_word(word: str, language: str) -> bool:
    return uses(word, language) > 0


@cache
def _unaccented(language: str) -> dict[str, int]:
    listed = dictionary(language)
    counts: dict[str, int] = {}
    for word, count in listed.word_frequency.items() if listed else ():
        if not word.isascii():
            for spelling in unaccented_spellings(word.casefold()):
                counts[spelling] = max(counts.get(spelling, 0), count)
    return counts
