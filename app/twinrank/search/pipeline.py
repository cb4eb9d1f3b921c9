"""One search, from a caller's request to the reply."""

import math
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass
from typing import Any

from twinrank.auth.caller import Action, Caller
from twinrank.auth.trail import Trail
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile, ProfileVersion, RankingSettings
from twinrank.domain.search import Answer, ReadReply, ReadRequest, SearchReply, SearchRequest
from twinrank.index.indexes import Indexes
from twinrank.index.snapshot import Snapshot
from twinrank.load import allowance, searches
from twinrank.metrics import Metrics
from twinrank.models.base import Reranker
from twinrank.models.registry import Models
from twinrank.profiles.catalog import Profiles
from twinrank.search import context
from twinrank.search.candidates import Quota
from twinrank.search.history import standalone
from twinrank.search.inquiry import Inquiry
from twinrank.search.ranking import Ranking
from twinrank.search.reading import read_around
from twinrank.search.results import result_of
from twinrank.search.retrieval import Retriever
from twinrank.search.scope import open_scope
from twinrank.search.selection import hits_of, merge
from twinrank.search.stopwatch import Stopwatch
from twinrank.search.verdict import unmatched_identifiers
from twinrank.store.collections import CollectionRecord

# Made only as they are needed. With too few, one collection's searches would hold up another's.
_FAN_OUT_THREADS = 1024
_BUDGET_CHOICES = 8
_SHARED_DEPTH = 1.2
_RERANK_LESS, _RERANK_NOTHING = 1 / 4, 1 / 2


@dataclass(frozen=True)
class Search:
    """A reply, with the working that led to it for its first query."""

    settings: RankingSettings
    inquiry: Inquiry
    ranking: Ranking
    reply: SearchReply


