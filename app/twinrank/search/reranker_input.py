"""What the cross-encoder reads: a window of each passage, in batches that its tokenizer can take.

The window with most of the query's rare terms takes half the time of the whole, and ranks better.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.load import allowance
from twinrank.models.base import PAIR_TOKENS, Reranker
from twinrank.search.ranked_list import Scores
from twinrank.search.understand import Query
from twinrank.text.analysis import terms_by_word
from twinrank.text.markup import plain_text

Weights: TypeAlias = Sequence[tuple[frozenset[str], float]]
"""Each query word's terms, and what it is worth to hold one of them."""

_WINDOW_WORDS = 90
_ANALYSED_AT_ONCE = 512
_ANALYSED_OF_A_RUN = 256
# More than the model reads. A token takes a byte at least, whatever the script.
_QUERY_BYTES, _TEXT_BYTES = 1024, 4096
# A tokenizer keeps all that it cuts off: each piece of the query with each piece of the text, at
# some 100 KB a pair of pieces. Small batches also let other searches be served in between.
_PIECE_BYTES = PAIR_TOKENS // 2
_PIECES_AT_ONCE, _PAIRS_AT_ONCE = 256, 32


def best_window(query: Query, passage: StoredPassage) -> str:
    weights = [(word.terms, word.idf) for word in query.words]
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


def logits_of(query: str, texts: Iterable[str], reranker: Reranker) -> Scores:
    logits: list[float] = []
    for batch in _batches(_clipped(query, _QUERY_BYTES), texts):
        allowance().check()
        logits.extend(reranker.score(batch))
    return np.array(logits, np.float64)


def _batches(query: str, texts: Iterable[str]) -> Iterator[list[tuple[str, str]]]:
    batch: list[tuple[str, str]] = []
    pieces = 0
    for whole in texts:
        batch.append((query, text := _clipped(whole, _TEXT_BYTES)))
        pieces += _pieces(query) * _pieces(text)
        if pieces >= _PIECES_AT_ONCE or len(batch) == _PAIRS_AT_ONCE:
            yield batch
            batch, pieces = [], 0
    if batch:
        yield batch


def _clipped(text: str, size: int) -> str:
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


def _pieces(text: str) -> int:
    return 1 + len(text.encode()) // _PIECE_BYTES
