"""The part of a passage that the reranker reads.

The words richest in the query's rare terms take half the time of the whole, and rank better.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.load import allowance
from twinrank.search.question import Question
from twinrank.text.analysis import terms_by_word
from twinrank.text.markup import plain_text

Weights: TypeAlias = Sequence[tuple[frozenset[str], float]]
"""Each query word's terms, and what it is worth to hold one of them."""

_WINDOW_WORDS = 90
_ANALYSED_AT_ONCE = 512
_ANALYSED_OF_A_RUN = 256


def best_window(question: Question, passage: StoredPassage) -> str:
    weights = [(word.terms, word.idf) for word in question.words]
    window = richest_window(plain_text(passage.text), passage.language, weights, _WINDOW_WORDS)
    return f"{passage.context}\n{window}".strip()


def terms_of_each(spaced: list[str], language: str) -> Iterator[tuple[str, ...]]:
    """The terms of each run between spaces; of a very long run, those of its opening."""
    for start in range(0, len(spaced), _ANALYSED_AT_ONCE):
        allowance().check()
        runs = [run[:_ANALYSED_OF_A_RUN] for run in spaced[start : start + _ANALYSED_AT_ONCE]]
        yield from terms_by_word(runs, language)


def richest_window(text: str, language: str, weights: Weights, size: int) -> str:
    spaced = text.split()
    start = 0
    if len(spaced) > size and weights:
        word_of_term = {term: n for n, (terms, _) in enumerate(weights) for term in terms}
        # How each window differs from the one before it. A word counts once in a window.
        steps = np.zeros(len(spaced) + 1)
        counted_until = [0] * len(weights)
        for place, held in enumerate(terms_of_each(spaced, language), start=1):
            for term in held:
                if (word := word_of_term.get(term)) is not None:
                    steps[max(counted_until[word], place - size)] += weights[word][1]
                    steps[place] -= weights[word][1]
                    counted_until[word] = place
        richness = steps[:-size].cumsum()
        best = np.flatnonzero(richness >= richness.max() - 1e-9)
        # Of equal windows take the opening, else one with the matches in its middle.
        start = int(best[len(best) // 2]) if best[0] else 0
    return " ".join(spaced[start : start + size])
