"""The part of a passage that the reranker reads.

The words richest in the query's rare terms take half the time of the whole, and rank better.
"""

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.search.question import Question
from twinrank.text.analysis import terms_by_word
from twinrank.text.markup import plain_text

WINDOW_WORDS = 90


def best_window(question: Question, passage: StoredPassage) -> str:
    spaced = plain_text(passage.text).split()
    start = 0
    if len(spaced) > WINDOW_WORDS and question.words:
        word_of_term = {term: n for n, word in enumerate(question.words) for term in word.terms}
        occurrences = np.zeros((len(spaced) + 1, len(question.words)))
        for place, terms in enumerate(terms_by_word(spaced, passage.language), start=1):
            for term in terms:
                if term in word_of_term:
                    occurrences[place, word_of_term[term]] = 1
        running = occurrences.cumsum(axis=0)
        present = running[WINDOW_WORDS:] > running[:-WINDOW_WORDS]
        richness = present @ [word.rarity for word in question.words]
        best = np.flatnonzero(richness >= richness.max() - 1e-9)
        # Of equal windows take the opening, else one with the matches in its middle.
        start = int(best[len(best) // 2]) if best[0] else 0
    return f"{passage.context}\n{' '.join(spaced[start : start + WINDOW_WORDS])}".strip()
