"""Mends a misspelt word with the commonest word in scope that is one keystroke away."""

from functools import cache

from spellchecker import SpellChecker

from twinrank.index.snapshot import Scope
from twinrank.text.analysis import fold_accents, is_spellable, term

_SHORTEST = 5


@cache
def dictionary(language: str) -> SpellChecker | None:
    return SpellChecker(language) if language in SpellChecker.languages() else None


def is_suspect(word: str, language: str, scope: Scope) -> bool:
    """Whether it is in no dictionary, and in no passage in scope."""
    if len(word) < _SHORTEST or not is_spellable(word):
        return False
    real_words = dictionary(language)
    return not (real_words is None or word in real_words or scope.has_term(term(word, language)))


def correction(word: str, language: str, scope: Scope) -> str | None:
    """For a suspect word."""
    real_words = dictionary(language)
    if real_words is None or scope.word_counts([fold_accents(word)]):
        return None
    counts = scope.word_counts(set(map(fold_accents, real_words.edit_distance_1(word))))
    return max(sorted(counts), key=counts.__getitem__, default=None)
