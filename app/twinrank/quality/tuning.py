"""Searches for better settings, and proposes them only if they hold on questions kept apart."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from sklearn.model_selection import GroupKFold

from twinrank.domain.evaluation import NDCG, Comparison, Guarantee, LabelledQuestion, Tuning
from twinrank.domain.profiles import Normalisation, ProfileVersion, RankingSettings
from twinrank.load import allowance
from twinrank.quality.advice import ENOUGH_GROUPS
from twinrank.quality.learning import learn_weights
from twinrank.quality.measures import measure
from twinrank.quality.risk_control import hold_wrong
from twinrank.quality.statistics import SIGNIFICANCE, compare, group_numbers
from twinrank.quality.trials import Trial
from twinrank.quality.verdicts import THRESHOLDS, Replies
from twinrank.search import pipeline
from twinrank.search.ranked_list import Indices, RankedList, Scores, interleaved

Overrides = dict[str, dict[str, Any]]

_DEPTHS = (50, 100, 200)
_ALPHAS = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0)
_FOLDS = 5
_ROUNDS = 2
_ENOUGH_OF_A_CLASS = 10
_WORTH_A_STEP = 0.002
_WORTH_PROPOSING = 0.01


def deepest(settings: RankingSettings) -> RankingSettings:
    """Settings under which one retrieval finds and scores all that any tried setting needs."""
    depth = max(settings.retrieval.depth, *_DEPTHS)
    return settings.overridden({"retrieval": {"depth": depth}, "fusion": {"method": "cascade"}})


def tune(
    collection: str,
    profile: ProfileVersion,
    settings: RankingSettings,
    trials: Sequence[Trial],
    report: Callable[[float], None],
) -> Tuning:
    labelled = [trial for trial in trials if trial.question.grades]
    questions = [trial.question for trial in labelled]
    groups = group_numbers(questions)
    proposal, ranking, abstention, before, after = settings, None, None, None, None
    if (distinct := len(set(groups.tolist()))) < ENOUGH_GROUPS:
        verdict = f"{distinct} distinct questions are too few to tune on; label {ENOUGH_GROUPS}."
    else:
        search = _CoordinateAscent(labelled, settings, report)
        held_out = _cross_validate(groups, lambda train: search.scores(search.best(train)))
        ranking = compare(questions, search.scores(settings), held_out)
        verdict = _verdict("nDCG@10", ranking)
        if _is_real(ranking):
            proposal = search.best(np.arange(len(labelled)))
        replies, current = _replies(trials, settings), settings.abstention.threshold
        before = replies.at(current)
        if proposal != settings:
            replies = _replies(trials, proposal)
        if np.bincount(replies.has_right_article, minlength=2).min() >= _ENOUGH_OF_A_CLASS:
            threshold, abstention = _tune_threshold([t.question for t in trials], replies, current)
            verdict += " " + _verdict("the accuracy of `answerable`", abstention)
            if _is_real(abstention):
                proposal = proposal.overridden({"abstention": {"threshold": threshold}})
        if proposal != settings:
            after = replies.at(proposal.abstention.threshold)
    return Tuning(
        collection=collection,
        profile=profile,
        proposal=None if proposal == settings else proposal,
        changes=settings.differences(proposal),
        verdict=verdict,
        ranking=ranking,
        abstention=abstention,
        before=before,
        after=after,
    )


def tune_for_wrong(
    collection: str,
    profile: ProfileVersion,
    settings: RankingSettings,
    trials: Iterable[Trial],
    max_wrong: float,
    confidence_level: float,
) -> Tuning:
    """Only the threshold changes. A ranking chosen on these questions would flatter the test."""
    replies, current = _replies(trials, settings), settings.abstention.threshold
    guarantee = hold_wrong(replies, current, max_wrong, confidence_level)
    threshold = current if guarantee.threshold is None else guarantee.threshold
    proposal = settings.overridden({"abstention": {"threshold": threshold}})
    return Tuning(
        collection=collection,
        profile=profile,
        proposal=None if threshold == current else proposal,
        changes=settings.differences(proposal),
        verdict=_verdict_on_wrong(guarantee, replies, current),
        ranking=None,
        abstention=None,
        before=replies.at(current),
        after=None if threshold == current else replies.at(threshold),
        guarantee=guarantee,
    )


def _replies(trials: Iterable[Trial], settings: RankingSettings) -> Replies:
    rows = []
    for trial in trials:
        context = replace(trial.context, settings=settings, passages={})
        verdict = trial.verdict(_replay(trial, settings), context)
        rows.append((trial.question, verdict.confidence, verdict.has_right_article))
    return Replies(*zip(*rows, strict=True))


def _replay(trial: Trial, settings: RankingSettings) -> list[RankedList]:
    """The logits are kept for the next replay, and the passages' text is not."""
    allowance().check()
    context, depth = (
        replace(trial.context, settings=settings, passages={}),
        settings.retrieval.depth,
    )
    return [pipeline.rank(context, each.retrieved_to(depth, depth)) for each in trial.candidates]


def _is_real(comparison: Comparison) -> bool:
    return comparison.gain >= _WORTH_PROPOSING and comparison.p_value < SIGNIFICANCE


def _verdict(what: str, comparison: Comparison) -> str:
    figures = (
        f"from {comparison.before:.3f} to {comparison.after:.3f} (p = {comparison.p_value:.3f})"
    )
    if _is_real(comparison):
        return f"On held-out questions, tuning raises {what} {figures}."
    return f"On held-out questions, tuning moves {what} {figures}: no gain beyond noise."


