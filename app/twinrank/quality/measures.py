"""Ranking measures by document, as trec_eval defines them."""

from collections.abc import Mapping, Sequence
from typing import Any

import ir_measures
import numpy as np

from twinrank.domain.evaluation import NDCG
from twinrank.search.candidates import Scores

RECALL = "recall@cutoff"

_MEASURES = {
    NDCG: ir_measures.nDCG @ 10,
    RECALL: ir_measures.SetR,
    "precision@5": ir_measures.P @ 5,
    "mrr@10": ir_measures.RR @ 10,
}
NAMES = tuple(_MEASURES)


def measure(name: str, labels: Sequence[Mapping[str, int]], runs: Sequence[list[str]]) -> Scores:
    """One value a question. Recall counts the whole of each run, so cut it first."""
    # trec_eval wants plain names, and ids can be any text.
    names: dict[str, str] = {}

    def plain(document: str) -> str:
        return names.setdefault(document, str(len(names)))

    qrels = {str(n): {plain(d): g for d, g in grades.items()} for n, grades in enumerate(labels)}
    run: dict[str, Any] = {
        str(n): {plain(document): -float(place) for place, document in enumerate(documents)}
        for n, documents in enumerate(runs)
        if documents
    }
    values = np.zeros(len(labels))
    for result in ir_measures.iter_calc([_MEASURES[name]], qrels, run) if run else ():
        values[int(result.query_id)] = result.value
    return values
