"""Fits the models of a passage's relevance, one for each kind of evidence.

A reply's confidence is its best passage's score. So each model is fitted mainly on whether some
returned passage is of a right article, and a little on which ones are.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from twinrank.fitted import Topic, Weights
from twinrank.quality.trials import Trial
from twinrank.search.context import DEFAULT_LIMIT
from twinrank.search.evidence import SOURCES, evidence
from twinrank.search.ranked_list import RankedList, interleaved

_ALWAYS = ("bias", "length", "size", "other_language", "multilingual")
_BOUNDS = {
    **dict.fromkeys(("logit", "cosine", "coverage"), (0, None)),
    **dict.fromkeys(("background", "unknown"), (None, 0)),
    "topic": (0, 1),
}
_PASSAGE_WEIGHT = 0.03
_PENALTY, _TOPIC_PENALTY = 0.05, 0.25
# Where a kind of evidence is rare, searches that had more stand in for it, at this weight.
_STAND_IN_WEIGHT = 0.1
# The models are shifted until this share of the help centres' answerable replies is wrong.
_WRONG = 0.16


class Search(NamedTuple):
    """One reply: a value of each array for each of its passages."""

    centre: str
    weight: float
    features: dict[str, np.ndarray]
    is_right: np.ndarray
    vector: np.ndarray
    """The query's, or zeros if `Topic` does not apply to it."""
    is_default: bool
    """Whether it is a help centre's message, searched for as by default."""


def described(
    centre: str, trial: Trial, lists: list[RankedList], weight: float, *, is_default: bool = False
) -> Search | None:
    returned = set(interleaved(lists)["row"][:DEFAULT_LIMIT].tolist())
    lists = [each.head(DEFAULT_LIMIT) for each in lists]
    lists = [each.where(np.isin(each["row"], list(returned))) for each in lists]
    if not (lists := list(filter(len, lists))) or lists[0]["identifier_boost"].any():
        return None
    parts = [evidence(trial.context, each) for each in lists]
    rows = np.concatenate([each["row"] for each in lists])
    has_topic = not trial.context.embedder.card.multilingual
    return Search(
        centre,
        weight,
        {name: np.concatenate([part[name] for part in parts])[:DEFAULT_LIMIT] for name in parts[0]},
        np.isin(rows, list(trial.right))[:DEFAULT_LIMIT],
        lists[0].query.vector * has_topic,
        is_default,
    )


def fit_relevance(searches: list[Search]) -> tuple[dict[str, Weights], Topic]:
    kinds = [kind for n in range(len(SOURCES) + 1) for kind in combinations(SOURCES, n)]
    _, topic = _fit(kinds[-1], searches, None)
    models = {"+".join(kind): _fit(kind, searches, topic)[0] for kind in kinds}
    shift = _shift(models, topic, [each for each in searches if each.is_default])
    for weights in models.values():
        weights["bias"] -= shift
    rounded = {kind: {k: round(v, 3) for k, v in own.items()} for kind, own in models.items()}
    return rounded, topic


def _topic_of(search: Search, topic: Topic) -> float:
    return float(search.vector @ topic.weights + topic.bias) * search.vector.any()


def _sources(search: Search) -> set[str]:
    return {name for name, own in SOURCES.items() if np.isfinite(search.features[own[0]]).all()}


def _fit(
    kind: tuple[str, ...], searches: list[Search], topic: Topic | None
) -> tuple[Weights, Topic]:
    """Without `topic`, that is fitted too."""
    names = [*_ALWAYS, *(name for source in kind for name in SOURCES[source])]
    used = [each for each in searches if _sources(each) >= set(kind)]
    weights = np.array([e.weight * (_sources(e) == set(kind) or _STAND_IN_WEIGHT) for e in used])
    table = np.zeros((len(used), DEFAULT_LIMIT, len(names)))
    is_right, is_there = np.zeros((2, len(used), DEFAULT_LIMIT), bool)
    for n, each in enumerate(used):
        features = each.features | {"topic": _topic_of(each, topic) if topic else 0}
        count = len(each.is_right)
        table[n, :count] = np.column_stack(np.broadcast_arrays(*map(features.get, names)))
        is_right[n, :count], is_there[n, :count] = each.is_right, True
    vectors = np.array([each.vector for each in used])
    has_vector = vectors.any(axis=1)
    mean = np.average(vectors[has_vector], axis=0, weights=weights[has_vector])
    vectors = ((vectors - mean) * has_vector[:, None])[:, : 0 if topic else None]
    penalties = np.repeat([_PENALTY, _TOPIC_PENALTY], [len(names), vectors.shape[1]])
    is_hit, everyone = is_right.any(axis=1), np.arange(len(used))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds = table @ values[: len(names)] + (vectors @ values[len(names) :])[:, None]
        best = np.where(is_there, odds, -np.inf).argmax(axis=1)
        labels, shares = is_right.copy(), _PASSAGE_WEIGHT * is_there
        labels[everyone, best], shares[everyone, best] = is_hit, 1
        shares *= weights[:, None]
        errors = shares * (expit(odds) - labels)
        slopes = np.concatenate([np.einsum("np,npf->f", errors, table), errors.sum(1) @ vectors])
        total = -(shares * log_expit(np.where(labels, odds, -odds))).sum()
        return total + penalties @ values**2 / 2, slopes + penalties * values

    bounds = [_BOUNDS.get(name, (None, None)) for name in names] + [(None, None)] * vectors.shape[1]
    start = np.zeros(len(bounds))
    values = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    if topic is None:
        slopes = values[len(names) :].round(3)
        topic = Topic(weights=slopes.tolist(), bias=round(-float(mean @ slopes), 3))
    return dict(zip(names, values.tolist(), strict=False)), topic


def log_odds(search: Search, models: dict[str, Weights], topic: Topic) -> float:
    """The reply's."""
    weights = models["+".join(name for name in SOURCES if name in _sources(search))]
    features = search.features | {"topic": _topic_of(search, topic)}
    return float(sum(weight * features[name] for name, weight in weights.items()).max())


def _shift(models: dict[str, Weights], topic: Topic, searches: list[Search]) -> float:
    """A wrong answer costs more than an escalation, so the scores err on the low side."""
    odds = np.array([log_odds(each, models, topic) for each in searches])
    order = np.argsort(-odds)
    misses = np.cumsum([not searches[n].is_right.any() for n in order])
    return float(odds[order[np.flatnonzero(misses <= _WRONG * np.arange(1, len(odds) + 1))[-1]]])
