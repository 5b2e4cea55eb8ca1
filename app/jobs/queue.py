"""The job table: adding, finding, cancelling and ending jobs. See `locks` for who may write."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypedDict, Unpack

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select

from app import logs
from app.jobs.job import MAX_CRASHES, Job, JobType, LeaseLostError, Outcome, Queue, State
from app.store import locks
from app.store.counters import Counts
from app.store.database import insert_new, notify_workers
from app.store.outage import is_outage
from app.store.records import PullRef
from app.store.tables import gates, jobs
from reviewers.types.problems import Problem

log = logging.getLogger(__name__)

UNFINISHED = jobs.c.state.in_(("waiting", "running"))
URGENT, NORMAL, BACKGROUND = 0, 1, 2
_UNOWNED = {"worker_id": None, "workflow_id": None}

_WAITING_TWIN = select(jobs.c.id, jobs.c.due_at).where(
    jobs.c.key == bindparam("key"),
    jobs.c.state == "waiting",
    jobs.c.installation_id == bindparam("installation_id"),
)
_HAS_GATE = exists().where(
    gates.c.queue == bindparam("gate_queue"), gates.c.installation_id == bindparam("gate_owner")
)
_INSERT = jobs.insert().returning(jobs.c.id, _HAS_GATE.label("has_gate"))
_BY_ID = select(jobs).where(jobs.c.id == bindparam("job_id"))
_UPDATE = jobs.update().where(jobs.c.id == bindparam("job_id")).returning(jobs)
_LEASES = select(jobs.c.id, jobs.c.attempt, jobs.c.state, jobs.c.worker_id).where(
    jobs.c.worker_id == bindparam("worker"), ~jobs.c.cancelling
)
_LEASE = select(jobs.c.state, jobs.c.attempt, jobs.c.cancelling).where(
    jobs.c.id == bindparam("job_id")
)


class Filter(TypedDict, total=False):
    """Chooses the jobs that meet every condition given. Times are seconds since the epoch."""

    ids: Collection[int]
    except_id: int
    types: Collection[str]
    states: Collection[State]
    unfinished: bool
    """Waiting or running."""
    cancelling: bool
    queues: Collection[Queue]
    installation_id: int
    repository_id: int
    number: int
    numbers: Collection[int]
    has_installation: bool
    has_pull: bool
    dedupe_key: str
    worker_id: str
    min_failures: int
    due_before: float
    queued_after: float
    finished_after: float


_CONDITIONS: dict[str, Callable[[Any], ColumnElement[bool]]] = {
    "ids": jobs.c.id.in_,
    "except_id": lambda it: jobs.c.id != it,
    "types": jobs.c.kind.in_,
    "states": jobs.c.state.in_,
    "unfinished": lambda it: UNFINISHED if it else ~UNFINISHED,
    "cancelling": lambda it: jobs.c.cancelling == it,
    "queues": jobs.c.queue.in_,
    "installation_id": lambda it: jobs.c.installation_id == it,
    "repository_id": lambda it: jobs.c.repository_id == it,
    "number": lambda it: jobs.c.number == it,
    "numbers": jobs.c.number.in_,
    "has_installation": lambda it: (jobs.c.installation_id != 0) == it,
    "has_pull": lambda it: (jobs.c.number != 0) == it,
    "dedupe_key": lambda it: jobs.c.key == it,
    "worker_id": lambda it: jobs.c.worker_id == it,
    "min_failures": lambda it: jobs.c.failures >= it,
    "due_before": lambda it: jobs.c.due_at < it,
    "queued_after": lambda it: jobs.c.queued_at > it,
    "finished_after": lambda it: jobs.c.finished_at > it,
}


def conditions(which: Filter) -> list[ColumnElement[bool]]:
    return [_CONDITIONS[name](value) for name, value in which.items()]


def enqueue(
    connection: Connection,
    job_type: str,
    ref: PullRef,
    payload: object = None,
    *,
    queue: Queue = "chores",
    serial_key: str | None = None,
    dedupe_key: str | None = None,
    priority: int = NORMAL,
    queued_at: float | None = None,
    delay: float = 0,
) -> int:
    """Jobs with one `serial_key` run one at a time.

    A job collapses into a waiting one with the same `dedupe_key`.
    """
    now = time.time()
    notify_workers(connection)
    if dedupe_key:
        locks.add(connection, ref.installation_id)
        same = {"key": dedupe_key, "installation_id": ref.installation_id}
        if twin := connection.execute(_WAITING_TWIN, same).first():
            if now + delay < twin.due_at:
                update(connection, twin.id, due_at=now + delay, **_UNOWNED)
            return int(twin.id)
    row = ref._asdict() | {
        "kind": job_type,
        "queue": queue,
        "payload": payload,
        "lane": serial_key,
        "key": dedupe_key,
        "state": "waiting",
        "rank": priority,
        "queued_at": queued_at or now,
        "due_at": now + delay,
        "delivery": logs.bound("delivery"),
    }
    gate = {"gate_queue": queue, "gate_owner": ref.installation_id}
    added = connection.execute(_INSERT, row | gate).one()
    if not added.has_gate:
        insert_new(connection, gates, queue=queue, installation_id=ref.installation_id)
    return int(added.id)


def enqueue_once(
    connection: Connection, job_type: str, ref: PullRef, payload: object = None, *, delay: float = 0
) -> int:
    """For a job that works from stored state: one runs at a time, and one more may wait."""
    name = key_for(job_type, ref)
    return enqueue(
        connection, job_type, ref, payload, serial_key=name, dedupe_key=name, delay=delay
    )


def key_for(job_type: str, ref: PullRef) -> str:
    return f"{job_type}:{ref.repository_id}:{ref.number}"


def get(connection: Connection, job_id: int) -> Job | None:
    row = connection.execute(_BY_ID, {"job_id": job_id}).first()
    return Job.from_row(row) if row else None


def find(connection: Connection, *where: ColumnElement[bool], **which: Unpack[Filter]) -> list[Job]:
    rows = connection.execute(select(jobs).where(*where, *conditions(which)))
    return sorted(map(Job.from_row, rows), key=lambda job: job.id)


def count(connection: Connection, **which: Unpack[Filter]) -> int:
    return connection.execute(select(func.count(jobs.c.id)).where(*conditions(which))).scalar_one()


def has(connection: Connection, **which: Unpack[Filter]) -> bool:
    return bool(connection.scalar(select(exists(select(jobs.c.id).where(*conditions(which))))))


def set_priority(connection: Connection, job_id: int, priority: int) -> None:
    update(connection, job_id, rank=priority)


def requeue(connection: Connection, **which: Unpack[Filter]) -> None:
    """Give jobs that have failed for good one more try."""
    again = {"state": "waiting", "finished_at": None, "due_at": time.time()}
    connection.execute(jobs.update().where(jobs.c.state == "failed", *conditions(which)), again)
    notify_workers(connection)


def update(connection: Connection, job_id: int, **values: Any) -> Job:
    return Job.from_row(connection.execute(_UPDATE, {"job_id": job_id, **values}).one())


def cancel(connection: Connection, **which: Unpack[Filter]) -> None:
    """A running job loses its lease now, but keeps its slot until its worker has stopped it."""
    where = conditions(which)
    notify_workers(connection)
    connection.execute(
        jobs.update().where(jobs.c.state == "waiting", *where),
        {"state": "cancelled", "finished_at": time.time(), **_UNOWNED},
    )
    connection.execute(jobs.update().where(jobs.c.state == "running", *where), {"cancelling": True})


def cancel_job(connection: Connection, job_id: int) -> None:
    cancel(connection, ids=[job_id])


def require_lease(connection: Connection, job: Job) -> None:
    lease = connection.execute(_LEASE, {"job_id": job.id}).first()
    if lease is None or tuple(lease) != ("running", job.attempt, False):
        raise LeaseLostError


def leases(connection: Connection, worker_id: str) -> set[object]:
    return {tuple(row) for row in connection.execute(_LEASES, {"worker": worker_id})}


def run_now(connection: Connection, job_id: int) -> None:
    """End a waiting job's delay."""
    now = time.time()
    delayed = (jobs.c.id == job_id) & (jobs.c.state == "waiting") & (jobs.c.due_at > now)
    connection.execute(jobs.update().where(delayed), {"due_at": now, **_UNOWNED})
    notify_workers(connection)


