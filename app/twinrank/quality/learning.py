"""Fits the learned fusion: a linear model that prefers right passages to wrong ones."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from twinrank.domain.profiles import FusionSettings, LearnedWeights
from twinrank.load import allowance
from twinrank.quality.trials import Trial
from twinrank.search.fuse import features, fuse

_MOST_WRONG = 20
_MOST_RIGHT = 3


def learn_weights(trials: Sequence[Trial], depth: int) -> LearnedWeights:
    """Pairwise logistic regression, in which every question has the same say."""
    differences, shares = [], []
    for trial in trials:
        allowance().check()
        fused = fuse(trial.candidates[0].retrieved_to(depth, depth), FusionSettings())
        is_right, table = np.isin(fused["row"], list(trial.right)), features(fused)
        right, wrong = table[is_right][:_MOST_RIGHT], table[~is_right][:_MOST_WRONG]
        if len(right) and len(wrong):
            differences.append((right[:, None] - wrong).reshape(-1, table.shape[1]))
            shares.append(np.full(len(differences[-1]), 1 / len(differences[-1])))
    if not differences:
        return LearnedWeights()
    pairs, weights = np.concatenate(differences), np.concatenate(shares)
    model = LogisticRegression(fit_intercept=False, C=3).fit(
        np.concatenate([pairs, -pairs]), np.repeat([1, 0], len(pairs)), np.tile(weights, 2)
    )
    coefficients = model.coef_[0] / (np.abs(model.coef_).sum() or 1)
    named = zip(LearnedWeights.model_fields, coefficients.round(2).tolist(), strict=True)
    return LearnedWeights(**dict(named))
