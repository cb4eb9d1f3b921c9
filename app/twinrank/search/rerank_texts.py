"""Reranks texts that a caller brings, with no index behind them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from twinrank.domain import limits
from twinrank.models.base import Reranker
from twinrank.search.reranker_input import Weights, logits_of, richest_window, terms_of_each
from twinrank.search.score import sigmoid
from twinrank.text.analysis import terms
from twinrank.text.detection import detect
from twinrank.text.languages import ENGLISH

_WHOLE_WORDS, _WINDOW_WORDS = 180, 90
_MOST_TERMS = 32
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS, _LIKELY = 8, 300, 0.7


def languages_of(query: str, texts: Sequence[str]) -> set[str]:
    """Those that the query and the first few texts are clearly in."""
    detected = (detect(text[:_SAMPLE_CHARACTERS]) for text in [query, *texts[:_SAMPLE_TEXTS]])
    return {language for language, probability in detected if probability >= _LIKELY}


def relevance_of(query: str, texts: Sequence[str], reranker: Reranker) -> list[float]:
    """From 0 to 1. Of a long text, the part richest in the query's rarer words is read."""
    texts = _openings(texts)
    sizes = [
        _WHOLE_WORDS if len(text.split(maxsplit=_WHOLE_WORDS)) <= _WHOLE_WORDS else _WINDOW_WORDS
        for text in texts
    ]
    weights = _weights(query, texts) if _WINDOW_WORDS in sizes else []
    windows = (
        richest_window(text, ENGLISH, weights, size)
        for text, size in zip(texts, sizes, strict=True)
    )
    scores = sigmoid(logits_of(query, windows, reranker))
    # The model has never seen a blank passage, and rates one highly.
    return list((scores * [bool(text.strip()) for text in texts]).tolist())


def _openings(texts: Sequence[str]) -> list[str]:
    """All of each, unless that is too much to analyse. Then the longest are cut to one length."""
    lengths = [len(text) for text in texts]
    longest = bisect_right(
        range(1, min(max(lengths, default=0), limits.TEXT_BYTES) + 1),
        limits.RERANK_CHARACTERS,
        key=lambda cut: sum(min(cut, length) for length in lengths),
    )
    return [text[:longest] for text in texts]


def _weights(query: str, texts: Sequence[str]) -> Weights:
    asked = set(terms(query, ENGLISH))
    holders: Counter[str] = Counter()
    for text in texts:
        held = {
            term for own in terms_of_each(text.split(), ENGLISH) for term in own if term in asked
        }
        holders.update(sorted(held))
    return [
        (frozenset({term}), math.log1p(len(texts) / count))
        for term, count in holders.most_common()[-_MOST_TERMS:]
    ]
