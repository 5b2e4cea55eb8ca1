"""The server's jobs, adapted to a process that ends when they do."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from app import deliveries, stall
from app.action.statuses import Statuses
from app.commands import questions
from app.features import merge_queue
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls import comments
from app.pulls import jobs as checks
from app.pulls.jobs import REFRESH_JOB, REVIEW_JOB, SUPERSEDE_JOB
from app.registry import JOB_TYPES
from app.services import Services
from app.store.database import Database

Run = Callable[[Services, Job], Awaitable[object]]
# The sweep's jobs must stay out: they trust markers, which here any workflow can write.
JOB_NAMES = (
    deliveries.DELIVERY_JOB,
    REFRESH_JOB,
    REVIEW_JOB,
    SUPERSEDE_JOB,
    checks.DESCRIPTION_JOB,
    questions.JOB_TYPE.name,
    comments.JOB_TYPE.name,
    merge_queue.ANALYZE_JOB_TYPE.name,
)
# The fourth try comes within half a minute, and a runner is paid for by the minute.
_MAX_TRIES = 4
_MAX_DELAY = 5
_POLL_SECONDS = 0.05


def job_types(statuses: Statuses) -> dict[str, JobType]:
    needed = [*(JOB_TYPES[name] for name in JOB_NAMES), JobType(checks.CHECK_JOB, statuses.run)]
    return {
        it.name: replace(
            it, run=partial(_after_deliveries, it.run), tries=min(it.tries, _MAX_TRIES)
        )
        for it in needed
    }


async def finished(database: Database) -> None:
    """Waits for the jobs that are due soon. The others are saved with the state."""
    await _wait_while(database, _has_work_soon)


async def _after_deliveries(run: Run, services: Services, job: Job) -> object:
    """All of a run's events are known at its start, so they are handled before any spending."""
    if job.queue != "deliveries":
        with stall.paused():
            await _wait_while(services.database, _has_deliveries)
    return await run(replace(services, keeps_commits=False), job)


def _has_deliveries(connection: Connection) -> bool:
    return queue.has(connection, unfinished=True, types=JOB_NAMES, queues=["deliveries"])


def _has_work_soon(connection: Connection) -> bool:
    has = partial(queue.has, connection, unfinished=True, types=(*JOB_NAMES, checks.CHECK_JOB))
    return has(min_failures=1) or has(due_before=time.time() + _MAX_DELAY)


async def _wait_while(database: Database, condition: Callable[[Connection], bool]) -> None:
    while True:
        if not await database.read(condition):
            return
        await asyncio.sleep(_POLL_SECONDS)
