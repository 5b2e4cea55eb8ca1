"""What every worker looks out for: dead workers, waits past their limit, and periodic jobs."""

import logging
import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, exists, select

from app.jobs import queue
from app.jobs.dispatch import Dispatcher
from app.jobs.job import Place
from app.jobs.outcomes import Outcome
from app.store.counters import Counts
from app.store.tables import jobs, workers
from reviewers.problems import Problem
from templates.filters import duration

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 200
_WORKERS = select(workers.c.id, (workers.c.heartbeat_at + workers.c.lease).label("until"))
_RUNNING = select(jobs.c.id, jobs.c.worker_id).where(jobs.c.state == "running")
_OVERDUE = (
    select(jobs.c.id)
    .where(jobs.c.state == "waiting", jobs.c.queue == "reviews", jobs.c.due_at < bindparam("by"))
    .limit(_MOST_AT_ONCE)
)
_COMING = select(
    exists().where(
        jobs.c.key == bindparam("key"), queue.UNFINISHED, jobs.c.due_at <= bindparam("by")
    )
)


@dataclass(frozen=True, slots=True)
class Outlook:
    """What the worker knows and the database does not."""

    own_jobs: Collection[int]
    departed: Collection[str]
    """Workers on its machine whose processes have ended."""
    judge_silence: bool
    """After an outage every worker looks dead, so the others get time to speak first."""
    since_outage: float


@dataclass(frozen=True, slots=True)
class Duties:
    dead_workers: list[str]
    endings: list[tuple[int, Outcome]]
    periodic: dict[str, float]

    def __bool__(self) -> bool:
        return bool(self.dead_workers or self.endings or self.periodic)


def look(connection: Connection, dispatcher: Dispatcher, outlook: Outlook) -> Duties:
    """Only reads, so that a round with nothing to do never takes the writer's turn."""
    now = time.time()
    leases = {row.id: row.until for row in connection.execute(_WORKERS)}
    dead = [
        worker_id
        for worker_id, until in leases.items()
        if worker_id != dispatcher.worker_id
        and (worker_id in outlook.departed or (outlook.judge_silence and until < now))
    ]
    endings = []
    for job_id, worker_id in connection.execute(_RUNNING):
        if worker_id == dispatcher.worker_id:
            # A turn can commit and lose its answer, which leaves a job that was never started.
            if job_id not in outlook.own_jobs:
                endings.append((job_id, Outcome("released")))
        elif worker_id in dead or worker_id not in leases:
            endings.append((job_id, Outcome("crashed")))
    timeout = dispatcher.settings.gate_timeout
    if timeout and outlook.since_outage > timeout:
        problem = Problem(code="GATE_TIMEOUT", detail=duration(timeout))
        overdue = connection.scalars(_OVERDUE, {"by": now - timeout})
        endings += ((it, Outcome("failed", problem=problem, lasting=True)) for it in overdue)
    return Duties(dead, endings, _unscheduled(connection, dispatcher, now))


def act(connection: Connection, dispatcher: Dispatcher, outlook: Outlook) -> None:
    duties, counts = look(connection, dispatcher, outlook), Counts()
    connection.execute(workers.delete().where(workers.c.id.in_(duties.dead_workers)))
    for job_id, outcome in duties.endings:
        job = queue.get(connection, job_id)
        assert job
        if outcome.how == "crashed":
            log.warning("recovering a job from a dead worker", extra=job.log_fields)
        dispatcher.end(connection, job, outcome, counts)
    for name, interval in duties.periodic.items():
        queue.enqueue_once(connection, name, Place(), delay=interval)
    counts.store(connection)


def _unscheduled(connection: Connection, dispatcher: Dispatcher, now: float) -> dict[str, float]:
    """Also those that are further off than their interval, as after it was shortened."""
    kinds = dispatcher.kinds.values()
    intervals = {kind.name: kind.every(dispatcher.settings) for kind in kinds if kind.every}
    return {
        name: seconds
        for name, seconds in intervals.items()
        if seconds
        and not connection.scalar(
            _COMING, {"key": queue.name_once(name, Place()), "by": now + seconds + 1}
        )
    }
