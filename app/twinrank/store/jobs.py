"""The one table of jobs. A running job is leased, so it outlives the process that took it."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from twinrank.domain import limits
from twinrank.domain.errors import Conflict, NotFound, Unavailable
from twinrank.domain.jobs import Job, JobError, JobStatus
from twinrank.store import collections as collection_store
from twinrank.store.collections import CollectionRecord
from twinrank.store.schema import collections, jobs, pending_documents

LEASE = timedelta(seconds=15)
NO_SETBACKS = {"crashes": 0, "failed_attempts": 0, "error": None}


class JobRecord(Job):
    collection_id: str
    ticket: int
    """Its place among the collection's jobs, in the order they were accepted."""
    lease: str
    """New at each claim, so a runner that lost the job can no longer write for it."""
    params: dict[str, Any]
    crashes: int
    """How often its runner has died since it last made progress."""
    tally: dict[str, int] | None
    """The counts so far of a load that is stored in parts. Such a load cannot be cancelled."""


_SELECT = sa.select(jobs, collections.c.name.label("collection")).join(collections)
_UNFINISHED = jobs.c.status.in_(("queued", "running"))


def missing(job_id: str) -> NotFound:
    return NotFound(f"there is no job {job_id!r}", code="job_not_found")


def lost() -> Conflict:
    return Conflict("the job was cancelled, or its collection deleted", code="job_cancelled")


def get(connection: sa.Connection, job_id: str) -> JobRecord:
    if row := connection.execute(_SELECT.where(jobs.c.id == job_id)).mappings().first():
        return JobRecord.model_validate(dict(row))
    raise missing(job_id)


def unfinished(connection: sa.Connection, collection: CollectionRecord) -> list[Job]:
    """Without their parameters, which can be large."""
    columns = (column for column in jobs.c if column.name not in ("params", "result", "tally"))
    select = sa.select(*columns).where(jobs.c.collection_id == collection.id, _UNFINISHED)
    rows = connection.execute(select.order_by(jobs.c.ticket)).mappings()
    return [Job(**row, collection=collection.name) for row in rows]


def each_of(
    connection: sa.Connection, collection: CollectionRecord, kinds: Sequence[str], *, finished: bool
) -> Iterator[JobRecord]:
    """One at a time, since each can be large."""
    ours = jobs.c.collection_id == collection.id, jobs.c.kind.in_(kinds)
    select = sa.select(jobs.c.id).where(*ours, ~_UNFINISHED if finished else _UNFINISHED)
    return (get(connection, job_id) for job_id in connection.scalars(select).all())


def create(
    connection: sa.Connection,
    collection: CollectionRecord,
    kind: str,
    params: dict[str, Any],
    status: JobStatus = "queued",
) -> JobRecord:
    waiting = sa.select(sa.func.count()).where(jobs.c.collection_id == collection.id, _UNFINISHED)
    if status == "queued" and (connection.scalar(waiting) or 0) >= limits.QUEUED_JOBS:
        raise Unavailable(
            "too many jobs are queued; try again later", code="overloaded", retry_after=10
        )
    job_id, now = uuid.uuid4().hex, datetime.now(UTC)
    connection.execute(
        jobs.insert().values(
            id=job_id,
            collection_id=collection.id,
            ticket=collection_store.reserve(connection, collection, "next_ticket", 1),
            kind=kind,
            status=status,
            paused=False,
            progress=0,
            created_at=now,
            lease=uuid.uuid4().hex,
            free_at=now + LEASE if status == "running" else now - LEASE,
            params=params,
        )
    )
    return get(connection, job_id)


def waits_for_earlier(job_id: str | sa.ColumnElement[Any]) -> sa.Exists:
    """Whether an earlier job has yet to write one of this job's documents."""
    mine, theirs = pending_documents.alias(), pending_documents.alias()
    return sa.exists().where(
        mine.c.job_id == job_id,
        theirs.c.collection_id == mine.c.collection_id,
        theirs.c.document_id == mine.c.document_id,
        theirs.c.ticket < mine.c.ticket,
    )


def claimable(kind: str, busy: Sequence[str]) -> sa.Select[Any]:
    """The oldest job that is queued, or whose lease has run out, outside the `busy` collections."""
    free = jobs.c.free_at <= datetime.now(UTC), jobs.c.collection_id.not_in(busy)
    ready = _UNFINISHED, jobs.c.kind == kind, ~jobs.c.paused, *free, ~waits_for_earlier(jobs.c.id)
    return sa.select(jobs.c.id).where(*ready).order_by(jobs.c.created_at).limit(1)


