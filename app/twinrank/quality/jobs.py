"""Evaluation and tuning as jobs, run with the rights of the caller who asked."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from twinrank.auth.caller import Caller
from twinrank.domain.evaluation import EvaluationRequest, TuningRequest
from twinrank.domain.jobs import Job
from twinrank.domain.profiles import Profile, ProfileVersion, RankingSettings
from twinrank.engine.protocol import Engine
from twinrank.ingest.collections import Collections
from twinrank.jobs.runner import JobRunner, Report
from twinrank.quality.trials import Trial, run_trials
from twinrank.search.searcher import Searcher
from twinrank.store.jobs import JobRecord

EVALUATION = "evaluation"
TUNING = "tuning"

_RETRIEVAL_SHARE = 0.2


class _Params(BaseModel):
    caller: Caller
    request: EvaluationRequest | TuningRequest
    profile: ProfileVersion
    settings: RankingSettings


class QualityJobs:
    def __init__(
        self, collections: Collections, engine: Engine, searcher: Searcher, runner: JobRunner
    ) -> None:
        self._collections = collections
        self._engine = engine
        self._searcher = searcher
        self._runner = runner
        runner.register(EVALUATION, self._evaluate)
        runner.register(TUNING, self._tune)

    def submit(self, kind: str, caller: Caller, collection: str, request: EvaluationRequest) -> Job:
        record = self._collections.record(collection)
        profile: Profile = self._searcher.profile(record, request.profile)
        params = _Params(
            caller=caller,
            request=request,
            profile=ProfileVersion(name=profile.name, version=profile.version),
            settings=self._searcher.settings(caller, profile, request.overrides),
        )
        return self._runner.submit(record, kind, params.model_dump(mode="json"))

    # scipy and scikit-learn take a second to import, so a server that only searches never does.

    def _evaluate(self, job: JobRecord, report: Report) -> dict[str, Any]:
        from twinrank.quality.evaluation import evaluate

        params = _Params.model_validate(job.params)
        trials = self._trials(job, params, params.settings, report)
        evaluation = evaluate(job.collection, params.profile, params.settings, trials)
        return evaluation.model_dump(mode="json")

    def _tune(self, job: JobRecord, report: Report) -> dict[str, Any]:
        from twinrank.quality.tuning import deepest, tune, tune_for_wrong

        params = _Params.model_validate(job.params)
        request = params.request
        if isinstance(request, TuningRequest) and request.max_wrong is not None:
            return tune_for_wrong(
                job.collection,
                params.profile,
                params.settings,
                self._trials(job, params, params.settings, report),
                request.max_wrong,
                request.confidence_level,
            ).model_dump(mode="json")
        share = _RETRIEVAL_SHARE
        trials = list(
            self._trials(job, params, deepest(params.settings), lambda p: report(p * share))
        )
        tuning = tune(
            job.collection,
            params.profile,
            params.settings,
            trials,
            lambda progress: report(share + progress * (1 - share)),
        )
        return tuning.model_dump(mode="json")

    def _trials(
        self, job: JobRecord, params: _Params, settings: RankingSettings, report: Report
    ) -> Iterator[Trial]:
        collection, questions = self._collections.record(job.collection), params.request.questions
        # One snapshot for all, or under writes a tuning would keep another for each question.
        snapshot = self._engine.snapshot(collection)
        trials = run_trials(
            self._searcher, snapshot, params.caller, collection, questions, settings
        )
        for done, trial in enumerate(trials):
            report(done / len(questions))
            yield trial
