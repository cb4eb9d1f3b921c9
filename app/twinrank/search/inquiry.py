"""One query against one scope: its candidates, and what has been learnt about them so far."""

from copy import copy
from functools import partial

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.domain.profiles import RankingSettings
from twinrank.index.snapshot import Scope
from twinrank.models.base import ModelCard, Reranker
from twinrank.search import verdict
from twinrank.search.candidates import Candidates, Indices, Quota, Scores
from twinrank.search.fusion import fuse
from twinrank.search.pairs import logits_of
from twinrank.search.question import Question
from twinrank.search.ranking import Ranking, rerank
from twinrank.search.relevance import Evidence
from twinrank.search.stopwatch import Stopwatch
from twinrank.search.windows import best_window

LEADERS = 5
"""The passages that a bot gets by default."""
DEFAULT_QUOTA = Quota(LEADERS)

# Such a model finds our English samples hard, which makes every other question look close.
_MULTILINGUAL_CLOSENESS = 0.55


class Inquiry:
    """It can be ranked again under other settings, and repeats no model call when it is."""

    def __init__(
        self,
        question: Question,
        language: str,
        candidates: Candidates,
        scope: Scope,
        embedder: ModelCard,
        stopwatch: Stopwatch,
    ) -> None:
        self.question = question
        self.language = language
        self.candidates = candidates
        self.scope = scope
        self.stopwatch = stopwatch
        self._embedder = embedder
        self._passages_in_scope = len(scope.before_exclusion)
        self._logits = np.full(len(candidates), np.nan)
        self._passages: dict[int, StoredPassage] = {}

    def rank(self, settings: RankingSettings, quota: Quota, reranker: Reranker | None) -> Ranking:
        candidates = self.candidates
        with self.stopwatch.stage("fusion"):
            fused_scores, fused_order = fuse(candidates, settings.fusion)
        fused = Ranking(
            fused_scores,
            fused_order,
            np.full(len(candidates), np.nan),
            candidates.capped(fused_order, quota.per_document),
        )
        if reranker is None or not len(fused_order):
            return fused
        with self.stopwatch.dispensable("rerank"):
            return rerank(candidates, fused, settings, quota, partial(self._judge, reranker))
        return fused

    def shallower(self, depth: int) -> "Inquiry":
        """What a search to a lesser depth would have found. It shares this one's logits."""
        other = copy(self)
        other.candidates = self.candidates.within(depth, depth)
        return other

    def passages(self, indices: Indices) -> list[StoredPassage]:
        rows = self.candidates.rows[indices].tolist()
        unread = [row for row in rows if row not in self._passages]
        self._passages.update(zip(unread, self.scope.passages(unread), strict=True))
        return [self._passages[row] for row in rows]

    def scores(self, ranking: Ranking, count: int) -> Scores:
        """The relevance of each of the first `count` of the ranking.

        The order draws on evidence that the estimates do not, so a later one may be higher.
        """
        leaders = self.passages(ranking.order[:LEADERS])
        discount = verdict.discount(self.question, leaders, self.scope)
        return self.evidence(ranking, ranking.order[:count]).relevance() * discount

    def confidence(self, ranking: Ranking) -> float:
        """That of a search with the default limit."""
        return float(self.scores(ranking, LEADERS).max(initial=0))

    def forget_passages(self) -> None:
        """Free their text. It is read again if needed."""
        self._passages.clear()

    def keep_only_candidates(self) -> None:
        """Free the rest of the scope, which is as large as the collection."""
        self.scope = self.scope.for_reading(self.candidates.rows.tolist())

    def evidence(self, ranking: Ranking, indices: Indices) -> Evidence:
        rows = self.candidates.rows[indices].tolist()
        held = self.scope.terms_held(rows, self.question.keywords.terms)
        coverage = np.array([self.question.coverage(terms) for terms in held])
        closeness = self.candidates.dense.absolute[indices]
        if self._embedder.multilingual:
            closeness *= _MULTILINGUAL_CLOSENESS
        if not self._embedder.knows(self.language):
            closeness = np.full(len(indices), np.nan)
        lifts = self.candidates.lifts[indices]
        return Evidence(
            coverage, closeness, ranking.logits[indices], lifts, self._passages_in_scope
        )

    def _judge(self, reranker: Reranker, indices: Indices) -> Scores:
        unread = indices[np.isnan(self._logits[indices])]
        # A reranker would only add noise in a language that it does not know.
        if len(unread) and reranker.card.knows(self.language):
            windows = (best_window(self.question, each) for each in self.passages(unread))
            self._logits[unread] = logits_of(self.question.text, windows, reranker)
        return self._logits[indices]
