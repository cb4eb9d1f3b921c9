"""Runs the jobs in the store. Each collection's run oldest first, beside other collections'."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import sqlalchemy as sa

from twinrank.domain.errors import Conflict, TwinrankError, Unavailable
from twinrank.domain.jobs import Job
from twinrank.jobs.periodic import Periodic
from twinrank.jobs.setbacks import refuse_after_crashes, settle_failure
from twinrank.load import Allowance, Work, allowance, stopping
from twinrank.store import jobs
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord

Report: TypeAlias = Callable[[float], None]
"""Takes a job's progress from 0 to 1, and raises if the job should stop."""
Handler: TypeAlias = Callable[[JobRecord, Report], dict[str, Any]]

_KEEP_FINISHED = timedelta(days=7)
_POLL_SECONDS = 1
_REPORT_SECONDS = 0.5
_WAIT_SECONDS = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Kind:
    handler: Handler
    at_once: int
    threads: dict[str, threading.Thread]
    """By the collection that each is working for."""


class JobRunner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._kinds: dict[str, _Kind] = {}
        self._waker = threading.Event()
        self._dispatcher = threading.Thread(target=self._dispatch, name="jobs", daemon=True)
        self._work = Work()
        self._allowances: dict[str, Allowance] = {}
        self._leases: list[str] = []
        self._heartbeat = Periodic("lease renewal", jobs.LEASE.total_seconds() / 4, self._renew)

    def register(self, kind: str, handler: Handler, at_once: int = 4) -> None:
        """Up to `at_once` collections have a job of this kind running."""
        self._kinds[kind] = _Kind(handler, at_once, {})

    def start(self) -> None:
        if self._database.is_sqlite:
            # No other process shares this store, so every lease belongs to a dead one.
            with suppress(Unavailable), self._database.write() as connection:
                jobs.end_leases(connection)
        self._dispatcher.start()

    def submit(self, collection: CollectionRecord, kind: str, params: dict[str, Any]) -> JobRecord:
        with self._database.write() as connection:
            job = jobs.create(connection, collection, kind, params)
        self.wake()
        return job

    def wake(self) -> None:
        self._waker.set()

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
        self._interrupt(job)
        return self.get(job_id)

    def pause(self, job_id: str, paused: bool) -> JobRecord:
        with self._database.write() as connection:
            job = _stoppable(jobs.get(connection, job_id))
            if paused == job.paused:
                return job
            jobs.requeue(connection, job, timedelta(), paused=paused)
        self._interrupt(job)
        return self.get(job_id)

    @contextmanager
    def holding(self, job: JobRecord) -> Iterator[None]:
        """Keep renewing the job's lease, so that no other runner takes it."""
        self._leases.append(job.lease)
        try:
            yield
        finally:
            self._leases.remove(job.lease)

    @property
    def is_stopped(self) -> bool:
        return self._work.is_stopped

    def must_wait(self, job: JobRecord) -> bool:
        """Whether an earlier job has yet to write one of its documents. Once false, it stays so."""
        with self._database.read() as connection:
            return bool(connection.scalar(sa.select(jobs.waits_for_earlier(job.id))))

    def run_for_caller(self, job: JobRecord, may_have_to_wait: bool = True) -> dict[str, Any]:
        """Run a job in this thread. The caller gets the outcome, so no record of it is kept."""
        try:
            with self.holding(job):
                while may_have_to_wait and self.must_wait(job):
                    if self._work.is_stopped:
                        raise stopping()
                    allowance().sleep(_WAIT_SECONDS)
            return self._run(job)
        finally:
            with suppress(Unavailable), self._database.write() as connection:
                jobs.release(connection, job)
            self.wake()

    def stop(self) -> None:
        """Take no more jobs, and put those under way back in the queue."""
        self._work.stop()
        self.wake()

    def close(self) -> None:
        self.stop()
        if self._dispatcher.is_alive():
            self._dispatcher.join()
        for kind in self._kinds.values():
            for thread in list(kind.threads.values()):
                thread.join()
        self._heartbeat.close()

    def _interrupt(self, job: JobRecord) -> None:
        """A runner in another process finds out at its next report."""
        if running := self._allowances.get(job.lease):
            running.abandon(jobs.lost())
        self.wake()

    def _renew(self) -> None:
        if leases := set(self._leases):
            with self._database.write_rows() as connection:
                jobs.renew(connection, leases)

    def _dispatch(self) -> None:
        while not self._work.is_stopped:
            self._waker.clear()
            try:
                started = [self._start_next(name, kind) for name, kind in self._kinds.items()]
            except TwinrankError as error:
                log.warning("The jobs are held up: %s", error.detail)
                started = []
            if not any(started):
                self._waker.wait(_POLL_SECONDS)

    def _start_next(self, name: str, kind: _Kind) -> bool:
        if len(busy := list(kind.threads)) >= kind.at_once:
            return False
        with self._database.read() as connection:
            if connection.scalar(jobs.claimable(name, busy)) is None:
                return False
        with self._database.write_rows() as connection:
            job = jobs.claim(connection, name, busy)
        if job:
            thread = threading.Thread(target=self._serve, args=[job], name=name, daemon=True)
            kind.threads[job.collection_id] = thread
            thread.start()
        return job is not None

    def _serve(self, job: JobRecord) -> None:
        result, failure = None, None
        try:
            with self._work.doing(Allowance(tenant=job.collection, is_bulk=True)):
                refuse_after_crashes(job)
                result = self._run(job)
        except TwinrankError as error:
            failure = error
        try:
            with self._database.write() as connection:
                if failure:
                    settle_failure(connection, job, failure, is_stopping=self._work.is_stopped)
                else:
                    jobs.finish(connection, job, "succeeded", result)
                jobs.forget_finished(connection, before=datetime.now(UTC) - _KEEP_FINISHED)
        except TwinrankError as error:
            log.warning("The end of job %s could not be stored: %s", job.id, error.detail)
        finally:
            del self._kinds[job.kind].threads[job.collection_id]
            self.wake()

    def _run(self, job: JobRecord) -> dict[str, Any]:
        reported, budget = time.monotonic(), allowance()

        def report(progress: float) -> None:
            nonlocal reported
            budget.check()
            if time.monotonic() - reported > _REPORT_SECONDS:
                with self._database.write_rows() as connection:
                    jobs.advance(connection, job, progress)
                reported = time.monotonic()

        self._allowances[job.lease] = budget
        try:
            # A job with a result committed just before its runner died.
            if job.result is not None:
                return job.result
            with self.holding(job):
                return self._kinds[job.kind].handler(job, report)
        except TwinrankError:
            raise
        except Exception as error:
            log.exception("Job %s failed", job.id)
            raise Unavailable(
                f"the {job.kind} failed ({type(error).__name__}); the server's log has the cause",
                code="job_failed",
            ) from error
        finally:
            del self._allowances[job.lease]


def _stoppable(job: JobRecord) -> JobRecord:
    if job.is_finished or job.result is not None:
        raise Conflict("the job has finished", code="job_finished")
    if job.tally is not None:
        raise Conflict("the job is storing its documents, and must finish", code="job_storing")
    return job
