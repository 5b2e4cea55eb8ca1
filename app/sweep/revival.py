"""Another try for requests and replies that ran out of tries during a long outage."""

import time

from sqlalchemy import Connection

from app import deliveries
from app.jobs import queue
from app.jobs.job import DEFAULT_TRIES
from app.pulls import comments
from app.store.database import notify_workers
from app.store.metrics import DAY
from app.store.tables import jobs
from app.sweep import polling, reminders
from app.sweep.batches import WRITES, batches
from app.sweep.context import Sweep

# Everything else can be derived again from GitHub's listing or from the records.
_KINDS = (deliveries.DELIVERY_JOB, polling.HEAR.name, comments.JOB_TYPE.name, reminders.SUMMON.name)


async def revive(sweep: Sweep) -> None:
    recent = time.time() - DAY
    given_up = await sweep.services.database.read(
        queue.find,
        jobs.c.state == "failed",
        jobs.c.finished_at > recent,
        jobs.c.queued_at > recent,
        jobs.c.kind.in_(_KINDS),
        jobs.c.failures >= DEFAULT_TRIES,
    )
    ids = [job.id for job in given_up if job.problem and job.problem.transient]
    for batch in batches(ids, WRITES):
        await sweep.write(_requeue, list(batch))
    sweep.done["retried"] |= {f"job {job_id}" for job_id in ids}


def _requeue(connection: Connection, ids: list[int]) -> None:
    again = {"state": "waiting", "finished_at": None, "due_at": time.time()}
    connection.execute(jobs.update().where(jobs.c.id.in_(ids), jobs.c.state == "failed"), again)
    notify_workers(connection)
