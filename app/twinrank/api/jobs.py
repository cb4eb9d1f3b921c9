"""Routes for jobs."""

from fastapi import APIRouter

from twinrank.api.guards import TheCaller, TheService, needs
from twinrank.auth.caller import Action, Caller
from twinrank.domain.jobs import Job
from twinrank.ingest.upserts import UPSERT
from twinrank.service import Service
from twinrank.store import jobs

router = APIRouter(prefix="/jobs", tags=["Jobs"], dependencies=needs(Action.READ))


def _reachable(service: Service, caller: Caller, job_id: str) -> Job:
    job = service.jobs.get(job_id)
    if not caller.reaches(job.collection):
        raise jobs.missing(job_id)
    if job.kind != UPSERT:
        caller.require(Action.REVIEW)
    return job


@router.get("/{id}")
def get_job(service: TheService, caller: TheCaller, id: str) -> Job:
    """Its status and progress, then its result or error. Finished jobs are kept for a week."""
    return _reachable(service, caller, id)


@router.delete("/{id}")
def cancel_job(service: TheService, caller: TheCaller, id: str) -> Job:
    """A cancelled job changes nothing."""
    job = _reachable(service, caller, id)
    caller.require(Action.WRITE if job.kind == UPSERT else Action.REVIEW)
    return service.jobs.cancel(id)
