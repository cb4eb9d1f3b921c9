"""Recognises small talk and requests for a person, by their likeness to example messages."""

import math
import tomllib
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from twinrank.engine.protocol import Vector
from twinrank.fitted import FITTED, Weights
from twinrank.models.base import Embedder, Floats
from twinrank.models.registry import Models
from twinrank.search.context import SearchContext
from twinrank.search.ranked_list import RankedList
from twinrank.text.analysis import words

Intent = Literal["small_talk", "wants_human"]

INTENTS: tuple[Intent, ...] = get_args(Intent)

_EXAMPLES = tomllib.loads(Path(__file__).with_name("intents.toml").read_text("utf-8"))
_TEXTS = [text for texts in _EXAMPLES.values() for text in texts]
_LABELS = np.array([label for label, texts in _EXAMPLES.items() for _ in texts])
_BY_WORDS = {tuple(words(text)): intent for intent in INTENTS for text in _EXAMPLES[intent]}
_MOST_WORDS = 24
_RIDGE = 0.5
_LIKE_AN_EXAMPLE, _SURE_LOGIT = 0.75, 1.2


def intent_of(context: SearchContext, ranked: RankedList) -> Intent | None:
    if (features := features_of(context, ranked)) is None:
        # With no vector, only the examples themselves are recognised.
        return _BY_WORDS.get(tuple(words(ranked.query.question.typed)))
    log_odds = {
        intent: sum(
            weight * features[intent][name] for name, weight in FITTED.intents[intent].items()
        )
        for intent in INTENTS
    }
    if max(log_odds.values()) <= 0:
        return None
    # A request for a person often comes with thanks or a complaint, so the two are compared too.
    intent = max(INTENTS, key=lambda each: features[each]["regression"])
    is_doubtful = features[intent]["nearest"] < _LIKE_AN_EXAMPLE
    return None if is_doubtful and _is_plainly_answered(ranked) else intent


def _is_plainly_answered(ranked: RankedList) -> bool:
    """As "human detection" is by an article of that name."""
    query = ranked.query
    if len(query.words) < 2 or any(word.is_carried for word in query.words):
        return False
    return bool((ranked["logit_absolute"][:1] >= _SURE_LOGIT).any())


def features_of(context: SearchContext, ranked: RankedList) -> dict[Intent, Weights] | None:
    query, embedder = ranked.query, ranked.query.embedder
    length = len(words(query.question.typed))
    if query.vector is None or embedder is None or length > _MOST_WORDS:
        return None
    if not embedder.card.knows(query.language):
        return None
    with context.degradation.tolerate("dense"):
        vector = query.vector
        if any(word.is_carried for word in query.words):
            [vector] = embedder.embed_queries([query.question.typed])
        shared = {
            "bias": 1,
            "length": math.log1p(length),
            "best_passage": np.nanmax(ranked["dense_absolute"], initial=0),
        }
        found = classifier(context.models, embedder).features(vector)
        return {intent: shared | found[intent] for intent in INTENTS}
    return None


class _Classifier:
    """Ridge regression on the examples' vectors. It takes milliseconds to fit."""

    def __init__(self, vectors: Floats) -> None:
        self._mean = vectors.mean(axis=0)
        # Centred and rescaled, so that the same constants suit any embedder.
        self._examples = self._normalised(vectors)
        targets = np.column_stack([np.equal(_LABELS, intent) for intent in INTENTS])
        self._rates = targets.mean(axis=0)
        gram = self._examples @ self._examples.T + _RIDGE * np.eye(len(vectors))
        self._dual = np.linalg.solve(gram, targets - self._rates).T

    def features(self, vector: Vector) -> dict[Intent, Weights]:
        cosines = np.einsum("ij,j->i", self._examples, self._normalised(vector))
        scores = np.einsum("ij,j->i", self._dual, cosines) + self._rates
        return {
            intent: {"regression": score, "nearest": cosines[intent == _LABELS].max()}
            for intent, score in zip(INTENTS, scores.tolist(), strict=True)
        }

    def _normalised(self, vectors: Floats) -> Floats:
        centred = vectors - self._mean
        unit: Floats = centred / np.linalg.norm(centred, axis=-1, keepdims=True)
        return unit


def classifier(models: Models, embedder: Embedder) -> _Classifier:
    return models.learnt_from(embedder, _TEXTS, _Classifier)
