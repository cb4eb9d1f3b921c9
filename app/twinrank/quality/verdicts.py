"""Served and wrong: how far a bot can trust `answerable`, at any threshold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from twinrank.domain.evaluation import LabelledQuestion, OperatingPoint, QuestionResult, Verdicts
from twinrank.quality.statistics import auroc, group_numbers, proportion

Flags = NDArray[np.bool_]

THRESHOLDS = (*(step / 20 for step in range(1, 20)), 0.99)


class Replies:
    """The replies to labelled questions, as one array for each fact about them."""

    def __init__(
        self,
        questions: Sequence[LabelledQuestion],
        confidences: Sequence[float],
        has_right_article: Sequence[bool],
    ) -> None:
        self.groups = group_numbers(questions)
        self.has_answer = np.array([bool(each.grades) for each in questions])
        self.confidences = np.array(confidences)
        self.has_right_article = np.array(has_right_article)

    def answerable(self, threshold: float) -> Flags:
        return self.confidences >= threshold

    def served(self, answerable: Flags) -> Flags:
        """For each question that has an answer."""
        served: Flags = (answerable & self.has_right_article)[self.has_answer]
        return served

    def wrong(self, answerable: Flags) -> Flags:
        """For each answerable reply."""
        return ~self.has_right_article[answerable]

    def at(self, threshold: float) -> OperatingPoint:
        answerable = self.answerable(threshold)
        return OperatingPoint(
            threshold=threshold,
            answerable=int(answerable.sum()),
            served=share(self.served(answerable)),
            wrong=share(self.wrong(answerable)),
        )


def measure_verdicts(
    questions: Sequence[LabelledQuestion], results: Sequence[QuestionResult], threshold: float
) -> Verdicts:
    replies = Replies(
        questions,
        [each.confidence for each in results],
        [each.has_right_article for each in results],
    )
    answerable = np.array([each.answerable for each in results])
    return Verdicts(
        threshold=threshold,
        served=proportion(replies.served(answerable), replies.groups[replies.has_answer]),
        wrong=proportion(replies.wrong(answerable), replies.groups[answerable]),
        auroc=auroc(replies.confidences, replies.has_right_article, replies.groups),
        curve=[replies.at(each) for each in sorted({*THRESHOLDS, threshold})],
    )


def share(flags: Flags | Sequence[bool]) -> float | None:
    return float(np.mean(flags)) if len(flags) else None
