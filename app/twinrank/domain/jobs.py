"""Jobs: long work that outlives its request."""

from datetime import datetime
from typing import Any, Literal

from twinrank.domain.shapes import Reply, Strict

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobError(Reply):
    status: int
    code: str
    detail: str


class Job(Reply):
    id: str
    kind: str
    collection: str
    status: JobStatus
    paused: bool = False
    progress: float
    """From 0 to 1."""
    created_at: datetime
    result: dict[str, Any] | None = None
    error: JobError | None = None

    @property
    def is_finished(self) -> bool:
        return self.status not in ("queued", "running")


class JobList(Reply):
    jobs: list[Job]


class JobPatch(Strict):
    paused: bool


class Erased(Reply):
    """A compaction's result: how many of each it changed, because they quoted deleted text."""

    labels: int = 0
    feedback: int = 0
    searches: int = 0
