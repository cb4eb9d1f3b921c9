"""The guarantee of `tune --max-wrong`, on simulated replies whose true rate of wrong is known."""

import numpy as np
import pytest

from twinrank.domain.evaluation import LabelledQuestion
from twinrank.quality.risk_control import hold_wrong
from twinrank.quality.verdicts import Replies

LEVELS = np.arange(1, 41) / 40
ROUNDS = 200
QUESTIONS = [LabelledQuestion(id=str(n), query="q", relevant=[str(n)]) for n in range(3000)]


def rising(confidence):
    return 0.01 + 0.6 * (1 - confidence) ** 2


def just_over(confidence):
    return np.full_like(confidence, 0.105)


def draw(rng, count, risk, paraphrases=(1,)):
    """Paraphrases fare exactly alike, which is the worst case."""
    confidences = rng.choice(LEVELS, count)
    right = rng.random(count) > risk(confidences)
    asked = np.repeat(np.arange(count), rng.choice(paraphrases, count))
    return Replies([QUESTIONS[n] for n in asked], confidences[asked], right[asked])


def chosen(count, risk, paraphrases=(1,)):
    rng = np.random.default_rng(0)
    samples = (draw(rng, count, risk, paraphrases) for _ in range(ROUNDS))
    thresholds = (hold_wrong(each, 0.5, 0.1, 0.9).threshold for each in samples)
    return [each for each in thresholds if each is not None]


def breaches(thresholds, risk):
    return sum(risk(LEVELS[each <= LEVELS]).mean() > 0.1 for each in thresholds) / ROUNDS


@pytest.mark.parametrize("paraphrases", [(1,), (4,), (1, 1, 2, 8)])
def test_a_rate_just_over_the_limit_seldom_passes(paraphrases):
    assert breaches(chosen(150, just_over, paraphrases), just_over) <= 0.1


def test_it_holds_the_limit_and_answers_nearly_as_many_as_could_be():
    thresholds = chosen(1000, rising)
    assert breaches(thresholds, rising) <= 0.1
    best = min(each for each in LEVELS if not breaches([each], rising))
    assert sum(1 - each for each in thresholds) / ROUNDS > 0.85 * (1 - best)


def test_it_asks_for_the_labels_that_an_exact_test_needs():
    def flawless(count):
        return hold_wrong(
            Replies(QUESTIONS[:count], [0.9] * count, [True] * count), 0.5, 0.05, 0.95
        )

    # 0.95 ** 59 is the first power under 0.05.
    assert (flawless(58).threshold, flawless(59).threshold) == (None, 0.5)
    assert 29 <= flawless(30).more_questions <= 32


def test_it_says_when_no_threshold_can_hold():
    replies = Replies(QUESTIONS[:300], np.linspace(1, 0.1, 300), [True, False, True] * 100)
    guarantee = hold_wrong(replies, 0.5, 0.05, 0.95)
    assert (guarantee.threshold, guarantee.more_questions) == (None, None)
