"""Intervals and tests. Paraphrases are not independent, so both work on groups of questions."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from twinrank.domain.evaluation import Comparison, Estimate, LabelledQuestion, QuestionChange
from twinrank.load import allowance
from twinrank.search.ranked_list import Indices, Scores

SIGNIFICANCE = 0.05

_RESAMPLES = 2000
_BATCH = 200


def group_numbers(questions: Iterable[LabelledQuestion]) -> Indices:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(q.group_key, len(numbers)) for q in questions], np.int64)


def interval(values: Scores, groups: Indices) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean."""
    allowance().check()
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    if len(sums) < 2:
        return 0.0, 1.0
    result = stats.bootstrap(
        (sums, sizes),
        lambda sums, sizes, axis: sums.sum(axis) / sizes.sum(axis),
        paired=True,
        n_resamples=_RESAMPLES,
        batch=_BATCH,
        method="percentile",
        rng=0,
    )
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def effective_size(groups: Indices) -> float:
    """How many independent questions these are worth, if a group's members always fare alike.

    This is Kish's formula. It gives the number of groups when they are of one size, else fewer.
    """
    return len(groups) ** 2 / float((np.bincount(groups) ** 2).sum())


def proportion(flags: NDArray[np.bool_], groups: Indices) -> Estimate | None:
    """With a Clopper-Pearson interval, since resampling would call a share of 0 or 1 certain."""
    if not len(flags):
        return None
    value, size, tail = float(flags.mean()), effective_size(groups), SIGNIFICANCE / 2
    yes, no = value * size, (1 - value) * size
    low = special.betaincinv(yes, no + 1, tail) if yes else 0
    high = special.betaincinv(yes + 1, no, 1 - tail) if no else 1
    return Estimate(value=value, interval=(low, high))


def chance_of_so_few(shares: Scores, sizes: Scores, rate: float) -> Scores:
    """The binomial chance of each share or a lower one at this rate. Sizes need not be whole."""
    chances: Scores = special.betainc(sizes * (1 - shares), sizes * shares + 1, 1 - rate)
    return np.where(shares < 1, chances, 1)


def auroc(scores: Scores, is_positive: NDArray[np.bool_], groups: Indices) -> Estimate | None:
    """With DeLong's interval, whose terms are summed by group."""
    positives, negatives = scores[is_positive], scores[~is_positive]
    if not (len(positives) and len(negatives)):
        return None
    ranks = stats.rankdata(scores)
    # For each score, the share of the other class that it is on the right side of.
    above = (ranks[is_positive] - stats.rankdata(positives)) / len(negatives)
    below = 1 - (ranks[~is_positive] - stats.rankdata(negatives)) / len(positives)
    value = float(above.mean())
    fewest = min(effective_size(groups[is_positive]), effective_size(groups[~is_positive]))
    terms = np.zeros(len(scores))
    terms[is_positive] = (above - value) / len(positives)
    terms[~is_positive] = (below - value) / len(negatives)
    if fewest < 2:
        return Estimate(value=value, interval=(0, 1))
    if value in (0, 1):
        # No spread to go by. The classes hold this many separate pairs, and all fell one way.
        edge = (SIGNIFICANCE / 2) ** (1 / fewest)
        return Estimate(value=value, interval=(edge, 1) if value else (0, 1 - edge))
    spread = np.linalg.norm(np.bincount(groups, terms)) / (value * (1 - value))
    margin = spread * stats.t.ppf(1 - SIGNIFICANCE / 2, fewest - 1)
    low, high = special.expit(special.logit(value) + np.array([-margin, margin]))
    return Estimate(value=value, interval=(low, high))


def compare(questions: Sequence[LabelledQuestion], before: Scores, after: Scores) -> Comparison:
    differences = np.bincount(group_numbers(questions), after - before)
    p_value = 1.0
    if len(differences) > 1:
        p_value = stats.permutation_test(
            (differences,),
            np.mean,
            permutation_type="samples",
            n_resamples=_RESAMPLES,
            batch=_BATCH,
            rng=0,
        ).pvalue
    changes = [
        QuestionChange(id=question.id, query=question.query, before=old, after=new)
        for question, old, new in zip(questions, before.tolist(), after.tolist(), strict=True)
    ]
    changes.sort(key=lambda change: -abs(change.after - change.before))
    return Comparison(
        before=float(before.mean()),
        after=float(after.mean()),
        p_value=p_value,
        wins=[change for change in changes if change.after > change.before],
        losses=[change for change in changes if change.after < change.before],
    )
