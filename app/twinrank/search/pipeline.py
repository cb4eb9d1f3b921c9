"""One search, from a caller's request to the reply."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from twinrank.auth.caller import Action, Caller
from twinrank.auth.trail import Trail
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile, ProfileVersion, RankingSettings
from twinrank.domain.search import Audience, ReadReply, ReadRequest, SearchReply, SearchRequest
from twinrank.index.indexes import Indexes
from twinrank.models.base import Reranker
from twinrank.models.registry import Models
from twinrank.profiles.catalog import Profiles
from twinrank.search.inquiry import Inquiry
from twinrank.search.ranking import Ranking
from twinrank.search.reading import read_around
from twinrank.search.results import select
from twinrank.search.retrieval import Retriever
from twinrank.search.scope import open_scope
from twinrank.search.stopwatch import Stopwatch
from twinrank.search.verdict import unmatched_identifiers
from twinrank.store.collections import CollectionRecord

_FAN_OUT_THREADS = 16


@dataclass(frozen=True)
class Search:
    """A reply, with the working that led to it."""

    settings: RankingSettings
    inquiry: Inquiry
    ranking: Ranking
    reply: SearchReply


class Pipeline:
    def __init__(self, indexes: Indexes, models: Models, profiles: Profiles, trail: Trail) -> None:
        self._trail = trail
        self._indexes = indexes
        self._models = models
        self._profiles = profiles
        self._fan_out = ThreadPoolExecutor(_FAN_OUT_THREADS, "dense")

    def search(
        self, caller: Caller, collection: CollectionRecord, request: SearchRequest
    ) -> SearchReply:
        reply = self.run(caller, collection, request).reply
        self._trail.record_read(
            caller, collection.name, "searched", reply.search_id, request, reply.results,
            query=request.query, answerable=reply.answerable,
        )  # fmt: skip
        return reply

    def read(self, caller: Caller, collection: CollectionRecord, request: ReadRequest) -> ReadReply:
        passages = read_around(open_scope(self._indexes, caller, collection, request), request)
        self._trail.record_read(
            caller, collection.name, "read", request.passage_id, request, passages
        )
        return ReadReply(passages=[IndexedPassage(**vars(each)) for each in passages])

    def run(self, caller: Caller, collection: CollectionRecord, request: SearchRequest) -> Search:
        stopwatch = Stopwatch()
        if request.explain:
            caller.require(Action.REVIEW)
        profile = self.profile(collection, request.profile)
        settings = self.settings(caller, profile, request.overrides)
        if request.rerank is not None:
            wanted = settings.rerank.model_copy(update={"enabled": request.rerank})
            settings = settings.model_copy(update={"rerank": wanted})
        retriever = self.retriever(caller, collection, request)
        inquiry = retriever.inquire(request.query, request.mode, settings, request.limit, stopwatch)
        ranking = inquiry.rank(settings, request.limit, self.reranker(settings))
        scores = inquiry.scores(ranking, request.limit)
        results = select(inquiry, ranking, scores, request)
        confidence = float(scores.max(initial=0))
        returned = inquiry.passages(ranking.order[: len(results)])
        reply = SearchReply(
            results=results,
            answerable=bool(results) and confidence >= settings.abstention.threshold,
            confidence=confidence,
            unmatched_identifiers=unmatched_identifiers(inquiry.question, returned),
            corrections=inquiry.question.corrections,
            search_id=uuid.uuid4().hex,
            profile=ProfileVersion(name=profile.name, version=profile.version),
            took_ms=stopwatch.timings(),
        )
        return Search(settings, inquiry, ranking, reply)

    def settings(
        self, caller: Caller, profile: Profile, overrides: dict[str, dict[str, Any]] | None
    ) -> RankingSettings:
        if overrides is None:
            return profile.settings
        caller.require(Action.REVIEW)
        settings = profile.settings.overridden(overrides)
        if all(settings.rerank.model != p.settings.rerank.model for p in self._profiles.every()):
            caller.require(Action.ADMINISTER)  # It would be downloaded.
        return settings

    def profile(self, collection: CollectionRecord, name: str | None) -> Profile:
        return self._profiles.get(name or collection.settings.profile)

    def retriever(
        self, caller: Caller, collection: CollectionRecord, audience: Audience
    ) -> Retriever:
        scope = open_scope(self._indexes, caller, collection, audience)
        embedder = self._models.embedder(collection.generation.name, collection.generation.revision)
        return Retriever(scope, embedder, self._fan_out)

    def reranker(self, settings: RankingSettings) -> Reranker | None:
        return self._models.reranker(settings.rerank.model) if settings.rerank.enabled else None

    def close(self) -> None:
        self._fan_out.shutdown()
