"""The sweep as a job: what starts one, and how to wait for it."""

import asyncio
import logging
import time
from collections.abc import Collection

from sqlalchemy import Connection

from app import stall
from app.deliveries import Delivery, Routes
from app.github.app import GitHubApp
from app.github.models import Json
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.jobs import SWEEP_JOB, request_sweep
from app.services import Services
from app.store import kv
from app.store.database import Database
from app.sweep import baseline, polling
from app.sweep.context import Sweep
from app.sweep.run import run_sweep
from templates.filters import duration

log = logging.getLogger(__name__)

_POLLED_AT_KEY = "sweep:polled_at"
_MIN_WARNING_SECONDS = 10
_WAIT_SECONDS = 0.05


def job_types(routes: Collection[str]) -> tuple[JobType, ...]:
    """`routes` are the webhook events whose failed deliveries are recovered."""

    async def run(services: Services, job: Job) -> Json | None:
        return await _sweep(services, job, routes)

    return (
        JobType(SWEEP_JOB, run, tries=1, every=lambda settings: settings.sweep_interval),
        JobType("poll", _poll, tries=1, every=lambda it: it.poll_interval if it.poll else 0),
        polling.JOB_TYPE,
    )


async def _sweep(services: Services, job: Job, routes: Collection[str]) -> Json | None:
    app, started = services.github, time.monotonic()
    if not isinstance(app, GitHubApp):
        return None
    sweep = Sweep(services, job, await app.identity(), await is_polling(services))
    limit = max(services.settings.sweep_interval or 300, _MIN_WARNING_SECONDS)
    warning = asyncio.get_running_loop().call_later(
        limit, log.warning, "the sweep is stuck, or slow: it began %s ago", duration(limit)
    )
    try:
        # Each part has a deadline of its own.
        with stall.paused():
            await run_sweep(sweep, app, routes)
    finally:
        warning.cancel()
    counts = sweep.counts | {"seconds": round(time.monotonic() - started, 3)}
    level = logging.INFO if any(sweep.done.values()) else logging.DEBUG
    log.log(level, "swept", extra={name: count for name, count in counts.items() if count})
    return counts


async def _poll(services: Services, job: Job) -> None:
    await services.commit(job, start_polling)


def start_polling(connection: Connection) -> None:
    """This is stored, since the sweep may run on a worker that was not started with polling."""
    kv.remember(connection, _POLLED_AT_KEY, time.time())
    request_sweep(connection)


async def is_polling(services: Services) -> bool:
    polled_at = await services.database.read(kv.recall, _POLLED_AT_KEY) or 0
    return services.settings.poll or time.time() - polled_at < 2 * services.settings.poll_interval


def join_sweep(connection: Connection) -> int:
    """The id of the sweep that is running or about to start, or else of a new one."""
    due = queue.find(
        connection, types=[SWEEP_JOB], unfinished=True, cancelling=False, due_before=time.time()
    )
    return due[-1].id if due else request_sweep(connection)


async def ended(database: Database, job_id: int) -> Job | None:
    """The job if it has ended, in whichever process. Otherwise None, after a short wait."""
    job = await database.read(queue.get, job_id)
    if job is None:
        raise LookupError(f"job {job_id} was deleted while it was awaited")
    if job.finished_at:
        return job
    await asyncio.sleep(_WAIT_SECONDS)
    return None


def why_failed(job: Job) -> str:
    problem = job.problem
    return f"The sweep failed: {problem.detail or problem.code}" if problem else "It was cancelled."


async def _on_install(services: Services, delivery: Delivery) -> None:
    def write(connection: Connection) -> None:
        baseline.record_install(connection, delivery.payload, delivery.job.queued_at)
        request_sweep(connection)

    await services.commit(delivery.job, write)


ROUTES: Routes = dict.fromkeys(baseline.INSTALL_EVENTS, _on_install)
