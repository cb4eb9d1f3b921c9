"""Ranking measures by document, as trec_eval defines them.

Its Python bindings have no wheel for arm64 Linux, so they serve only to check these in the tests.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from twinrank.domain.evaluation import NDCG
from twinrank.search.ranked_list import Scores

RECALL = "recall@cutoff"


def _dcg(gains: Iterable[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


# Each takes the grades of a run in its order, and those of all relevant documents, best first.
_MEASURES: dict[str, Callable[[list[int], list[int]], float]] = {
    NDCG: lambda found, ideal: _dcg(found[:10]) / _dcg(ideal[:10]),
    RECALL: lambda found, ideal: sum(map(bool, found)) / len(ideal),
    "precision@5": lambda found, _: sum(map(bool, found[:5])) / 5,
    "mrr@10": lambda found, _: next((1 / n for n, grade in enumerate(found[:10], 1) if grade), 0),
}
NAMES = tuple(_MEASURES)


def measure(name: str, labels: Sequence[Mapping[str, int]], runs: Sequence[list[str]]) -> Scores:
    """One value a question. Recall counts the whole of each run, so cut it first."""
    values = np.zeros(len(labels))
    for n, (grades, run) in enumerate(zip(labels, runs, strict=True)):
        if relevant := {document: grade for document, grade in grades.items() if grade > 0}:
            found = [relevant.get(document, 0) for document in dict.fromkeys(run)]
            values[n] = _MEASURES[name](found, sorted(relevant.values(), reverse=True))
    return values
