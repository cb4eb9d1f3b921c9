"""Fits the models of a passage's relevance, one for each kind of evidence.

A reply's confidence is its best passage's score. So each model is fitted mainly on whether some
returned passage is of a right article, and a little on which ones are.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax

from twinrank.fitted import Weights
from twinrank.quality.trials import Trial
from twinrank.search.context import DEFAULT_LIMIT
from twinrank.search.evidence import SOURCES, evidence
from twinrank.search.ranked_list import RankedList, interleaved

_ALWAYS = ("bias", "length", "size", "other_language", "multilingual")
_BOUNDS = {
    **dict.fromkeys(("logit", "low_logit", "cosine", "coverage"), (0, None)),
    **dict.fromkeys(("background", "unknown", "key_word", "rest"), (None, 0)),
}
_PASSAGE_WEIGHT = 0.03
_SOFTNESS = 0.1
_PENALTY = 0.05
# Where a kind of evidence is rare, searches that had more stand in for it, at this weight.
_STAND_IN_WEIGHT = 0.1
# The models are shifted until this share of the help centres' answerable replies is wrong.
_WRONG = 0.18


class Search(NamedTuple):
    """One reply: a value of each array for each of its passages."""

    centre: str
    weight: float
    features: dict[str, np.ndarray]
    is_right: np.ndarray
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
    return Search(
        centre,
        weight,
        {name: np.concatenate([part[name] for part in parts])[:DEFAULT_LIMIT] for name in parts[0]},
        np.isin(rows, list(trial.right))[:DEFAULT_LIMIT],
        is_default,
    )


def fit_relevance(searches: list[Search]) -> dict[str, Weights]:
    # The halves are embedded only when there is all the other evidence.
    others = [name for name in SOURCES if name != "halves"]
    kinds = [kind for n in range(len(SOURCES)) for kind in combinations(others, n)]
    kinds.append(tuple(SOURCES))
    models = {"+".join(kind): _fit(kind, searches) for kind in kinds}
    shift = _shift(models, [each for each in searches if each.is_default])
    for weights in models.values():
        weights["bias"] -= shift
    return {kind: {k: round(v, 3) for k, v in own.items()} for kind, own in models.items()}


def _sources(search: Search) -> set[str]:
    return {name for name, own in SOURCES.items() if np.isfinite(search.features[own[0]]).all()}


def _fit(kind: tuple[str, ...], searches: list[Search]) -> Weights:
    names = [*_ALWAYS, *(name for source in kind for name in SOURCES[source])]
    used = [each for each in searches if _sources(each) >= set(kind)]
    is_alike = [_sources(each) - {"halves"} <= set(kind) for each in used]
    weights = np.array([each.weight for each in used]) * np.where(is_alike, 1, _STAND_IN_WEIGHT)
    table = np.zeros((len(used), DEFAULT_LIMIT, len(names)))
    is_right, is_there = np.zeros((2, len(used), DEFAULT_LIMIT), bool)
    for n, each in enumerate(used):
        count = len(each.is_right)
        table[n, :count] = np.column_stack([each.features[name] for name in names])
        is_right[n, :count], is_there[n, :count] = each.is_right, True
    is_hit = is_right.any(axis=1)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds = table @ values
        # A soft maximum, which unlike the true one is smooth.
        shares = softmax(np.where(is_there, odds / _SOFTNESS, -np.inf), axis=1)
        best = _SOFTNESS * logsumexp(np.where(is_there, odds / _SOFTNESS, -np.inf), axis=1)
        each = _PASSAGE_WEIGHT * is_there
        errors = shares * (expit(best) - is_hit)[:, None] + each * (expit(odds) - is_right)
        errors *= weights[:, None]
        slopes = np.einsum("np,npf->f", errors, table)
        likelihoods = log_expit(np.where(is_hit, best, -best))
        likelihoods += (each * log_expit(np.where(is_right, odds, -odds))).sum(axis=1)
        return -weights @ likelihoods + _PENALTY * values @ values / 2, slopes + _PENALTY * values

    bounds = [_BOUNDS.get(name, (None, None)) for name in names]
    values = minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds, method="L-BFGS-B").x
    return dict(zip(names, values.tolist(), strict=True))


def log_odds(search: Search, models: dict[str, Weights]) -> float:
    """The reply's."""
    weights = models["+".join(name for name in SOURCES if name in _sources(search))]
    return float(sum(weight * search.features[name] for name, weight in weights.items()).max())


def _shift(models: dict[str, Weights], searches: list[Search]) -> float:
    """A wrong answer costs more than an escalation, so the scores err on the low side."""
    odds = np.array([log_odds(each, models) for each in searches])
    order = np.argsort(-odds)
    misses = np.cumsum([not searches[n].is_right.any() for n in order])
    return float(odds[order[np.flatnonzero(misses <= _WRONG * np.arange(1, len(odds) + 1))[-1]]])
