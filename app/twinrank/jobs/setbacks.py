"""Retries or fails a job after an error or a crash. Progress resets both counts."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from twinrank.domain.errors import STORE_UNAVAILABLE, TwinrankError, Unavailable
from twinrank.domain.jobs import JobError
from twinrank.load import POSTPONED
from twinrank.store import jobs
from twinrank.store.jobs import JobRecord

MOST_CRASHES = 3
MOST_ATTEMPTS = 10

_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 3, 300
# The operator can fix these, and a retry is cheap, so they are retried without limit.
_LOCAL_ERRORS = (STORE_UNAVAILABLE, "index_failed", "disk_full")
_MODEL_SERVER_ERROR = "model_server_unavailable"

log = logging.getLogger(__name__)


def refuse_after_crashes(job: JobRecord) -> None:
    if job.crashes >= MOST_CRASHES and job.result is None:
        raise Unavailable(
            f"its runner died {job.crashes} times at the same point, perhaps out of memory; "
            "send less at once, or give the server more",
            code="job_crashed",
        )


def settle_failure(
    connection: sa.Connection, job: JobRecord, failure: TwinrankError, *, is_stopping: bool
) -> None:
    """Queue the job again, with its `error` set, if the failure may be temporary. Else fail it."""
    error = JobError(status=failure.status, code=failure.code, detail=failure.detail)
    if failure.code == POSTPONED:
        delay = timedelta(seconds=0 if is_stopping else _FIRST_DELAY_SECONDS)
        return jobs.requeue(connection, job, delay)
    attempts = jobs.failed_attempts(connection, job) + (failure.code == _MODEL_SERVER_ERROR)
    if failure.code in _LOCAL_ERRORS:
        seconds = _FIRST_DELAY_SECONDS
    elif failure.code == _MODEL_SERVER_ERROR and attempts < MOST_ATTEMPTS:
        backoff = min(_FIRST_DELAY_SECONDS * 2 ** (attempts - 1), _LONGEST_DELAY_SECONDS)
        seconds = max(backoff, failure.retry_after)
    else:
        if isinstance(failure, Unavailable):
            log.error("Job %s has failed: %s", job.id, failure.detail)
        return jobs.finish(connection, job, "failed", error=error)
    if error != job.error:
        log.warning("Job %s will be tried again: %s", job.id, failure.detail)
    values = {"failed_attempts": attempts, "error": error.model_dump()}
    return jobs.requeue(connection, job, timedelta(seconds=seconds), **values)
