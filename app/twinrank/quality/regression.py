"""Whether changed settings do worse than the ones before, on the same questions."""

from collections.abc import Sequence

import numpy as np

from twinrank.domain.evaluation import (
    Comparison,
    Evaluation,
    LabelledQuestion,
    QuestionResult,
    RegressionCheck,
)
from twinrank.quality.statistics import SIGNIFICANCE, compare

_SLIGHT = 0.005
# A small set proves little, so a drop this large fails even where it might be noise.
_GRAVE = 0.05


def check(
    questions: Sequence[LabelledQuestion], before: Evaluation, after: Evaluation
) -> RegressionCheck:
    labelled = [question for question in questions if question.grades]
    ndcg = (np.array([q.ndcg for q in e.questions if q.ndcg is not None]) for e in (before, after))
    # A report made by release 0.1.0 does not say which replies had a right article.
    by_article = all(each.verdicts for each in (before, after))
    right = (
        np.array([float(_is_right(q, by_article)) for q in e.questions]) for e in (before, after)
    )
    ranking = compare(labelled, next(ndcg), next(ndcg)) if labelled else None
    abstention = compare(questions, next(right), next(right))
    passed = not any(map(_is_regression, filter(None, (ranking, abstention))))
    return RegressionCheck(passed=passed, ranking=ranking, abstention=abstention)


def _is_right(result: QuestionResult, by_article: bool) -> bool:
    """Served if it has an answer, and escalated if it has none."""
    if result.ndcg is None:
        return not result.answerable
    return result.answerable and (result.has_right_article or not by_article)


def _is_regression(comparison: Comparison) -> bool:
    return -comparison.gain >= (_SLIGHT if comparison.p_value < SIGNIFICANCE else _GRAVE)
