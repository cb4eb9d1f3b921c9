"""Re-embeds a collection in the background, compares, and switches in one transaction."""

import math
import time
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.auth.caller import Caller
from twinrank.domain.errors import Conflict
from twinrank.domain.evaluation import Comparison, Evaluation
from twinrank.domain.jobs import Job
from twinrank.domain.profiles import RankingSettings
from twinrank.domain.reindex import ReindexRequest, ReindexResult
from twinrank.engine.protocol import Engine, Snapshot, write_through
from twinrank.ingest.collections import Collections, room_in
from twinrank.ingest.preparation import Preparer
from twinrank.jobs.runner import JobRunner, Report
from twinrank.load import allowance, postponed
from twinrank.models.registry import Models
from twinrank.quality.trials import run_trials
from twinrank.search.searcher import Searcher
from twinrank.store import collections, documents, generations, jobs, trail
from twinrank.store.collections import CollectionRecord, Generation
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord
from twinrank.upkeep.staging import Staging

REINDEX = "reindex"

_FEW_CHANGES = 10
_MOST_PASSES = 8
_SAMPLE_PASSAGES = 32
_WORSE = 0.005
_TUNED_SECTIONS = ("fusion.", "rerank.weight", "abstention.")


class _Params(BaseModel):
    caller: Caller
    request: ReindexRequest
    target: Generation


class _Pace:
    """Reports a reindex's progress, and holds it to its rate and its window."""

    def __init__(self, request: ReindexRequest, engine: Engine, report: Report) -> None:
        self._request, self._engine, self._report = request, engine, report
        self._due, self._reached = time.monotonic(), 0.0
        self(0, 0)

    def __call__(self, share: float, embedded: int) -> None:
        self._engine.require_room()
        if not self._request.may_run_at(datetime.now(UTC)):
            raise postponed("it is outside the window")
        rate = self._request.passages_per_second or math.inf
        self._due = max(self._due, time.monotonic() - 1) + embedded / rate
        self._reached = max(self._reached, share)
        self._report(self._reached)
        while (early := self._due - time.monotonic()) > 0:
            allowance().sleep(min(early, 0.5))
            self._report(self._reached)