def schedule(connection: Connection, delays: Mapping[str, float]) -> None:
    """Queue each periodic job's next run, unless one is under way or comes soon enough."""
    for job_type, delay in delays.items():
        key = key_for(job_type, PullRef())
        if not has(connection, unfinished=True, dedupe_key=key, due_before=time.time() + delay):
            enqueue_once(connection, job_type, PullRef(), delay=delay)


def end(
    connection: Connection,
    held: Job,
    outcome: Outcome,
    job_types: Mapping[str, JobType],
    owner: str | None = None,
) -> Job | None:
    """End an attempt or a wait, unless the job has moved on since `held` was read.

    If the job is to run again, worker `owner` keeps it for its workflow, or else any may take it.
    """
    job = get(connection, held.id)
    if job is None or job.lease != held.lease:
        if job and job.crashes > held.crashes and outcome.how != "crashed":
            # This worker was taken for dead and is not, so the job did not kill it.
            update(connection, job.id, crashes=job.crashes - 1)
        return None
    kept = {"worker_id": owner} if owner else _UNOWNED
    if job.state == "waiting" and outcome.how != "failed":
        return update(connection, job.id, **kept)
    changes = _next_state(job, outcome, time.time())
    job = update(
        connection, job.id, **changes, **(kept if changes["state"] == "waiting" else _UNOWNED)
    )
    how = "cancelled" if job.state == "cancelled" else outcome.how
    counts = Counts().count("attempts", job.type, how)
    if job.state == "failed" and job.problem:
        counts.count("given_up", job.type, job.problem.code)
        log.error("job given up", extra=job.log_fields | {"code": job.problem.code})
    counts.store(connection)
    run_changed_hook(connection, job, job_types)
    return job


def run_changed_hook(connection: Connection, job: Job, job_types: Mapping[str, JobType]) -> None:
    """If the hook fails, the change of state is still committed."""
    if (job_type := job_types.get(job.type)) and job_type.changed:
        try:
            with connection.begin_nested():
                job_type.changed(connection, job)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("could not follow a job's change of state", extra=job.log_fields)


def _next_state(job: Job, outcome: Outcome, now: float) -> dict[str, Any]:
    failed = {"state": "failed", "finished_at": now}
    again = {"state": "waiting", "due_at": now + (outcome.retry_in or 0)}
    if outcome.how == "done":
        done = {"state": "done", "result": outcome.result, "payload": None, "problem": None}
        return done | {"finished_at": now}
    if job.cancelling:
        return {"state": "cancelled", "finished_at": now}
    if outcome.how == "crashed":
        lost = failed | {"problem": Problem(code="WORKER_LOST")}
        return (again if job.crashes + 1 < MAX_CRASHES else lost) | {"crashes": job.crashes + 1}
    if outcome.how == "failed":
        failure = {"failures": job.failures + 1, "problem": outcome.problem}
        return (failed if outcome.retry_in is None else again) | failure
    return again | ({"problem": outcome.problem} if outcome.how == "postponed" else {})
