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
from twinrank.quality import measures
from twinrank.quality.advice import advise
from twinrank.quality.statistics import group_numbers, interval
from twinrank.quality.trials import Trial, ranking_outcome
from twinrank.quality.verdicts import measure_verdicts, share
from twinrank.search import pipeline
from twinrank.search.context import DEFAULT_LIMIT
from twinrank.search.fuse import fuse
from twinrank.search.ranked_list import RankedList, Scores, interleaved

RUNS: tuple[Run, ...] = get_args(Run)


@dataclass(frozen=True)
class _Observation:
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
    trials: Iterable[Trial],
) -> Evaluation:
    observed = [_observe(trial) for trial in trials]
    labelled = [each for each in observed if each.question.grades]
    values = {run: _measure(labelled, run) for run in RUNS}
    groups = group_numbers(each.question for each in labelled)
    ndcg = dict(
        zip((each.question.id for each in labelled), values["reranked"][NDCG].tolist(), strict=True)
    )
    questions = [
        each.result.model_copy(update={"ndcg": ndcg.get(each.question.id)}) for each in observed
    ]
    evaluation = Evaluation(
        collection=collection,
        profile=profile,
        verdicts=measure_verdicts(
            [each.question for each in observed], questions, settings.abstention.threshold
        ),
        cutoff=settings.rerank.depth,
        runs=_means(values, list(range(len(labelled)))),
        intervals={
            run: {name: interval(column, groups) for name, column in values[run].items()}
            for run in RUNS
        },
        latency_ms={
            run: _percentiles([each.milliseconds[run] for each in observed]) for run in RUNS
        },
        outcomes=Counter(result.outcome for result in questions if result.ndcg is not None),
        by_kind=_slices(values, ([each.kind] for each in labelled)),
        by_tag=_slices(values, (each.question.tags for each in labelled)),
        abstention=AbstentionRates(
            answered=share([each.result.answerable for each in labelled]),
            escalated=share([not result.answerable for result in questions if result.ndcg is None]),
        ),
        advice=[],
        questions=questions,
    )
    advice = advise(evaluation, {run: values[run][NDCG] for run in RUNS}, groups)
    return evaluation.model_copy(update={"advice": advice})


def _observe(trial: Trial) -> _Observation:
    context, candidates, question = trial.context, trial.candidates, trial.question
    settings, depth = context.settings, context.settings.retrieval.depth
    ranked = [pipeline.rank(context, each) for each in candidates]
    final = interleaved(ranked)

    def fused_to(sparse_depth: int, dense_depth: int) -> RankedList:
        shallower = (each.retrieved_to(sparse_depth, dense_depth) for each in candidates)
        return interleaved([fuse(each, settings.fusion) for each in shallower])

    orders: dict[Run, RankedList] = {
        "sparse": fused_to(depth, 0),
        "dense": fused_to(0, depth),
        "fused": fused_to(depth, depth),
        "reranked": final,
    }
    took = context.timer.milliseconds()
    fused = trial.retrieval_ms + took["fusion"]
    times = took["sparse"], took["dense"], fused, fused + took["rerank"]
    verdict = trial.verdict(ranked, context)
    allowance().check()
    if failed := context.degradation.stages:
        raise Unavailable(f"the {min(failed)} stage failed, so the figures would be wrong")
    ranks = {run: trial.first_right(order) for run, order in orders.items()}
    result = QuestionResult(
        id=question.id,
        query=question.query,
        outcome=trial.unreachable or ranking_outcome(final, ranks["reranked"], DEFAULT_LIMIT),
        ranks=ranks,
        ndcg=None,
        **verdict._asdict(),
        broken_label=trial.broken_label,
    )
    cutoff, right = settings.rerank.depth, question.grades
    return _Observation(
        question,
        _kind(trial),
        result,
        dict(zip(RUNS, times, strict=True)),
        {run: trial.documents(order, 10) for run, order in orders.items()},
        {
            run: [each for each in trial.documents(order.head(cutoff)) if each in right]
            for run, order in orders.items()
        },
    )


def _measure(labelled: list[_Observation], run: Run) -> dict[str, Scores]:
    allowance().check()
    labels = [each.question.grades for each in labelled]
    leading = [each.leading[run] for each in labelled]
    recalled = [each.within_cutoff[run] for each in labelled]
    return {
        name: measures.measure(name, labels, recalled if name == measures.RECALL else leading)
        for name in measures.NAMES
    }


def _kind(trial: Trial) -> str:
    has_identifier = any(each.query.mentions for each in trial.candidates)
    return "with an identifier" if has_identifier else "without an identifier"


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
