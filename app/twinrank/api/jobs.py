"""Routes for jobs, and waiting for a job within a request."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from twinrank.api.guards import TheCaller, TheService, needs
from twinrank.auth.caller import Action, Caller
from twinrank.domain.errors import Conflict
from twinrank.domain.jobs import Job, JobList, JobPatch
from twinrank.domain.shapes import Name
from twinrank.ingest.writes import UPSERT
from twinrank.jobs.runner import JobRunner
from twinrank.load import allowance
from twinrank.service import Service
from twinrank.store import jobs
from twinrank.store.jobs import JobRecord
from twinrank.upkeep.compaction import COMPACTION
from twinrank.upkeep.reindex import REINDEX

router = APIRouter(prefix="/jobs", tags=["Jobs"], dependencies=needs(Action.READ))


CollectionInQuery = Annotated[Name, Query(openapi_examples={"demo": {"value": "demo"}})]

_REQUIRED_ACTION = {UPSERT: Action.WRITE, REINDEX: Action.ADMINISTER, COMPACTION: Action.ADMINISTER}

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5


def _reachable(service: Service, caller: Caller, job_id: str) -> Job:
    job = service.jobs.get(job_id)
    if not caller.reaches(job.collection):
        raise jobs.missing(job_id)
    # A key with a fixed filter may not learn of documents outside it.
    if caller.grant.filter and job.params.get("actor", caller.actor) != caller.actor:
        raise jobs.missing(job_id)
    if job.kind != UPSERT:
        caller.require(Action.REVIEW)
    return job


@router.get("")
def list_jobs(service: TheService, caller: TheCaller, collection: CollectionInQuery) -> JobList:
    """A collection's unfinished jobs, oldest first."""
    caller.require(Action.READ, collection)
    return JobList(jobs=service.jobs.unfinished(service.collections.record(collection)))


@router.get("/{id}")
def get_job(service: TheService, caller: TheCaller, id: str) -> Job:
    """Its status and progress, then its result or error. Finished jobs are kept for a week."""
    return _reachable(service, caller, id)


@router.delete("/{id}")
def cancel_job(service: TheService, caller: TheCaller, id: str) -> Job:
    """A cancelled job changes nothing."""
    _require_control(service, caller, id)
    return service.jobs.cancel(id)


@router.patch("/{id}")
def pause_job(service: TheService, caller: TheCaller, id: str, patch: JobPatch) -> Job:
    """Pauses a reindex, or resumes it."""
    if _require_control(service, caller, id).kind != REINDEX:
        raise Conflict("only a reindex can be paused; cancel this job instead")
    return service.jobs.pause(id, patch.paused)


def _require_control(service: Service, caller: Caller, job_id: str) -> Job:
    job = _reachable(service, caller, job_id)
    caller.require(_REQUIRED_ACTION.get(job.kind, Action.REVIEW))
    return job


async def outcome_of(runner: JobRunner, job: JobRecord, request: Request) -> dict[str, Any]:
    """Run the job and return its result. Waiting for earlier jobs holds no thread or slot."""
    with runner.holding(job):
        if must_wait := await run_in_threadpool(runner.must_wait, job):
            async with request.state.suspended():
                pause = _FIRST_PAUSE_SECONDS
                while must_wait and allowance().remaining() and not runner.is_stopped:
                    await asyncio.sleep(pause)
                    pause = min(1.2 * pause, _LONGEST_PAUSE_SECONDS)
                    must_wait = await run_in_threadpool(runner.must_wait, job)
        return await run_in_threadpool(runner.run_for_caller, job, must_wait)
