"""Asking for a sweep, and waiting for it."""

import asyncio
import time

from sqlalchemy import Connection

from app.jobs import queue
from app.jobs.job import Job
from app.store.database import Database
from app.store.records import PullRef
from app.store.tables import jobs

KIND = "sweep"
_POLL_SECONDS = 0.05


def request_sweep(connection: Connection) -> int:
    """One that starts after now."""
    return queue.enqueue_once(connection, KIND, PullRef())


def join_sweep(connection: Connection) -> int:
    """The sweep that is about to start or is under way, or else a new one."""
    unfinished = queue.find(
        connection, jobs.c.key == queue.name_once(KIND, PullRef()), queue.UNFINISHED
    )
    due = [job.id for job in unfinished if job.due_at <= time.time() and not job.cancelling]
    return max(due) if due else request_sweep(connection)


async def ended(database: Database, job_id: int) -> Job | None:
    """The job if it has ended, in whichever process. Otherwise None, after a short wait."""
    job = await database.read(queue.get, job_id)
    if job is None:
        raise LookupError(f"job {job_id} was deleted while it was awaited")
    if job.finished_at:
        return job
    await asyncio.sleep(_POLL_SECONDS)
    return None


def why_failed(job: Job) -> str:
    problem = job.problem
    return f"The sweep failed: {problem.detail or problem.code}" if problem else "It was cancelled."
