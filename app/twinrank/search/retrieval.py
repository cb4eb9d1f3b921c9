"""Fans queries out to both retrievers at once, and joins what they find."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from twinrank.domain.errors import Unavailable
from twinrank.domain.profiles import RankingSettings
from twinrank.domain.search import Mode
from twinrank.index.snapshot import Scope
from twinrank.load import allowance
from twinrank.models.base import Embedder, Floats, ModelCard, Pending
from twinrank.search import identifier_rule
from twinrank.search.candidates import (
    Candidates,
    Indices,
    Quota,
    Scores,
    Side,
    best_first,
    within_cap,
)
from twinrank.search.focus import is_long
from twinrank.search.inquiry import Inquiry
from twinrank.search.question import Question, understand
from twinrank.search.stopwatch import Stopwatch
from twinrank.text.languages import ENGLISH

Hits: TypeAlias = dict[int, float]
Nearest: TypeAlias = tuple[Floats | None, Hits]

_MULTILINGUAL_TRUST = 0.45
_FOREIGN_TRUST = 0.05


@dataclass(frozen=True)
class Embedding:
    """Under way, unless `vectors` is `None`: there is nothing to embed, or the model has failed."""

    texts: list[str]
    vectors: Pending | None


@dataclass(frozen=True)
class Retriever:
    """Both retrievers, set up for one request."""

    embedder: Embedder
    fan_out: Executor
    settings: RankingSettings
    quota: Quota
    mode: Mode
    stopwatch: Stopwatch

    def start_embedding(self, queries: Iterable[str]) -> Embedding:
        """Those that are short enough for the model to read whole."""
        return self._start([query for query in queries if not is_long(query)])

    def inquire(self, scope: Scope, queries: Sequence[str], typed: Embedding) -> list[Inquiry]:
        """Most queries need no mending, so the slower side has been started on them as typed."""
        dense_side = self.fan_out.submit(copy_context().run, self._by_meaning, scope, typed)
        synonyms = self.settings.vocabulary.synonyms
        with self.stopwatch.stage("analysis"):
            questions = [understand(query, scope.before_exclusion, synonyms) for query in queries]
        mended = self._start([q.text for q in questions if q.text not in typed.texts])
        by_words = [self._by_words(scope, question) for question in questions]
        nearest = self._by_meaning(scope, mended) | dense_side.result()
        allowance().check()
        if self.stopwatch.degraded >= (
            {"sparse", "dense"} if self.mode == "hybrid" else {self.mode}
        ):
            raise Unavailable(
                "retrieval failed; the server's log has the cause", code="retrieval_failed"
            )
        return [
            self._join(scope, question, *found, *nearest.get(question.text, (None, {})))
            for question, found in zip(questions, by_words, strict=True)
        ]

    def _start(self, texts: list[str]) -> Embedding:
        if texts and self.mode != "sparse":
            with self.stopwatch.dispensable("dense"):
                return Embedding(texts, self.embedder.start_queries(texts))
        return Embedding(texts, None)

    def _by_meaning(self, scope: Scope, embedding: Embedding) -> dict[str, Nearest]:
        if embedding.vectors:
            with self.stopwatch.dispensable("dense"):
                return {
                    text: (vector, self._enough(scope, partial(scope.vector_search, vector)))
                    for text, vector in zip(embedding.texts, embedding.vectors(), strict=True)
                }
        return {}

    def _by_words(self, scope: Scope, question: Question) -> tuple[Hits, Hits]:
        """BM25's hits, and the lifts for identifiers."""
        if self.mode == "dense":
            return {}, {}
        with self.stopwatch.dispensable("sparse"):
            hits = self._enough(scope, partial(scope.keyword_search, question.keywords))
            lifts = identifier_rule.lifts(question.mentions, scope)
            return hits, {row: lift for row, lift in lifts.items() if row in scope}
        return {}, {}

    def _enough(self, scope: Scope, search: Callable[[int], Hits]) -> Hits:
        """Hits to the profile's depth, and past it if a few long documents crowd the rest out."""
        quota = self.quota
        depth = wanted = max(self.settings.retrieval.depth, quota.limit)
        hits = search(depth)
        while quota.per_document:
            documents = scope.keys(np.fromiter(hits, np.int64))["document"].tolist()
            fits = within_cap(documents, quota.per_document)
            if sum(fits) >= quota.limit or len(hits) < wanted:
                return {row: hits[row] for n, row in enumerate(hits) if n < depth or fits[n]}
            allowance().check()
            hits = search(wanted := wanted * 4)
        return hits

    def _join(
        self,
        scope: Scope,
        question: Question,
        keyword_hits: Hits,
        lifts: Hits,
        vector: Floats | None,
        vector_hits: Hits,
    ) -> Inquiry:
        card, settings = self.embedder.card, self.settings
        keys = scope.keys(np.fromiter({*keyword_hits, *vector_hits, *lifts}, np.int64))
        keys = keys[keys["passage"].argsort()]
        rows = keys["row"]
        sparse = _side(rows, keyword_hits, 0, question.usual_score)
        dense = _side(rows, vector_hits, card.unrelated, card.related - card.unrelated)
        # Each side then scores what only the other found. Rank fusion alone has no use for it.
        if vector is not None:
            dense.scores[~dense.found] = scope.cosines(rows[~dense.found], vector)
        if (
            self.mode == "hybrid"
            and keyword_hits
            and (settings.rerank.enabled or settings.fusion.method != "rrf")
        ):
            unscored = rows[~sparse.found]
            rescored = scope.keyword_scores(question.keywords, unscored.tolist())
            sparse.scores[~sparse.found] = _column(unscored, rescored, 0)
        leader = next(iter(keyword_hits or vector_hits), None)
        language = question.language or (ENGLISH if leader is None else scope.language_of(leader))
        trust = _trust(card, language)
        candidates = Candidates(
            rows, keys["document"], sparse, dense, _column(rows, lifts, 0), trust
        )
        return Inquiry(question, language, candidates, scope, card, self.stopwatch)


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