class Reindexer:
    def __init__(
        self,
        database: Database,
        engine: Engine,
        models: Models,
        catalogue: Collections,
        searcher: Searcher,
        runner: JobRunner,
    ) -> None:
        self._database, self._engine, self._models = database, engine, models
        self._catalogue, self._searcher, self._runner = catalogue, searcher, runner
        # A throttled one mostly sleeps, so many may run at once.
        runner.register(REINDEX, self._run, at_once=64)

    def submit(self, caller: Caller, name: str, request: ReindexRequest) -> Job:
        collection = self._catalogue.record(name)
        wanted = None if request.rollback else self._catalogue.generation_after(collection, request)
        with self._database.write() as connection:
            collection = collections.refresh(connection, collection)
            self._require_idle(connection, collection)
            if wanted is None:
                target = generations.previous(connection, collection)
            else:
                target = (
                    wanted
                    if request.estimate
                    else generations.stage(connection, collection, wanted)
                )
            params = _Params(caller=caller, request=request, target=target)
            job = jobs.create(connection, collection, REINDEX, params.model_dump(mode="json"))
        self._runner.wake()
        return job

    def drop_old(self, caller: Caller, name: str) -> None:
        with self._database.write() as connection:
            collection = collections.get(connection, name)
            self._require_idle(connection, collection)
            generations.drop_others(connection, collection, keep_previous=False)
            trail.record(
                connection, caller.actor, "collection", "old vectors dropped", name, {}, name
            )

    def _require_idle(self, connection: sa.Connection, collection: CollectionRecord) -> None:
        for job in jobs.unfinished(connection, collection):
            if job.kind == REINDEX:
                raise Conflict(
                    f"the reindex {job.id} is under way; cancel it first", code="reindex_running"
                )

    def _run(self, job: JobRecord, report: Report) -> dict[str, Any]:
        params, collection = (
            _Params.model_validate(job.params),
            self._catalogue.record(job.collection),
        )
        request, target = params.request, params.target
        preparer = Preparer(self._models, target)
        result = ReindexResult(
            switched=False, embedding_model=target.name, warnings=self._warnings(collection, target)
        )
        if request.estimate:
            seconds = self._estimate(collection, preparer, request)
            return result.model_dump() | {"estimated_seconds": seconds}

        pace = _Pace(request, self._engine, report)
        staging = Staging(collection, target, preparer)
        for _ in range(_MOST_PASSES):
            if staging.advance(self._database.read, self._database.write, pace) <= _FEW_CHANGES:
                break
        if request.questions:
            comparison = self._compare(params, collection, staging)
            result = result.model_copy(update={"comparison": comparison})
            if comparison and comparison.gain < -_WORSE and not request.force:
                return result.model_dump()
            staging.advance(self._database.read, self._database.write, pace)
        outcome = result.model_dump() | {"switched": True}
        with write_through(self._database, self._engine, collection) as connection:
            staging.install(connection, params.caller.actor)
            generations.switch(connection, collections.refresh(connection, collection), target)
            detail = {"before": collection.generation.model_dump(), "after": target.model_dump()}
            trail.record(
                connection,
                params.caller.actor,
                "collection",
                "reindexed",
                collection.name,
                detail,
                collection.name,
            )
            jobs.settle(connection, job, outcome)
        return outcome

    def _estimate(
        self, collection: CollectionRecord, preparer: Preparer, request: ReindexRequest
    ) -> float:
        """From the time that a sample of the text takes."""
        with self._database.read() as connection:
            ids = documents.changed_since(connection, collection, 0)
            sample = documents.load(
                connection, collection, ids[:: len(ids) // _SAMPLE_PASSAGES + 1]
            )
            total = collections.describe(connection, collection).passages
        cut = [preparer.chunk(each.document) for each in sample.values()]
        batches = preparer.embed_missing(cut, (), _SAMPLE_PASSAGES)
        start = time.monotonic()
        embedded = sum(map(len, islice(batches, 2)))
        if not embedded:
            return 0
        rate = min(embedded / (time.monotonic() - start), request.passages_per_second or math.inf)
        growth = sum(len(each.passages) for each in cut) / sum(
            len(e.passages) for e in sample.values()
        )
        return total * growth / rate

    def _compare(
        self, params: _Params, collection: CollectionRecord, staging: Staging
    ) -> Comparison | None:
        from twinrank.quality import regression
        from twinrank.quality.evaluation import evaluate

        profile, questions = self._searcher.profile(collection, None), params.request.questions

        def on(snapshot: Snapshot) -> Evaluation:
            trials = run_trials(
                self._searcher, snapshot, params.caller, collection, questions, profile.settings
            )
            return evaluate(collection.name, profile, profile.settings, trials)

        with staging.preview(self._database, self._engine) as preview:
            return regression.check(
                questions, on(self._engine.catch_up(collection)), on(preview)
            ).ranking

    def _warnings(self, collection: CollectionRecord, target: Generation) -> list[str]:
        if (old := collection.generation.name) == target.name:
            return []
        profile = self._searcher.profile(collection, None)
        tuned = [
            key
            for key in RankingSettings().differences(profile.settings)
            if key.startswith(_TUNED_SECTIONS)
        ]
        warnings = [
            f"Scores shift with the model: check any min_score that callers chose for {old}."
        ]
        if tuned:
            warnings.append(
                f"The profile {profile.name} has {', '.join(tuned)} set for {old}; tune it."
            )
        room = room_in(self._models.embedder(target.name, target.revision).card)
        if target.max_tokens > room:
            warnings.append(
                f"{target.name} reads only the start of a passage of over {room} tokens."
            )
        return warnings