def _verdict_on_wrong(guarantee: Guarantee, replies: Replies, current: float) -> str:
    count, independent = len(replies.groups), guarantee.independent_questions
    limit = f"wrong to {guarantee.max_wrong * 100:g}%"
    goal = f"{limit} with {guarantee.confidence_level * 100:g}% confidence"
    if (threshold := guarantee.threshold) is not None:
        before, after = (replies.at(each).served or 0 for each in (current, threshold))
        sentences = [
            f"A threshold of {threshold:g} holds {goal}, on questions like these {count}.",
            f"It serves {after:.0%} of those with an answer, against {before:.0%} now.",
            "This assumes that the profile was not tuned on the same questions.",
        ]
    elif guarantee.more_questions:
        sentences = [
            f"These questions are too few to hold {goal}.",
            f"Label about {guarantee.more_questions} more; if they fare worse, it will take more.",
        ]
        if prospect := guarantee.prospect:
            sentences.append(
                f"That could confirm a threshold near {prospect.threshold:g}, which serves "
                f"{prospect.served or 0:.0%} of those with an answer."
            )
    else:
        sentences = [
            f"No threshold holds {limit} on these questions: too few of the confident replies "
            "are right to show it.",
            "Label more questions, mend the labels or the articles behind the wrong replies that "
            "`twinrank eval` lists, or allow a higher rate.",
        ]
    if guarantee.more_questions and independent < count:
        sentences.append(
            f"The {count} count as {independent}, since those with one `group`, or with none and "
            "the same labels, are taken for paraphrases."
        )
    if replies.has_answer.all():
        sentences.append(
            "Every question here has an answer; add some that nothing answers, as customers will."
        )
    return " ".join(sentences)


def _cross_validate(groups: Indices, fit_and_score: Callable[[Indices], Scores]) -> Scores:
    """Each question's score under a choice that was made without its group."""
    held_out = np.zeros(len(groups))
    for train, test in GroupKFold(_FOLDS).split(groups, groups=groups):
        held_out[test] = fit_and_score(train)[test]
    return held_out


class _CoordinateAscent:
    """Tries one setting at a time, by replaying the ranking stages on each trial's candidates."""

    def __init__(
        self,
        trials: Sequence[Trial],
        start: RankingSettings,
        report: Callable[[float], None],
    ) -> None:
        self._trials, self._start, self._report = trials, start, report
        self._scores: dict[str, Scores] = {}
        self._searches = 0

    def scores(self, settings: RankingSettings) -> Scores:
        key = settings.model_dump_json()
        if key not in self._scores:
            runs = []
            for trial in self._trials:
                self._report(self._searches / (_FOLDS + 1))
                runs.append(trial.documents(interleaved(_replay(trial, settings)), 10))
            self._scores[key] = measure(NDCG, [t.question.grades for t in self._trials], runs)
        return self._scores[key]

    def best(self, train: Indices) -> RankingSettings:
        best = self._start
        for steps in list(self._steps(train)) * _ROUNDS:
            rivals = [best.overridden(step) for step in steps]
            means = [self.scores(rival)[train].mean() for rival in rivals]
            if max(means) >= self.scores(best)[train].mean() + _WORTH_A_STEP:
                best = rivals[int(np.argmax(means))]
        self._searches += 1
        return best

    def _steps(self, train: Indices) -> Iterator[list[Overrides]]:
        learned = learn_weights([self._trials[i] for i in train], self._start.retrieval.depth)
        fusions: list[dict[str, Any]] = [
            *({"method": "rrf", "k": k, "sparse_weight": 1, "dense_weight": 1} for k in (10, 60)),
            *({"method": "rrf", "sparse_weight": 1, "dense_weight": w} for w in (0.5, 2, 4)),
            *({"method": "weighted", "normalisation": name} for name in get_args(Normalisation)),
            *({"method": "cascade", "first": side} for side in ("sparse", "dense")),
            {"method": "learned", "learned": learned.model_dump()},
        ]
        yield [{"fusion": {"alpha": alpha}} for alpha in _ALPHAS]
        yield [{"fusion": fusion} for fusion in fusions]
        yield [{"retrieval": {"depth": depth}} for depth in _DEPTHS]
        if self._start.rerank.enabled:
            yield [{"rerank": {"weight": weight}} for weight in (0, 0.15, 0.3, 0.5, 0.7, 0.9)]
            yield [{"rerank": {"depth": depth}} for depth in (10, 20, 30)]


def _tune_threshold(
    questions: Sequence[LabelledQuestion], replies: Replies, current: float
) -> tuple[float, Comparison]:
    """A reply should be answerable exactly when it has a right article: else it is wrong."""
    is_right = replies.has_right_article
    # Each class has half the say, however few its questions.
    weights = np.where(is_right, 0.5 / is_right.mean(), 0.5 / (1 - is_right.mean()))

    def accuracy(threshold: float) -> Scores:
        scores: Scores = (replies.answerable(threshold) == is_right) * weights
        return scores

    def best(train: Indices) -> float:
        return max(THRESHOLDS, key=lambda t: (accuracy(t)[train].sum(), -abs(t - current)))

    held_out = _cross_validate(replies.groups, lambda train: accuracy(best(train)))
    comparison = compare(questions, accuracy(current), held_out)
    return best(np.arange(len(questions))), comparison
