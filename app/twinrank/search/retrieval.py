"""Fans a question out to both retrievers at once, and joins what they find."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from twinrank.domain.search import Mode
from twinrank.index.snapshot import Scope
from twinrank.models.base import Floats
from twinrank.search import identifier_rule
from twinrank.search.candidates import Candidates, Indices, Scores, Side, best_first
from twinrank.search.question import Question, understand
from twinrank.search.stopwatch import Stopwatch


def retrieve(
    query: str,
    scope: Scope,
    mode: Mode,
    depth: int,
    embed: Callable[[str], Floats],
    fan_out: Executor,
    stopwatch: Stopwatch,
) -> tuple[Question, Candidates]:
    def by_meaning() -> tuple[Floats, dict[int, float]]:
        with stopwatch.stage("dense"):
            vector = embed(query)
            return vector, scope.vector_search(vector, depth)

    dense_side = fan_out.submit(by_meaning) if mode != "sparse" else None
    question = understand(query, scope)
    keyword_hits: dict[int, float] = {}
    lifts: dict[int, float] = {}
    if mode != "dense":
        with stopwatch.stage("sparse"):
            keyword_hits = scope.keyword_search(question.term_weights, depth)
            lifts = identifier_rule.lifts(question.identifiers, scope)
    vector, vector_hits = dense_side.result() if dense_side else (None, {})

    keys = scope.keys(np.fromiter({*keyword_hits, *vector_hits, *lifts}, np.int64))
    keys = keys[keys["passage"].argsort()]
    rows = keys["row"]
    dense = _side(rows, vector_hits)
    if vector is not None:
        dense.scores[~dense.found] = scope.cosines(rows[~dense.found], vector)
    sparse = _side(rows, keyword_hits)
    return question, Candidates(rows, keys["document"], sparse, dense, _column(rows, lifts, 0))


def _column(rows: Indices, by_row: dict[int, float], missing: float) -> Scores:
    return np.array([by_row.get(row, missing) for row in rows.tolist()], dtype=np.float64)


def _side(rows: Indices, hits: dict[int, float]) -> Side:
    scores = _column(rows, hits, np.nan)
    ranks = np.full(len(rows), np.inf)
    ranks[best_first(scores)[: len(hits)]] = np.arange(1, len(hits) + 1)
    return Side(ranks, scores)
