"""Intervals and tests. Paraphrases are not independent, so both work on groups of questions."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from twinrank.domain.evaluation import Comparison, LabelledQuestion, QuestionChange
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
