"""The server's jobs, fitted to a process that ends when they do."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from sqlalchemy import ColumnElement, exists, select

from app import deliveries, speech
from app.action.statuses import Statuses
from app.checks import requests as checks
from app.commands import questions
from app.description import requests as description
from app.features import KINDS
from app.jobs import queue, stall
from app.jobs.job import Job, Kind
from app.merge_queue import steps
from app.review.requests import REFRESH_KIND, REVIEW_KIND, TIDY_KIND
from app.services import Services
from app.store.database import Database
from app.store.tables import jobs

Run = Callable[[Services, Job], Awaitable[object]]
# Above all, not the sweep's jobs: they believe markers, which here any workflow can write.
NEEDED = (
    *(deliveries.KIND, REFRESH_KIND, REVIEW_KIND, TIDY_KIND),
    *(description.KIND, questions.KIND.name, speech.SAY.name, steps.KIND.name),
)
# The fourth try comes within half a minute, and a runner is paid for by the minute.
_MOST_TRIES = 4
_LONGEST_DELAY = 5
_POLL_SECONDS = 0.05


def kinds(statuses: Statuses) -> dict[str, Kind]:
    needed = [*(KINDS[name] for name in NEEDED), Kind(checks.KIND, statuses.run)]
    return {
        kind.name: replace(
            kind, run=partial(_in_turn, kind.run), tries=min(kind.tries, _MOST_TRIES)
        )
        for kind in needed
    }


async def _in_turn(run: Run, services: Services, job: Job) -> object:
    """All of a run's events are there at its start. Nothing is spent before the last is heard."""
    if job.queue != "deliveries":
        with stall.paused():
            await _until_none(services.database, lambda: jobs.c.queue == "deliveries")
    return await run(services, job)


async def finished(database: Database) -> None:
    """A job that was put off for longer is saved with the state."""

    def soon() -> ColumnElement[bool]:
        return (jobs.c.failures > 0) | (jobs.c.due_at < time.time() + _LONGEST_DELAY)

    await _until_none(database, soon)


async def _until_none(database: Database, which: Callable[[], ColumnElement[bool]]) -> None:
    ours = queue.UNFINISHED & jobs.c.kind.in_((*NEEDED, checks.KIND))
    while True:
        if not await database.read(lambda c: c.scalar(select(exists().where(ours, which())))):
            return
        await asyncio.sleep(_POLL_SECONDS)
