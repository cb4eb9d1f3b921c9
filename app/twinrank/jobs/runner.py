"""Runs the jobs in the store: a thread for each kind, oldest first."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from twinrank.domain.errors import STORE_UNAVAILABLE, Conflict, TwinrankError, Unavailable
from twinrank.domain.jobs import Job, JobError
from twinrank.jobs.periodic import Periodic
from twinrank.store import jobs
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord

Report: TypeAlias = Callable[[float], None]
"""Takes a job's progress from 0 to 1, and raises if the job should stop."""
Handler: TypeAlias = Callable[[JobRecord, Report], dict[str, Any]]

_KEEP_FINISHED = timedelta(days=7)
_RETRY = timedelta(seconds=3)
_POLL_SECONDS = 1
_REPORT_SECONDS = 0.5
# An accepted job is not failed for what will pass.
_PASSING = (STORE_UNAVAILABLE, "index_failed", "disk_full", "model_server_unavailable", "postponed")

log = logging.getLogger(__name__)


def postponed(reason: str) -> Unavailable:
    """Raised by a job that should be taken up again later."""
    return Unavailable(reason, code="postponed")


class JobRunner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._handlers: dict[str, Handler] = {}
        self._wakers: dict[str, threading.Event] = {}
        self._threads: list[threading.Thread] = []
        self._leases: set[str] = set()
        self._heartbeat = Periodic("lease renewal", jobs.LEASE.total_seconds() / 4, self._renew)
        self._closing = False

    def register(self, kind: str, handler: Handler) -> None:
        self._handlers[kind] = handler
        self._wakers[kind] = threading.Event()

    def start(self) -> None:
        if self._database.is_sqlite:
            # No other process shares this store, so every lease is a dead one's.
            with suppress(Unavailable), self._database.write() as connection:
                jobs.end_leases(connection)
        for kind in self._handlers:
            thread = threading.Thread(target=self._serve, args=[kind], name=kind, daemon=True)
            self._threads.append(thread)
            thread.start()

    def submit(self, collection: CollectionRecord, kind: str, params: dict[str, Any]) -> JobRecord:
        with self._database.write() as connection:
            job = jobs.create(connection, collection, kind, params)
        self.wake(kind)
        return job

    def wake(self, kind: str) -> None:
        self._wakers[kind].set()

    def get(self, job_id: str) -> JobRecord:
        with self._database.read() as connection:
            return jobs.get(connection, job_id)

    def unfinished(self, collection: CollectionRecord) -> list[Job]:
        with self._database.read() as connection:
            return jobs.unfinished(connection, collection)

    def cancel(self, job_id: str) -> JobRecord:
        with self._database.write() as connection:
            job = jobs.get(connection, job_id)
            if job.status != "cancelled":
                jobs.finish(connection, _stoppable(job), "cancelled")
            return jobs.get(connection, job_id)

    def pause(self, job_id: str, paused: bool) -> JobRecord:
        with self._database.write() as connection:
            job = _stoppable(jobs.get(connection, job_id))
            if paused != job.paused:
                jobs.requeue(connection, job, timedelta(), paused=paused)
            return jobs.get(connection, job_id)

    def run_for_caller(self, job: JobRecord) -> dict[str, Any]:
        """Run a job in this thread. The caller gets the outcome, so no record of it is kept."""
        try:
            return self._run(job)
        finally:
            with suppress(Unavailable), self._database.write() as connection:
                jobs.delete(connection, job)

    def close(self) -> None:
        self._closing = True
        for waker in self._wakers.values():
            waker.set()
        for thread in self._threads:
            thread.join()
        self._heartbeat.close()

    def _renew(self) -> None:
        if leases := list(self._leases):
            with self._database.write_rows() as connection:
                jobs.renew(connection, leases)

    def _serve(self, kind: str) -> None:
        while not self._closing:
            self._wakers[kind].clear()
            try:
                if self._run_next(kind):
                    continue
            except TwinrankError as error:
                log.warning("The %s queue is held up: %s", kind, error.detail)
            self._wakers[kind].wait(_POLL_SECONDS)

    def _run_next(self, kind: str) -> bool:
        with self._database.read() as connection:
            if connection.scalar(jobs.claimable(kind)) is None:
                return False
        with self._database.write_rows() as connection:
            job = jobs.claim(connection, kind)
        if job is None:
            return False
        result, failure = None, None
        try:
            result = self._run(job)
        except TwinrankError as error:
            failure = JobError(status=error.status, code=error.code, detail=error.detail)
        with self._database.write() as connection:
            if failure and failure.code in _PASSING:
                jobs.requeue(connection, job, timedelta() if self._closing else _RETRY)
            else:
                jobs.finish(connection, job, "failed" if failure else "succeeded", result, failure)
            jobs.forget_finished(connection, before=datetime.now(UTC) - _KEEP_FINISHED)
        return True

    def _run(self, job: JobRecord) -> dict[str, Any]:
        reported = time.monotonic()

        def report(progress: float) -> None:
            nonlocal reported
            if self._closing:
                raise postponed("the server is stopping; try again")
            if time.monotonic() - reported > _REPORT_SECONDS:
                with self._database.write_rows() as connection:
                    jobs.update(connection, job, progress=progress)
                reported = time.monotonic()

        self._leases.add(job.lease)
        try:
            # A job with a result committed just before its runner died.
            return self._handlers[job.kind](job, report) if job.result is None else job.result
        except TwinrankError:
            raise
        except Exception as error:
            log.exception("Job %s failed", job.id)
            raise Unavailable(
                f"the {job.kind} failed ({type(error).__name__}); the server's log has the cause",
                code="job_failed",
            ) from error
        finally:
            self._leases.discard(job.lease)


def _stoppable(job: JobRecord) -> JobRecord:
    if job.is_finished or job.result is not None:
        raise Conflict("the job has finished", code="job_finished")
    return job
