"""DBOS, which runs the jobs. No other module imports it. A process has one at a time.

A job is a workflow with one step. DBOS retries the step with backoff, checkpoints each try, cancels
it, and resumes it on another worker if this one dies. It stores only ids, numbers and error codes:
payloads and results stay in Ally's tables, under Ally's retention and erasure.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID, StepOptions
from dbos import error as dbos_error
from sqlalchemy import URL, Engine, create_engine, event, func, select

from app.jobs.job import BACKOFF_RATE, MAX_BACKOFF
from app.settings import Settings
from app.store.database import FROZEN_AFTER, Database, configure_sqlite, postgresql_engine
from app.store.outage import is_outage

_KEEP_WORKFLOWS = timedelta(minutes=5)
_BATCH = 500
# Raised in a workflow that resumes after it was cancelled, or cancelled and deleted.
_OBSOLETE = (dbos_error.DBOSAwaitedWorkflowCancelledError, dbos_error.DBOSNonExistentWorkflowError)


class Host(Protocol):
    """The worker, as the workflows call it."""

    id: str

    async def execute(
        self, workflow_id: str, job_id: int, tries: int, first_delay: float
    ) -> None: ...
    async def queue_periodic(self, delays: Mapping[str, float]) -> None: ...


class RetryError(Exception):
    """Has DBOS back off and run the step again."""


_host: Host | None = None
_system: Engine | None = None


async def launch(host: Host, database: Database, settings: Settings) -> None:
    global _host, _system
    schema = None
    if settings.database_url:
        schema = await database.read(lambda c: c.scalar(select(func.current_schema())))
    assert _host is None, "this process already has a worker"
    _host, _system = host, _system_database(settings)
    try:
        DBOS(
            config={
                "name": "ally",
                # By default this is a hash of the code, and an upgrade would strand every workflow.
                "application_version": "1",
                "executor_id": host.id,
                "system_database_engine": _system,
                # Given an engine, DBOS reads only the dialect from this.
                "system_database_url": f"{_system.dialect.name}:///ally",
                "dbos_system_schema": schema,
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "use_listen_notify": False,
                # Ally uses no DBOS messages, but a shutdown waits out this interval.
                "notification_listener_polling_interval_sec": 0.05,
                "scheduler_polling_interval_sec": 5,
                "max_executor_threads": 32,
                "log_level": "ERROR",
            }
        )
        # On the loop's own thread, so that recovered and scheduled workflows run on this loop.
        DBOS.launch()
    except BaseException:
        await shut_down()
        raise


async def shut_down() -> None:
    global _host
    assert _system
    _host, loop, threads = None, asyncio.get_running_loop(), ThreadPoolExecutor()

    @event.listens_for(_system, "do_connect")
    def refuse(*_: object) -> None:
        # DBOS retries a lost connection without end, which would keep the process alive.
        raise RuntimeError("the worker has stopped")

    try:
        await loop.run_in_executor(threads, DBOS.destroy)
    finally:
        # DBOS had made its own threads the loop's default executor.
        loop.set_default_executor(threads)
        _system.dispose()


async def run(workflow_id: str, job_id: int, tries: int, first_delay: float) -> None:
    with SetWorkflowID(workflow_id):
        await _job(job_id, tries, first_delay)


async def retry(
    step: Callable[[float | None], Awaitable[None]], tries: int, first_delay: float
) -> None:
    """Inside a workflow. `step` is told the backoff that would follow it: None on the last try."""

    async def attempt() -> None:
        status = DBOS.step_status
        assert status and status.current_attempt is not None
        delay = min(first_delay * BACKOFF_RATE**status.current_attempt, MAX_BACKOFF)
        await step(delay if status.current_attempt + 1 < tries else None)

    options: StepOptions = {
        "name": "attempt",
        "retries_allowed": True,
        "durable_retries": True,
        "max_attempts": tries,
        "interval_seconds": first_delay,
        "backoff_rate": BACKOFF_RATE,
        "max_interval_seconds": MAX_BACKOFF,
        "should_retry": lambda error: isinstance(error, RetryError),
        "preemptible": True,
    }
    await DBOS.run_step_async(options, attempt)


async def cancel(workflow_id: str) -> None:
    await DBOS.cancel_workflow_async(workflow_id)


async def schedule(worker_id: str, seconds: int, delays: Mapping[str, float]) -> None:
    """Call some worker's `queue_periodic` at this interval, until this worker is gone.

    On PostgreSQL one process fires all schedules, so the cost grows only in step with the workers.
    """
    cron = f"*/{seconds} * * * * *"
    await DBOS.apply_schedules_async(
        [
            {
                "schedule_name": worker_id,
                "workflow_fn": _periodic,
                "schedule": cron,
                "context": delays,
            }
        ]
    )


async def recover(dead_workers: Collection[str]) -> None:
    """Their workflows go on from the last checkpoint, on whichever worker is first."""
    await asyncio.to_thread(DBOS.recover_workflows, list(dead_workers))
    DBOS.wake_queue("_dbos_internal_queue")
    for worker_id in dead_workers:
        await DBOS.delete_schedule_async(worker_id)


async def sign_off(worker_id: str) -> None:
    """For a worker that has handed its jobs back."""
    await DBOS.delete_schedule_async(worker_id)
    if pending := await _workflow_ids(executor_id=worker_id, status="PENDING"):
        await DBOS.cancel_workflows_async(pending)


def is_fault(error: BaseException | None) -> bool:
    """An outage is logged once, by the heartbeat."""
    return not (error is None or is_outage(error) or isinstance(error, _OBSOLETE))


# The names and arguments of workflows and steps are stored, and a later release must resume them.
@DBOS.workflow(name="job")
async def _job(job_id: int, tries: int, first_delay: float) -> None:
    if _host and DBOS.workflow_id:
        await _host.execute(DBOS.workflow_id, job_id, tries, first_delay)


@DBOS.workflow(name="periodic")
async def _periodic(_fired_at: datetime, delays: dict[str, float]) -> None:
    if _host:
        await _host.queue_periodic(delays)
        await _delete_old_workflows()


@DBOS.step(name="delete old workflows")
async def _delete_old_workflows() -> None:
    before = (datetime.now(UTC) - _KEEP_WORKFLOWS).isoformat()
    while old := await _workflow_ids(completed_before=before, limit=_BATCH):
        await DBOS.delete_workflows_async(old)


async def _workflow_ids(**which: Any) -> list[str]:
    found = await DBOS.list_workflows_async(load_input=False, load_output=False, **which)
    return [it.workflow_id for it in found]


def _system_database(settings: Settings) -> Engine:
    if settings.database_url:
        # In the process that fires the schedules, an advisory lock occupies one connection.
        engine = postgresql_engine(settings, pool_size=2, max_overflow=0)

        @event.listens_for(engine, "connect")
        def limit_idling(connection: Any, _record: Any) -> None:
            connection.execute(f"SET idle_in_transaction_session_timeout = '{FROZEN_AFTER}'")
            connection.commit()

        return engine
    # A file of its own, so that it does not wait for Ally's writes. Losing it loses no job.
    url = URL.create("sqlite", database=str(settings.data_dir / "workflows.db"))
    engine = create_engine(
        url,
        # A deletion is a new, large statement for each number of ids, and 128 are kept by default.
        connect_args={"timeout": 8, "isolation_level": "IMMEDIATE", "cached_statements": 16},
        pool_size=4,
        pool_use_lifo=True,
        max_overflow=0,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        configure_sqlite(connection)
        connection.executescript("PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON")

    return engine


def _worth_logging(record: logging.LogRecord) -> bool:
    """Workflows that a shutdown cuts off fail, and their jobs are already handed back."""
    return _host is not None and (not record.exc_info or is_fault(record.exc_info[1]))


# With a handler there, DBOS adds none of its own, and its lines reach Ally's log.
logging.getLogger("dbos").addHandler(logging.NullHandler())
logging.getLogger("dbos").addFilter(_worth_logging)
