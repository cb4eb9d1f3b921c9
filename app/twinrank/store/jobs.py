"""The one table of jobs."""

import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from twinrank.domain.errors import Conflict, NotFound
from twinrank.domain.jobs import Job, JobError, JobStatus
from twinrank.store import collections as collection_store
from twinrank.store.collections import CollectionRecord
from twinrank.store.schema import collections, jobs, pending_documents


class JobRecord(Job):
    collection_id: str
    ticket: int
    """Its place among the collection's jobs, in the order they were accepted."""
    params: dict[str, Any]


_SELECT = sa.select(jobs, collections.c.name.label("collection")).join(collections)
_UNFINISHED = jobs.c.status.in_(("queued", "running"))


def _first(connection: sa.Connection, select: sa.Select[Any]) -> JobRecord | None:
    row = connection.execute(select.limit(1)).mappings().first()
    return JobRecord.model_validate(dict(row)) if row else None


def missing(job_id: str) -> NotFound:
    return NotFound(f"there is no job {job_id!r}", code="job_not_found")


def get(connection: sa.Connection, job_id: str) -> JobRecord:
    if job := _first(connection, _SELECT.where(jobs.c.id == job_id)):
        return job
    raise missing(job_id)


def create(
    connection: sa.Connection,
    collection: CollectionRecord,
    kind: str,
    params: dict[str, Any],
    status: JobStatus = "queued",
) -> JobRecord:
    job_id = uuid.uuid4().hex
    connection.execute(
        jobs.insert().values(
            id=job_id,
            collection_id=collection.id,
            ticket=collection_store.reserve(connection, collection, "next_ticket", 1),
            kind=kind,
            status=status,
            progress=0,
            created_at=datetime.now(UTC),
            params=params,
        )
    )
    return get(connection, job_id)


def next_queued(connection: sa.Connection, kind: str) -> JobRecord | None:
    """The oldest job that is first in its collection's queue."""
    other = jobs.alias()
    ahead = sa.exists().where(
        other.c.collection_id == jobs.c.collection_id,
        other.c.kind == kind,
        other.c.status == "queued",
        other.c.ticket < jobs.c.ticket,
    )
    queued = _SELECT.where(jobs.c.status == "queued", jobs.c.kind == kind, ~ahead)
    return _first(connection, queued.order_by(jobs.c.created_at))


def update(connection: sa.Connection, job: JobRecord, **values: Any) -> None:
    """Change an unfinished job. Raises `Conflict` once it is cancelled."""
    unfinished = jobs.update().where(jobs.c.id == job.id, _UNFINISHED)
    if not connection.execute(unfinished.values(**values)).rowcount:
        raise Conflict("the job was cancelled, or its collection deleted", code="job_cancelled")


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
    progress = {"progress": 1} if status == "succeeded" else {}
    connection.execute(
        jobs.update()
        .where(jobs.c.id == job.id, _UNFINISHED)
        .values(status=status, result=result, error=error and error.model_dump(), params={})
        .values(progress)
    )
    _release_documents(connection, job)


def delete(connection: sa.Connection, job: JobRecord) -> None:
    connection.execute(jobs.delete().where(jobs.c.id == job.id))


def requeue_interrupted(connection: sa.Connection) -> None:
    connection.execute(jobs.update().where(jobs.c.status == "running").values(status="queued"))


def forget_finished(connection: sa.Connection, before: datetime) -> None:
    connection.execute(jobs.delete().where(~_UNFINISHED, jobs.c.created_at < before))


def _release_documents(connection: sa.Connection, job: JobRecord) -> None:
    connection.execute(pending_documents.delete().where(pending_documents.c.job_id == job.id))
