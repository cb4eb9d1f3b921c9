"""The part of a passage that the reranker reads.

The words richest in the query's rare terms take half the time of the whole, and rank better.
"""

from collections.abc import Sequence

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.search.question import Question
from twinrank.text.analysis import terms_by_word
from twinrank.text.markup import plain_text

_WINDOW_WORDS = 90


def best_window(question: Question, passage: StoredPassage) -> str:
    weights = [(word.terms, word.idf) for word in question.words]
    window = richest_window(plain_text(passage.text), passage.language, weights, _WINDOW_WORDS)
    return f"{passage.context}\n{window}".strip()


def richest_window(
    text: str, language: str, weights: Sequence[tuple[frozenset[str], float]], size: int
) -> str:
    """`weights` has each query word's terms, and what it is worth to hold one of them."""
    spaced = text.split()
    start = 0
    if len(spaced) > size and weights:
        word_of_term = {term: n for n, (terms, _) in enumerate(weights) for term in terms}
        occurrences = np.zeros((len(spaced) + 1, len(weights)), np.int32)
        for place, held in enumerate(terms_by_word(spaced, language), start=1):
            for term in held:
                if term in word_of_term:
                    occurrences[place, word_of_term[term]] = 1
        running = occurrences.cumsum(axis=0)
        richness = (running[size:] > running[:-size]) @ [weight for _, weight in weights]
        best = np.flatnonzero(richness >= richness.max() - 1e-9)
        # Of equal windows take the opening, else one with the matches in its middle.
        start = int(best[len(best) // 2]) if best[0] else 0
    return " ".join(spaced[start : start + size])
