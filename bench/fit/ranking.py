"""Fits the numbers that order passages, one at a time, for nDCG@10."""

from dataclasses import replace

import numpy as np

from bench.fit.sets import ranked
from twinrank.domain.evaluation import NDCG
from twinrank.fitted import FITTED, Ranking
from twinrank.quality.measures import measure
from twinrank.quality.trials import Trial
from twinrank.search.ranked_list import RankedList, interleaved
from twinrank.search.retrieve import dense_weight, subject_boost

# The first of each is the starting point.
_GRID = {
    "usual_bm25": (9, 7, 12),
    "logit_weight": (0.36, 0.25, 0.5),
    "logit_temperature": (4, 3, 6),
    "multilingual_logit_weight": (1, 0.36, 2),
    "multilingual_logit_temperature": (3, 2, 4),
    "multilingual_dense_weight": (1, 0.45, 1.5),
    "cross_language_sparse_weight": (0.5, 0.2, 1),
    "new_subject_boost": (0.3, 0.15, 0.6),
    "story_question_boost": (0.1, 0.05, 0.2),
}


def fit_ranking(trials: list[Trial], retrieved_with: Ranking) -> Ranking:
    """A number moves only for a gain of twice its standard error."""
    trials = [trial for trial in trials if trial.question.grades]

    def scores(numbers: Ranking) -> np.ndarray:
        FITTED.ranking = numbers
        lists = ranked(trials, candidates_now(trials, retrieved_with))
        runs = [t.documents(interleaved(own), 10) for t, own in zip(trials, lists, strict=True)]
        return measure(NDCG, [trial.question.grades for trial in trials], runs)

    best = Ranking(**{name: values[0] for name, values in _GRID.items()})
    reached = scores(best)
    for name, (_, *others) in _GRID.items():
        for value in others:
            rival = best.model_copy(update={name: value})
            gains = (its := scores(rival)) - reached
            if gains.sum() > 2 * np.linalg.norm(gains):
                best, reached = rival, its
    return best


def candidates_now(trials: list[Trial], retrieved_with: Ranking) -> list[list[RankedList]]:
    """As retrieval would give them under the numbers that `FITTED` has now."""
    old, new = retrieved_with, FITTED.ranking

    def rescaled(each: RankedList) -> RankedList:
        weight = dense_weight(each.query.embedder.card, each.query)
        boost = subject_boost(each.query, new) / (subject_boost(each.query, old) or 1)
        return RankedList(replace(each.query, dense_weight=weight), each.table).assign(
            sparse_absolute=each["sparse_absolute"] * old.usual_bm25 / new.usual_bm25,
            new_subject_boost=each["new_subject_boost"] * boost,
        )

    return [list(map(rescaled, trial.candidates)) for trial in trials]