class Pipeline:
    def __init__(
        self, indexes: Indexes, models: Models, profiles: Profiles, trail: Trail, metrics: Metrics
    ) -> None:
        self._snapshot_of: Callable[[CollectionRecord], Snapshot] = indexes.snapshot
        self._indexes = indexes
        self._metrics = metrics
        self._models = models
        self._profiles = profiles
        self._trail = trail
        self._fan_out = ThreadPoolExecutor(_FAN_OUT_THREADS, "fan-out")

    def search(
        self, caller: Caller, collection: CollectionRecord, request: SearchRequest
    ) -> SearchReply:
        with searches.one_more():
            reply = self.run(caller, collection, request).reply
        self._metrics.count_search(reply)
        self._trail.record_read(
            caller, collection, "searched", reply.search_id, request, reply.results,
            query=request.query, queries=request.queries, answerable=reply.answerable,
        )  # fmt: skip
        return reply

    def read(self, caller: Caller, collection: CollectionRecord, request: ReadRequest) -> ReadReply:
        scope, _ = open_scope(self._snapshot_of(collection), caller, collection, request)
        passages = read_around(scope, request)
        self._trail.record_read(caller, collection, "read", request.passage_id, request, passages)
        return ReadReply(passages=[IndexedPassage(**vars(each)) for each in passages])

    def run(self, caller: Caller, collection: CollectionRecord, request: SearchRequest) -> Search:
        stopwatch = Stopwatch()
        if request.explain:
            caller.require(Action.REVIEW)
        profile = self.profile(collection, request.profile)
        allowance().check()
        settings = _adjusted(self.settings(caller, profile, request.overrides), request)
        settings = _eased(settings, stopwatch)
        inquiries, warnings = self.inquire(caller, collection, request, settings, stopwatch)
        rankings = self._rank(inquiries, settings, request)

        count = _choices(request)
        lists = [
            hits_of(n, *each, count) for n, each in enumerate(zip(inquiries, rankings, strict=True))
        ]
        hits = merge(lists, count, request.per_document)
        hits = [hit for hit in hits if hit.score >= (request.min_score or 0)]
        fitted = None
        if request.max_tokens is not None:
            generation = inquiries[0].scope.generation
            tokenizer = self._models.tokenizer(generation.name, generation.revision)

            def tokens(text: str) -> int:
                # Only the batch call lets go of the GIL.
                return len(tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])

            hits, fitted = context.fit(hits, request.limit, request.max_tokens, tokens)

        if self._indexes.failure_of(collection):
            stopwatch.degraded.add("index")
        threshold, passages = settings.abstention.threshold, [hit.passage for hit in hits]
        # A verdict is on what is returned, not on what was found and then left out.
        returned = {hit.row for hit in hits}
        answers = []
        for number, query in enumerate((request.query, *request.queries)):
            confidence = max((hit.score for hit in lists[number] if hit.row in returned), default=0)
            answerable = bool(hits) and confidence >= threshold
            answers.append(Answer(query=query, answerable=answerable, confidence=confidence))
        questions = [inquiry.question for inquiry in inquiries]
        unmatched = (code for each in questions for code in unmatched_identifiers(each, passages))
        reply = SearchReply(
            results=[result_of(hit, request) for hit in hits],
            answerable=any(answer.answerable for answer in answers),
            confidence=max(answer.confidence for answer in answers),
            answers=answers if request.queries else None,
            context=fitted,
            unmatched_identifiers=list(dict.fromkeys(unmatched)),
            corrections={typed: read for q in questions for typed, read in q.corrections.items()},
            degraded=sorted(stopwatch.degraded),
            warnings=warnings,
            search_id=uuid.uuid4().hex,
            profile=ProfileVersion(name=profile.name, version=profile.version),
            took_ms=stopwatch.timings(),
        )
        return Search(settings, inquiries[0], rankings[0], reply)

    def inquire(
        self,
        caller: Caller,
        collection: CollectionRecord,
        request: SearchRequest,
        settings: RankingSettings,
        stopwatch: Stopwatch,
    ) -> tuple[list[Inquiry], list[str]]:
        """The candidates for each query, and warnings about the request."""
        snapshot = self._snapshot_of(collection)
        embedder = self._models.embedder(snapshot.generation.name, snapshot.generation.revision)
        quota = Quota(_choices(request), request.per_document)
        retriever = Retriever(embedder, self._fan_out, settings, quota, request.mode, stopwatch)
        queries = [standalone(request.query, request.history), *request.queries]
        # Embedding takes longest, so it starts before the scope is worked out.
        embedding = retriever.start_embedding(queries)
        scope, warnings = open_scope(snapshot, caller, collection, request)
        scope = scope.without_passages(request.exclude)
        return retriever.inquire(scope, queries, embedding), warnings

    def over(self, snapshot: Snapshot) -> "Pipeline":
        """The same pipeline, searching this snapshot whatever the collection."""
        other = copy(self)
        other._snapshot_of = lambda _: snapshot
        return other

    def pinned(self, collection: CollectionRecord) -> "Pipeline":
        return self.over(self._snapshot_of(collection))

    def profile(self, collection: CollectionRecord, name: str | None) -> Profile:
        return self._profiles.get(name or collection.settings.profile)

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

    def reranker(self, settings: RankingSettings) -> Reranker | None:
        return self._models.reranker(settings.rerank.model) if settings.rerank.enabled else None

    def close(self) -> None:
        self._fan_out.shutdown()

    def _rank(
        self, inquiries: list[Inquiry], settings: RankingSettings, request: SearchRequest
    ) -> list[Ranking]:
        reranker = self.reranker(settings)
        quota = Quota(math.ceil(_choices(request) / len(inquiries)), request.per_document)
        others = [
            self._fan_out.submit(copy_context().run, each.rank, settings, quota, reranker)
            for each in inquiries[1:]
        ]
        return [inquiries[0].rank(settings, quota, reranker), *(each.result() for each in others)]


def _choices(request: SearchRequest) -> int:
    """How many hits to choose among. A budget may prefer a short one from further down."""
    return request.limit if request.max_tokens is None else max(request.limit, _BUDGET_CHOICES)


def _adjusted(settings: RankingSettings, request: SearchRequest) -> RankingSettings:
    rerank: dict[str, Any] = {} if request.rerank is None else {"enabled": request.rerank}
    if request.queries:
        # Several queries share the reranker's time, as they share the places in the reply.
        rerank["depth"] = math.ceil(
            settings.rerank.depth * _SHARED_DEPTH / (1 + len(request.queries))
        )
    if not rerank:
        return settings
    return settings.model_copy(update={"rerank": settings.rerank.model_copy(update=rerank)})


def _eased(settings: RankingSettings, stopwatch: Stopwatch) -> RankingSettings:
    """As the server fills up, rerank less, and then not at all."""
    pressure = allowance().pressure
    if not settings.rerank.enabled or pressure <= _RERANK_LESS:
        return settings
    stopwatch.degraded.add("rerank")
    less = {"depth": 1} if pressure <= _RERANK_NOTHING else {"enabled": False}
    return settings.with_values({f"rerank.{key}": value for key, value in less.items()})