def claim(connection: sa.Connection, kind: str, busy: Sequence[str]) -> JobRecord | None:
    select = claimable(kind, busy).with_for_update(skip_locked=True, of=jobs)
    if job_id := connection.scalar(select):
        taken = {
            "status": "running",
            "lease": uuid.uuid4().hex,
            "free_at": datetime.now(UTC) + LEASE,
            "crashes": jobs.c.crashes + sa.case((jobs.c.status == "running", 1), else_=0),
        }
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(taken))
        return get(connection, job_id)
    return None


def renew(connection: sa.Connection, leases: Iterable[str]) -> None:
    held = jobs.update().where(jobs.c.lease.in_(leases), jobs.c.status == "running")
    connection.execute(held.values(free_at=datetime.now(UTC) + LEASE))


def _while_held(job: JobRecord) -> sa.Update:
    return jobs.update().where(jobs.c.id == job.id, jobs.c.lease == job.lease, _UNFINISHED)


def update(connection: sa.Connection, job: JobRecord, **values: Any) -> None:
    """Change an unfinished job. Raises `Conflict` once it is cancelled or another's."""
    if not connection.execute(_while_held(job).values(**values)).rowcount:
        raise lost()


def advance(connection: sa.Connection, job: JobRecord, progress: float) -> None:
    """Record progress, which never decreases. New progress resets the failure counts."""
    # Raises if the job is no longer this runner's.
    update(connection, job, lease=job.lease)
    further = _while_held(job).where(jobs.c.progress < progress)
    connection.execute(further.values(progress=progress, **NO_SETBACKS))


def failed_attempts(connection: sa.Connection, job: JobRecord) -> int:
    return connection.scalar(sa.select(jobs.c.failed_attempts).where(jobs.c.id == job.id)) or 0


def requeue(connection: sa.Connection, job: JobRecord, delay: timedelta, **values: Any) -> None:
    """Give the job up. Whoever was running it can no longer write for it."""
    queued = {"status": "queued", "lease": uuid.uuid4().hex, "free_at": datetime.now(UTC) + delay}
    connection.execute(_while_held(job).values(queued | values))


def settle(connection: sa.Connection, job: JobRecord, result: dict[str, Any]) -> None:
    """Record the result along with the job's writes; from here on it cannot be cancelled."""
    update(connection, job, result=result)
    _release_documents(connection, job)


def finish(
    connection: sa.Connection,
    job: JobRecord,
    status: JobStatus,
    result: dict[str, Any] | None = None,
    error: JobError | None = None,
) -> None:
    outcome = {
        "status": status,
        "result": result,
        "error": error and error.model_dump(),
        "params": {"actor": job.params.get("actor")},
    }
    progress = {"progress": 1} if status == "succeeded" else {}
    if connection.execute(_while_held(job).values(outcome | progress)).rowcount:
        _release_documents(connection, job)


def replace_result(connection: sa.Connection, job: JobRecord, result: dict[str, Any]) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(result=result))


def release(connection: sa.Connection, job: JobRecord) -> None:
    """Forget a job that a caller ran. If it has stored only a part, queue it for the rest."""
    is_half_done = sa.and_(jobs.c.tally.is_not(None), jobs.c.result.is_(None))
    connection.execute(jobs.delete().where(jobs.c.id == job.id, ~is_half_done))
    requeue(connection, job, timedelta())


def end_leases(connection: sa.Connection) -> None:
    running = jobs.update().where(jobs.c.status == "running")
    crashed = {"status": "queued", "free_at": datetime.now(UTC), "crashes": jobs.c.crashes + 1}
    connection.execute(running.values(crashed))


def forget_finished(connection: sa.Connection, before: datetime) -> None:
    connection.execute(jobs.delete().where(~_UNFINISHED, jobs.c.created_at < before))


def forget_results(connection: sa.Connection, collection: CollectionRecord, kind: str) -> None:
    ours = jobs.c.collection_id == collection.id
    connection.execute(jobs.delete().where(~_UNFINISHED, ours, jobs.c.kind == kind))


def _release_documents(connection: sa.Connection, job: JobRecord) -> None:
    connection.execute(pending_documents.delete().where(pending_documents.c.job_id == job.id))
