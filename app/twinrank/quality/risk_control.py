"""Chooses the threshold that keeps wrong under a limit, with a stated confidence.

This is Learn then Test (Angelopoulos and others, 2021). Each threshold gets a binomial test of
"wrong is over the limit". The tests run from strict to lenient and stop at the first failure, so
together they err no more often than one does. The strictest thresholds leave too few replies to
pass, and one early mistake would end the search. It therefore starts at several points, chosen
by the number of replies alone, and they share the allowed chance of error.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twinrank.domain.evaluation import Guarantee
from twinrank.load import allowance
from twinrank.quality.statistics import chance_of_so_few, effective_size
from twinrank.quality.verdicts import Replies
from twinrank.search.ranked_list import Scores

_STEPS = 10_000
_START_RATIO = 5
_ROOM_FOR_MISTAKES = 4
# Fewer replies than this say nothing of what more labels would show.
_FEWEST_TO_EXTRAPOLATE = 10
_GROWTH = 1.05 ** np.arange(1, 120)


@dataclass(frozen=True)
class _Candidates:
    """Thresholds from strict to lenient, and what each lets through."""

    thresholds: Scores
    sizes: Scores
    """The answerable replies, counted as independent ones."""
    wrong: Scores
    served: Scores


def hold_wrong(
    replies: Replies, current: float, max_wrong: float, confidence_level: float
) -> Guarantee:
    candidates, error = _candidates(replies, current), 1 - confidence_level
    thresholds = candidates.thresholds
    threshold, more, prospect = None, None, None
    if passed := list(_passing(candidates.sizes, candidates.wrong, max_wrong, error)):
        # Of those that serve as many, the present one needs no change, and the strictest is safest.
        best = max(passed, key=lambda n: (candidates.served[n], thresholds[n] == current, -n))
        threshold = float(thresholds[best])
    else:
        more, prospect = _more_questions(replies, candidates, max_wrong, error)
    return Guarantee(
        max_wrong=max_wrong,
        confidence_level=confidence_level,
        threshold=threshold,
        independent_questions=round(effective_size(replies.groups)),
        more_questions=more,
        prospect=None if prospect is None else replies.at(prospect),
    )


def _candidates(replies: Replies, current: float) -> _Candidates:
    thresholds = np.unique([current, *np.floor(replies.confidences * _STEPS) / _STEPS])[::-1]
    rows = []
    for threshold in thresholds[thresholds > 0]:
        allowance().check()
        if (answerable := replies.answerable(threshold)).any():
            size = effective_size(replies.groups[answerable])
            wrong, served = replies.wrong(answerable).mean(), replies.served(answerable).sum()
            rows.append((threshold, size, wrong, served))
    return _Candidates(*np.array(rows).reshape(-1, 4).T)


def _passing(sizes: Scores, wrong: Scores, max_wrong: float, error: float) -> Iterator[int]:
    """The places of the thresholds that pass. An unbroken run keeps each start's share of error."""
    starts = _starts(sizes, max_wrong, error)
    level = 0.0
    for place, p_value in enumerate(chance_of_so_few(wrong, sizes, max_wrong).tolist()):
        level += sum(error / len(starts) for start in starts if start == place)
        if level and p_value <= level:
            yield place
        else:
            level = 0


def _starts(sizes: Scores, max_wrong: float, error: float) -> list[int]:
    """As many as fit. Where replies are plentiful, even the first can pass with a few mistakes."""
    starts: list[int] = []
    most = sizes.max(initial=0)
    while True:
        count = len(starts) + 1
        fewest = _fewest_replies(max_wrong, error / count)
        first = np.clip(most / _ROOM_FOR_MISTAKES, fewest, fewest * _ROOM_FOR_MISTAKES)
        wanted = first * _START_RATIO ** np.arange(count)
        if wanted[-1] > most:
            return starts
        starts = [int(np.argmax(sizes >= size)) for size in wanted]


def _fewest_replies(max_wrong: float, error: float) -> int:
    """How many must all be right to pass the test."""
    return math.ceil(math.log(error) / math.log1p(-max_wrong))


def _more_questions(
    replies: Replies, candidates: _Candidates, max_wrong: float, error: float
) -> tuple[int | None, float | None]:
    """How many more it would take if they went as these did, and the threshold that would pass."""
    count, sizes = len(replies.groups), candidates.sizes
    is_telling = sizes >= _FEWEST_TO_EXTRAPOLATE
    if not is_telling.any():
        lacking = math.ceil(_fewest_replies(max_wrong, error) - effective_size(replies.groups))
        return lacking if lacking > 0 else None, None
    for growth in _GROWTH:
        allowance().check()
        passing = _passing(sizes * growth, candidates.wrong, max_wrong, error)
        if passed := [place for place in passing if is_telling[place]]:
            return math.ceil(count * (growth - 1)), float(candidates.thresholds[passed[-1]])
    return None, None
