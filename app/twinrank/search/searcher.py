"""The way into the read path: it checks the caller, sets a search up, and records it."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from twinrank.auth.caller import Action, Caller
from twinrank.auth.trail import Trail
from twinrank.domain.errors import NotFound
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile, ProfileVersion, RankingSettings
from twinrank.domain.search import ReadReply, ReadRequest, SearchReply, SearchRequest
from twinrank.engine.protocol import Engine, Snapshot
from twinrank.load import allowance, searches
from twinrank.metrics import Metrics
from twinrank.models.base import Reranker
from twinrank.models.registry import Models
from twinrank.profiles.catalog import Profiles
from twinrank.search import pipeline
from twinrank.search.context import SearchContext, Timer
from twinrank.search.degradation import Degradation
from twinrank.search.judge_access import JudgeAccess
from twinrank.search.long_queries import is_long
from twinrank.search.questions import questions_of
from twinrank.search.retrieve import start_embedding
from twinrank.search.scope import open_view, rows_of
from twinrank.store.collections import CollectionRecord

# Made only as they are needed. With too few, one collection's searches would hold up another's.
_POOL_THREADS = 1024
# Together, several queries rerank this many times as many passages as one does.
_SHARED_DEPTH = 1.2


class Searcher:
    def __init__(
        self,
        engine: Engine,
        models: Models,
        profiles: Profiles,
        trail: Trail,
        metrics: Metrics,
        judge: JudgeAccess,
    ) -> None:
        self._engine = engine
        self._models = models
        self._profiles = profiles
        self._trail = trail
        self._metrics = metrics
        self._judge = judge
        self._pool = ThreadPoolExecutor(_POOL_THREADS, "search")

    def search(
        self, caller: Caller, collection: CollectionRecord, request: SearchRequest
    ) -> SearchReply:
        with searches.one_more():
            reply = pipeline.search(self.prepare(caller, collection, request))
        if self._engine.failure_of(collection):
            reply = reply.model_copy(update={"degraded": sorted([*reply.degraded, "index"])})
        self._metrics.count_search(reply)
        self._trail.record_read(
            caller, collection, "searched", reply.search_id, request, reply.results,
            query=request.query, queries=request.queries, answerable=reply.answerable,
            reason=reply.reason,
        )  # fmt: skip
        return reply

    def read(self, caller: Caller, collection: CollectionRecord, request: ReadRequest) -> ReadReply:
        """A passage and its neighbours."""
        view, _ = open_view(self._engine.snapshot(collection), caller, collection, request)
        if not (found := view.locate([request.passage_id])):
            # The same words whether it is forbidden or absent.
            raise NotFound(
                "passage_id: there is no such passage in scope", code="passage_not_found"
            )
        nearby = range(found[0] - request.before, found[0] + request.after + 1)
        [passage] = view.fetch(found)
        passages = view.fetch([row for row in rows_of(view, passage.document_id) if row in nearby])
        self._trail.record_read(caller, collection, "read", request.passage_id, request, passages)
        return ReadReply(passages=[IndexedPassage(**vars(each)) for each in passages])

    def prepare(
        self,
        caller: Caller,
        collection: CollectionRecord,
        request: SearchRequest,
        snapshot: Snapshot | None = None,
        settings: RankingSettings | None = None,
    ) -> SearchContext:
        """An evaluation gives `snapshot` and `settings`, so that all its searches share them."""
        timer, degradation = Timer(), Degradation()
        if request.explain:
            caller.require(Action.REVIEW)
        profile = self.profile(collection, request.profile)
        allowance().check()
        judge = None  # An evaluation measures the local verdict, and sends nothing out.
        if settings is None:
            settings = self.settings(caller, profile, request.overrides)
            if settings.judge.enabled:
                own = self.profile(collection, None)
                judge = self._judge.model_for(caller, settings.judge, profile, own)
        questions = questions_of(request)
        settings = degradation.shed_load(_adjusted(settings, request, len(questions)))
        snapshot = snapshot or self._engine.snapshot(collection)

        embedder = self._models.embedder(snapshot.generation.name, snapshot.generation.revision)
        short = [each.text for each in questions if not is_long(each.text)]
        embedding = start_embedding(embedder, short, request.mode, degradation)
        view, warnings = open_view(snapshot, caller, collection, request)
        return SearchContext(
            request=request,
            profile=ProfileVersion(name=profile.name, version=profile.version),
            settings=settings,
            questions=questions,
            embedding=embedding,
            view=view,
            excluded=frozenset(view.locate(request.exclude) if request.exclude else ()),
            warnings=warnings,
            embedder=embedder,
            reranker=self.reranker(settings),
            judge=judge,
            models=self._models,
            pool=self._pool,
            timer=timer,
            degradation=degradation,
        )

    def profile(self, collection: CollectionRecord, name: str | None) -> Profile:
        return self._profiles.get(name or collection.settings.profile)

    def settings(
        self, caller: Caller, profile: Profile, overrides: dict[str, dict[str, Any]] | None
    ) -> RankingSettings:
        if overrides is None:
            return profile.settings
        caller.require(Action.REVIEW)
        settings = profile.settings.overridden(overrides)
        in_use = {name for each in self._profiles.every() for name in _rerankers(each.settings)}
        if not in_use.issuperset(_rerankers(settings)):
            caller.require(Action.ADMINISTER)  # It would be downloaded.
        return settings

    def reranker(self, settings: RankingSettings) -> Reranker | None:
        return self._models.reranker(settings.rerank.model) if settings.rerank.enabled else None

    def close(self) -> None:
        self._pool.shutdown()


def _rerankers(settings: RankingSettings) -> tuple[str, str]:
    return settings.rerank.model, settings.rerank.multilingual_model


def _adjusted(settings: RankingSettings, request: SearchRequest, questions: int) -> RankingSettings:
    rerank: dict[str, Any] = {} if request.rerank is None else {"enabled": request.rerank}
    if questions > 1:
        rerank["depth"] = math.ceil(settings.rerank.depth * _SHARED_DEPTH / questions)
    if not rerank:
        return settings
    return settings.model_copy(update={"rerank": settings.rerank.model_copy(update=rerank)})
