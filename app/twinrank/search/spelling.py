"""Mends a misspelt word with the commonest word in scope that is one keystroke away."""

from functools import cache

from spellchecker import SpellChecker

from twinrank.index.snapshot import Scope
from twinrank.text.analysis import fold_accents, is_spellable

_SHORTEST = 5


@cache
def dictionary(language: str) -> SpellChecker | None:
    return SpellChecker(language) if language in SpellChecker.languages() else None


def correction(word: str, language: str, scope: Scope) -> str | None:
    """For a word that no passage in scope has. A real word is left alone, however near another."""
    if len(word) < _SHORTEST or not is_spellable(word):
        return None
    real_words = dictionary(language)
    if real_words is None or word in real_words or scope.word_counts([fold_accents(word)]):
        return None
    counts = scope.word_counts(set(map(fold_accents, real_words.edit_distance_1(word))))
    return max(sorted(counts), key=counts.__getitem__, default=None)
