"""One query against one scope: its candidates, and what has been learnt about them so far."""

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.domain.profiles import RankingSettings
from twinrank.index.snapshot import Scope
from twinrank.models.base import ModelCard, Reranker
from twinrank.search import relevance
from twinrank.search.candidates import Candidates, Indices, Scores
from twinrank.search.fusion import fuse
from twinrank.search.question import Question
from twinrank.search.ranking import Ranking, blend
from twinrank.search.stopwatch import Stopwatch
from twinrank.search.windows import best_window
from twinrank.text.analysis import terms
from twinrank.text.markup import indexed_text


class Inquiry:
    def __init__(
        self,
        question: Question,
        candidates: Candidates,
        scope: Scope,
        embedder: ModelCard,
        stopwatch: Stopwatch,
    ) -> None:
        self.question = question
        self.candidates = candidates
        self._scope = scope
        self._embedder = embedder
        self._stopwatch = stopwatch
        self._passages: dict[int, StoredPassage] = {}

    def rank(self, settings: RankingSettings, limit: int, reranker: Reranker | None) -> Ranking:
        with self._stopwatch.stage("fusion"):
            fused_scores, fused_order = fuse(self.candidates, settings.fusion)
        logits = np.full(len(self.candidates), np.nan)
        if reranker is None or not len(self.candidates):
            return Ranking(fused_scores, fused_order, logits, fused_order)
        with self._stopwatch.stage("rerank"):
            shortlist, rest = np.split(fused_order, [max(settings.rerank.depth, limit)])
            windows = (best_window(self.question, each) for each in self.passages(shortlist))
            logits[shortlist] = reranker.score([(self.question.text, text) for text in windows])
            order = np.concatenate([blend(self.candidates, shortlist, logits, settings), rest])
        return Ranking(fused_scores, fused_order, logits, order)

    def passages(self, indices: Indices) -> list[StoredPassage]:
        rows = self.candidates.rows[indices].tolist()
        unread = [row for row in rows if row not in self._passages]
        self._passages.update(zip(unread, self._scope.passages(unread), strict=True))
        return [self._passages[row] for row in rows]

    def coverage(self, indices: Indices) -> Scores:
        texts = ((indexed_text(p.context, p.text), p.language) for p in self.passages(indices))
        return np.array([self.question.coverage(set(terms(*text))) for text in texts])

    def relevance(self, ranking: Ranking, indices: Indices) -> Scores:
        model, candidates = self._embedder, self.candidates
        span = model.related - model.unrelated
        closeness = (candidates.dense.scores[indices] - model.unrelated) / span
        return relevance.estimate(
            self.coverage(indices), closeness, ranking.logits[indices], candidates.lifts[indices]
        )
