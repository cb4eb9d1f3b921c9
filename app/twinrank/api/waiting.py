"""Runs a job for a caller who waits for its outcome."""

import asyncio
from typing import Any

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from twinrank.jobs.runner import JobRunner
from twinrank.load import allowance
from twinrank.store.jobs import JobRecord

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5


async def outcome_of(runner: JobRunner, job: JobRecord, request: Request) -> dict[str, Any]:
    """While earlier jobs have yet to write its documents, it holds no thread and no place."""
    with runner.holding(job):
        if await run_in_threadpool(runner.must_wait, job):
            async with request.state.vacated():
                pause = _FIRST_PAUSE_SECONDS
                while allowance().remaining() and await run_in_threadpool(runner.must_wait, job):
                    await asyncio.sleep(pause)
                    pause = min(1.2 * pause, _LONGEST_PAUSE_SECONDS)
        return await run_in_threadpool(runner.run_for_caller, job)
