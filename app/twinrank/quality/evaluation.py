"""Measures each stage on labelled questions, and says where every miss was lost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np

from twinrank.domain.errors import Unavailable
from twinrank.domain.evaluation import (
    NDCG,
    AbstentionRates,
    Evaluation,
    LabelledQuestion,
    Metrics,
    QuestionResult,
    Run,
    Slice,
)
from twinrank.domain.profiles import ProfileVersion, RankingSettings
from twinrank.load import allowance
from twinrank.models.base import Reranker
from twinrank.quality import measures
from twinrank.quality.advice import advise
from twinrank.quality.statistics import group_numbers, interval
from twinrank.quality.trials import Trial, ranking_outcome
from twinrank.search.candidates import Indices, Scores
from twinrank.search.fusion import fuse
from twinrank.search.inquiry import DEFAULT_QUOTA, LEADERS

RUNS: tuple[Run, ...] = get_args(Run)


@dataclass(frozen=True)
class _Played:
    """All that is kept of a trial, which is itself too large to keep by the thousand."""

    question: LabelledQuestion
    kind: str
    result: QuestionResult
    """Still without its nDCG."""
    milliseconds: dict[Run, float]
    leading: dict[Run, list[str]]
    """The first ten documents."""
    within_cutoff: dict[Run, list[str]]
    """The relevant ones alone, since only recall is measured there."""


def evaluate(
    collection: str,
    profile: ProfileVersion,
    settings: RankingSettings,
    reranker: Reranker | None,
    trials: Iterable[Trial],
) -> Evaluation:
    played = [_play(trial, settings, reranker) for trial in trials]
    labelled = [each for each in played if each.question.grades]
    values = {run: _measure(labelled, run) for run in RUNS}
    groups = group_numbers(each.question for each in labelled)
    ndcg = dict(
        zip((each.question.id for each in labelled), values["reranked"][NDCG].tolist(), strict=True)
    )
    questions = [
        each.result.model_copy(update={"ndcg": ndcg.get(each.question.id)}) for each in played
    ]
    evaluation = Evaluation(
        collection=collection,
        profile=profile,
        cutoff=settings.rerank.depth,
        runs=_means(values, list(range(len(labelled)))),
        intervals={
            run: {name: interval(column, groups) for name, column in values[run].items()}
            for run in RUNS
        },
        latency_ms={run: _percentiles([each.milliseconds[run] for each in played]) for run in RUNS},
        outcomes=Counter(result.outcome for result in questions if result.ndcg is not None),
        by_kind=_slices(values, ([each.kind] for each in labelled)),
        by_tag=_slices(values, (each.question.tags for each in labelled)),
        abstention=AbstentionRates(
            answered=_share([each.result.answerable for each in labelled]),
            escalated=_share(
                [not result.answerable for result in questions if result.ndcg is None]
            ),
        ),
        advice=[],
        questions=questions,
    )
    advice = advise(evaluation, {run: values[run][NDCG] for run in RUNS}, groups)
    return evaluation.model_copy(update={"advice": advice})


def _play(trial: Trial, settings: RankingSettings, reranker: Reranker | None) -> _Played:
    inquiry, depth = trial.inquiry, settings.retrieval.depth
    ranking = inquiry.rank(settings, DEFAULT_QUOTA, reranker)
    orders: dict[Run, Indices] = {
        "sparse": fuse(inquiry.candidates.within(depth, 0), settings.fusion)[1],
        "dense": fuse(inquiry.candidates.within(0, depth), settings.fusion)[1],
        "fused": ranking.fused_order,
        "reranked": ranking.order,
    }
    took = inquiry.stopwatch.milliseconds
    fused = took("retrieval") + took("fusion")
    times = took("sparse"), took("dense"), fused, fused + took("rerank")
    allowance().check()
    if failed := inquiry.stopwatch.degraded:
        raise Unavailable(f"the {min(failed)} stage failed, so the figures would be wrong")
    confidence, question = inquiry.confidence(ranking), trial.question
    ranks = {run: trial.first_right(order) for run, order in orders.items()}
    result = QuestionResult(
        id=question.id,
        query=question.query,
        outcome=trial.unreachable
        or ranking_outcome(ranks["reranked"], LEADERS, ranking.shortlisted),
        ranks=ranks,
        ndcg=None,
        answerable=confidence >= settings.abstention.threshold,
        confidence=confidence,
        broken_label=trial.broken_label,
    )
    cutoff, right = settings.rerank.depth, question.grades
    return _Played(
        question,
        _kind(trial),
        result,
        dict(zip(RUNS, times, strict=True)),
        {run: trial.documents(order, 10) for run, order in orders.items()},
        {
            run: [each for each in trial.documents(order[:cutoff]) if each in right]
            for run, order in orders.items()
        },
    )


def _measure(labelled: list[_Played], run: Run) -> dict[str, Scores]:
    allowance().check()
    labels = [each.question.grades for each in labelled]
    leading = [each.leading[run] for each in labelled]
    recalled = [each.within_cutoff[run] for each in labelled]
    return {
        name: measures.measure(name, labels, recalled if name == measures.RECALL else leading)
        for name in measures.NAMES
    }


def _kind(trial: Trial) -> str:
    return "with an identifier" if trial.inquiry.question.mentions else "without an identifier"


def _means(values: Mapping[Run, Mapping[str, Scores]], members: list[int]) -> dict[Run, Metrics]:
    return {
        run: {
            name: float(column[members].sum()) / (len(members) or 1)
            for name, column in columns.items()
        }
        for run, columns in values.items()
    }


def _slices(
    values: Mapping[Run, Mapping[str, Scores]], names: Iterable[list[str]]
) -> dict[str, Slice]:
    members = defaultdict(list)
    for index, own in enumerate(names):
        for name in set(own):
            members[name].append(index)
    return {
        name: Slice(questions=len(members[name]), runs=_means(values, members[name]))
        for name in sorted(members)
    }


def _percentiles(milliseconds: list[float]) -> Metrics:
    return {f"p{q}": round(float(np.percentile(milliseconds, q)), 2) for q in (50, 95)}


def _share(flags: list[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
