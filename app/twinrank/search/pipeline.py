"""One search, from a caller's request to the reply."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from twinrank.auth.caller import Action, Caller
from twinrank.domain.profiles import ProfileVersion
from twinrank.domain.search import SearchReply, SearchRequest
from twinrank.index.indexes import Indexes
from twinrank.models.registry import Models
from twinrank.profiles.catalog import Profiles
from twinrank.search.inquiry import Inquiry
from twinrank.search.results import select
from twinrank.search.retrieval import retrieve
from twinrank.search.scope import open_scope
from twinrank.search.stopwatch import Stopwatch
from twinrank.store.collections import CollectionRecord

_FAN_OUT_THREADS = 16


class Pipeline:
    def __init__(self, indexes: Indexes, models: Models, profiles: Profiles) -> None:
        self._indexes = indexes
        self._models = models
        self._profiles = profiles
        self._fan_out = ThreadPoolExecutor(_FAN_OUT_THREADS, "dense")

    def search(
        self, caller: Caller, collection: CollectionRecord, request: SearchRequest
    ) -> SearchReply:
        stopwatch = Stopwatch()
        if request.explain or request.overrides is not None:
            caller.require(Action.REVIEW)
        profile = self._profiles.get(request.profile or collection.settings.profile)
        settings = profile.settings
        if request.overrides:
            settings = settings.overridden(request.overrides)
        scope = open_scope(self._indexes, caller, collection, request)
        embedder = self._models.embedder(collection.generation.name, collection.generation.revision)
        question, candidates = retrieve(
            request.query,
            scope,
            request.mode,
            max(settings.retrieval.depth, request.limit),
            lambda text: embedder.embed_queries([text])[0],
            self._fan_out,
            stopwatch,
        )
        inquiry = Inquiry(question, candidates, scope, embedder.card, stopwatch)
        reranks = settings.rerank.enabled if request.rerank is None else request.rerank
        reranker = self._models.reranker(settings.rerank.model) if reranks else None
        results = select(inquiry, inquiry.rank(settings, request.limit, reranker), request)
        return SearchReply(
            results=results,
            search_id=uuid.uuid4().hex,
            profile=ProfileVersion(name=profile.name, version=profile.version),
            took_ms=stopwatch.timings(),
        )

    def close(self) -> None:
        self._fan_out.shutdown()
