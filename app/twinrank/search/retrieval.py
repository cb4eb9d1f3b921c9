"""Fans a query out to both retrievers at once, and joins what they find."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from twinrank.domain.profiles import RankingSettings
from twinrank.domain.search import Mode
from twinrank.index.snapshot import Scope
from twinrank.models.base import Embedder, Floats, ModelCard
from twinrank.search import identifier_rule
from twinrank.search.candidates import Candidates, Indices, Scores, Side, best_first
from twinrank.search.focus import is_long
from twinrank.search.inquiry import Inquiry
from twinrank.search.question import understand
from twinrank.search.stopwatch import Stopwatch
from twinrank.text.languages import ENGLISH

Hits: TypeAlias = dict[int, float]

_MULTILINGUAL_TRUST = 0.45
_FOREIGN_TRUST = 0.05


@dataclass(frozen=True)
class Retriever:
    """Both retrievers, over one scope."""

    scope: Scope
    embedder: Embedder
    fan_out: Executor

    def inquire(
        self, query: str, mode: Mode, settings: RankingSettings, limit: int, stopwatch: Stopwatch
    ) -> Inquiry:
        scope, card = self.scope, self.embedder.card
        depth = max(settings.retrieval.depth, limit)

        def by_meaning(text: str) -> tuple[Floats, Hits]:
            with stopwatch.stage("dense"):
                [vector] = self.embedder.embed_queries([text])
                return vector, scope.vector_search(vector, depth)

        # Most queries need no mending, so the slower side starts on the text as typed.
        dense_side: Future[tuple[Floats, Hits]] | None = None
        if mode != "sparse" and not is_long(query):
            dense_side = self.fan_out.submit(by_meaning, query)
        question = understand(query, scope, settings.vocabulary.synonyms)
        if mode != "sparse" and (dense_side is None or question.text != query):
            dense_side = self.fan_out.submit(by_meaning, question.text)
        keyword_hits: Hits = {}
        lifts: Hits = {}
        if mode != "dense":
            with stopwatch.stage("sparse"):
                keyword_hits = scope.keyword_search(question.keywords, depth)
                lifts = identifier_rule.lifts(question.mentions, scope)
        vector, vector_hits = dense_side.result() if dense_side else (None, {})

        keys = scope.keys(np.fromiter({*keyword_hits, *vector_hits, *lifts}, np.int64))
        keys = keys[keys["passage"].argsort()]
        rows = keys["row"]
        sparse = _side(rows, keyword_hits, 0, question.usual_score)
        dense = _side(rows, vector_hits, card.unrelated, card.related - card.unrelated)
        if vector is not None:
            dense.scores[~dense.found] = scope.cosines(rows[~dense.found], vector)
        if mode == "hybrid" and (settings.rerank.enabled or settings.fusion.method != "rrf"):
            unscored = rows[~sparse.found]
            rescored = scope.keyword_scores(question.keywords, unscored.tolist())
            sparse.scores[~sparse.found] = _column(unscored, rescored, 0)
        leader = next(iter(keyword_hits or vector_hits), None)
        language = question.language or (ENGLISH if leader is None else scope.language_of(leader))
        trust = _trust(card, language)
        candidates = Candidates(
            rows, keys["document"], sparse, dense, _column(rows, lifts, 0), trust
        )
        return Inquiry(question, language, candidates, scope, card, stopwatch)


def _trust(embedder: ModelCard, language: str) -> float:
    if not embedder.knows(language):
        return _FOREIGN_TRUST
    return _MULTILINGUAL_TRUST if embedder.multilingual else 1.0


def _column(rows: Indices, by_row: Hits, missing: float) -> Scores:
    return np.array([by_row.get(row, missing) for row in rows.tolist()], dtype=np.float64)


def _side(rows: Indices, hits: Hits, zero: float, unit: float) -> Side:
    scores = _column(rows, hits, np.nan)
    ranks = np.full(len(rows), np.inf)
    ranks[best_first(scores)[: len(hits)]] = np.arange(1, len(hits) + 1)
    return Side(ranks, scores, zero, unit)
