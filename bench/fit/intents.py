"""Fits the models that tell small talk and requests for a person from questions."""

from typing import NamedTuple

from sklearn.linear_model import LogisticRegression

from twinrank.fitted import Weights
from twinrank.quality.trials import Trial
from twinrank.search.intents import INTENTS, features_of

# Each intent counts as if it were this share of the messages, however few were labelled with it.
_SHARE = 0.15


class Message(NamedTuple):
    centre: str
    tags: list[str]
    features: dict[str, Weights]


def described(centre: str, trials: list[Trial]) -> list[Message]:
    found = ((trial, features_of(trial.context, trial.candidates[0])) for trial in trials)
    return [Message(centre, trial.question.tags, own) for trial, own in found if own]


def fit_intents(messages: list[Message]) -> dict[str, Weights]:
    return {intent: _fit(intent, messages) for intent in INTENTS}


def _fit(intent: str, messages: list[Message]) -> Weights:
    rows = [list(each.features[intent].values()) for each in messages]
    labels = [intent.replace("_", "-") in each.tags for each in messages]
    weight = _SHARE * len(labels) / sum(labels)
    model = LogisticRegression(C=30, fit_intercept=False, class_weight={True: weight})
    weights = model.fit(rows, labels).coef_[0].round(3).tolist()
    return dict(zip(messages[0].features[intent], weights, strict=True))
