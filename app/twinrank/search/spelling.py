"""Corrects a misspelt word to the commonest word in the view that is one keystroke away."""

from collections.abc import Iterable
from itertools import islice

from twinrank.engine.protocol import Keywords, View
from twinrank.text.accents import fold_accents
from twinrank.text.analysis import is_spellable, term
from twinrank.text.dictionaries import dictionary, has_dictionary, is_real_word

_SHORTEST = 5
_MOST_WORDS = 32


def is_suspect(word: str, language: str) -> bool:
    """Whether it could be corrected, and is not in the language's dictionary."""
    if len(word) < _SHORTEST or not is_spellable(word):
        return False
    return has_dictionary(language) and not is_real_word(word, language)


def corrections_of(
    suspects: list[str], written: Iterable[str], language: str, view: View
) -> dict[str, str]:
    """`written` is all of the query's words."""
    if not suspects or (real_words := dictionary(language)) is None:
        return {}
    if (other := _language_of_best_hit(written, language, view)) != language:
        suspects = [word for word in suspects if is_suspect(word, other)]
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


def _language_of_best_hit(written: Iterable[str], language: str, view: View) -> str:
    """Stop words cannot tell Vietnamese or Polish without accents from misspelt English."""
    if len(view.languages) < 2:
        return language
    opening = list(islice(written, _MOST_WORDS))
    # A word that the query's language has too says nothing for another.
    foreign = [word for word in opening if not is_real_word(word, language)]
    asked = sorted({term(word, each) for word in foreign for each in view.languages})
    if 2 * len(foreign) <= len(opening) or not len(hits := view.search(Keywords(asked), 1)):
        return language
    return view.fetch(hits["row"].tolist())[0].language
