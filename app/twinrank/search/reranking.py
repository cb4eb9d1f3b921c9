"""Reranks texts that a caller brings, with no index behind them."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from twinrank.models.base import Reranker
from twinrank.search.relevance import probability
from twinrank.search.windows import richest_window
from twinrank.text.analysis import terms
from twinrank.text.languages import ENGLISH

_WHOLE_WORDS, _WINDOW_WORDS = 180, 90
# Scored a few at a time, so that searches are served in between.
_AT_ONCE = 32


def relevance_of(query: str, texts: Sequence[str], reranker: Reranker) -> list[float]:
    """From 0 to 1. Of a long text, the part richest in the query's rarer words is read."""
    asked = set(terms(query, ENGLISH))
    holders = Counter(term for text in texts for term in asked.intersection(terms(text, ENGLISH)))
    weights = [
        (frozenset({term}), math.log1p(len(texts) / count))
        for term, count in holders.most_common()[-32:]
    ]
    sizes = (_WHOLE_WORDS if len(text.split()) <= _WHOLE_WORDS else _WINDOW_WORDS for text in texts)
    pairs = [
        (query, richest_window(text, ENGLISH, weights, size))
        for text, size in zip(texts, sizes, strict=True)
    ]
    logits = [
        logit
        for at in range(0, len(pairs), _AT_ONCE)
        for logit in reranker.score(pairs[at : at + _AT_ONCE])
    ]
    # The model has never seen a blank passage, and rates one highly.
    scores = probability(np.array(logits, float)) * [bool(text) for _, text in pairs]
    return list(scores.tolist())
