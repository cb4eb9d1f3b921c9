"""Corrects a misspelt word to the commonest word in the view that is one keystroke away."""

from functools import cache

from spellchecker import SpellChecker

from twinrank.engine.protocol import View
from twinrank.text.analysis import fold_accents, is_spellable

_SHORTEST = 5


@cache
def dictionary(language: str) -> SpellChecker | None:
    return SpellChecker(language) if language in SpellChecker.languages() else None


def is_suspect(word: str, language: str) -> bool:
    """Whether it could be corrected, and is not in the language's dictionary."""
    if len(word) < _SHORTEST or not is_spellable(word):
        return False
    real_words = dictionary(language)
    return real_words is not None and word not in real_words


def corrections_of(suspects: list[str], language: str, view: View) -> dict[str, str]:
    if not suspects or (real_words := dictionary(language)) is None:
        return {}
    spelt_so = view.word_counts(map(fold_accents, suspects))
    edits = {
        word: set(map(fold_accents, real_words.edit_distance_1(word)))
        for word in suspects
        if fold_accents(word) not in spelt_so
    }
    counts = view.word_counts(set().union(*edits.values()))
    return {
        word: max(sorted(known), key=counts.__getitem__)
        for word, near in edits.items()
        if (known := near & counts.keys())
    }
