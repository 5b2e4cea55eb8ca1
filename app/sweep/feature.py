"""The sweep's jobs, and the events that start one."""

import asyncio
import logging
import time
from collections.abc import Collection

from sqlalchemy import Connection

from app import stall
from app.deliveries import Delivery, Routes
from app.github.app import GitHubApp
from app.github.models import Json
from app.jobs.job import Job, JobType
from app.services import Services
from app.store import kv
from app.sweep import polling, reminders, requests
from app.sweep.context import Sweep
from app.sweep.installations import ARRIVALS, note_arrival
from app.sweep.run import run_sweep
from templates.filters import duration

log = logging.getLogger(__name__)

_POLLED_AT = "sweep:polled_at"
_LEAST_PATIENCE_SECONDS = 10


def kinds(routes: Collection[str]) -> tuple[JobType, ...]:
    """`routes` are the webhook events whose failed deliveries are worth recovering."""

    async def run(services: Services, job: Job) -> Json | None:
        return await _sweep(services, job, routes)

    return (
        JobType(requests.KIND, run, tries=1, every=lambda settings: settings.sweep_interval),
        JobType("poll", _poll, tries=1, every=lambda it: it.poll_interval if it.poll else 0),
        reminders.SUMMON,
        polling.HEAR,
    )


async def _sweep(services: Services, job: Job, routes: Collection[str]) -> Json | None:
    app, started = services.github, time.monotonic()
    if not isinstance(app, GitHubApp):
        return None
    sweep = Sweep(services, job, await app.identity(), await is_polling(services))
    patience = max(services.settings.sweep_interval or 300, _LEAST_PATIENCE_SECONDS)
    warning = asyncio.get_running_loop().call_later(
        patience, log.warning, "the sweep is stuck, or slow: it began %s ago", duration(patience)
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
    """The sweep may fall to a worker that was not told to poll, so the database says it."""
    kv.remember(connection, _POLLED_AT, time.time())
    requests.request_sweep(connection)


async def is_polling(services: Services) -> bool:
    polled_at = await services.database.read(kv.recall, _POLLED_AT) or 0
    return services.settings.poll or time.time() - polled_at < 2 * services.settings.poll_interval


async def _on_arrival(services: Services, delivery: Delivery) -> None:
    def arrive(connection: Connection) -> None:
        note_arrival(connection, delivery.payload, delivery.job.queued_at)
        requests.request_sweep(connection)

    await services.commit(delivery.job, arrive)


ROUTES: Routes = dict.fromkeys(ARRIVALS, _on_arrival)
