"""The job table: adding, finding, cancelling and ending jobs. See `locks` for who may write."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select

from app import logs
from app.jobs.job import MAX_CRASHES, Job, JobType, LeaseLostError, Outcome, Queue
from app.store import locks
from app.store.counters import Counts
from app.store.database import announce, insert_new
from app.store.outage import is_outage
from app.store.records import PullRef
from app.store.tables import gates, jobs
from reviewers.types.problems import Problem

log = logging.getLogger(__name__)

UNFINISHED = jobs.c.state.in_(("waiting", "running"))
URGENT, NORMAL = 0, 1
_UNOWNED = {"worker_id": None, "workflow_id": None}

_WAITING_TWIN = select(jobs.c.id, jobs.c.due_at).where(
    jobs.c.key == bindparam("key"),
    jobs.c.state == "waiting",
    jobs.c.installation_id == bindparam("installation_id"),
)
_GATE = select(gates.c.queue).where(
    gates.c.queue == bindparam("queue"), gates.c.installation_id == bindparam("installation_id")
)
_BY_ID = select(jobs).where(jobs.c.id == bindparam("job_id"))
_UPDATE = jobs.update().where(jobs.c.id == bindparam("job_id")).returning(jobs)
_LEASES = select(jobs.c.id, jobs.c.attempt, jobs.c.state, jobs.c.worker_id).where(
    jobs.c.worker_id == bindparam("worker"), ~jobs.c.cancelling
)
_LEASE = select(jobs.c.state, jobs.c.attempt, jobs.c.cancelling).where(
    jobs.c.id == bindparam("job_id")
)


def enqueue(
    connection: Connection,
    kind: str,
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
    announce(connection)
    if dedupe_key:
        locks.add(connection, ref.installation_id)
        same = {"key": dedupe_key, "installation_id": ref.installation_id}
        if twin := connection.execute(_WAITING_TWIN, same).first():
            if now + delay < twin.due_at:
                update(connection, twin.id, due_at=now + delay, **_UNOWNED)
            return int(twin.id)
    gate = {"queue": queue, "installation_id": ref.installation_id}
    if not connection.scalar(_GATE, gate):
        insert_new(connection, gates, **gate)
    row = ref._asdict() | {
        "kind": kind,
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
    return int(connection.execute(jobs.insert().returning(jobs.c.id), row).scalar_one())


def enqueue_once(
    connection: Connection, kind: str, ref: PullRef, payload: object = None, *, delay: float = 0
) -> int:
    """For a chore that works from stored state: one runs at a time, and one more may wait."""
    name = name_once(kind, ref)
    return enqueue(connection, kind, ref, payload, serial_key=name, dedupe_key=name, delay=delay)


def name_once(kind: str, ref: PullRef) -> str:
    return f"{kind}:{ref.repository_id}:{ref.number}"


def get(connection: Connection, job_id: int) -> Job | None:
    row = connection.execute(_BY_ID, {"job_id": job_id}).first()
    return Job.from_row(row) if row else None


def find(connection: Connection, *where: ColumnElement[bool]) -> list[Job]:
    return [Job.from_row(row) for row in connection.execute(select(jobs).where(*where))]


def update(connection: Connection, job_id: int, **values: Any) -> Job:
    return Job.from_row(connection.execute(_UPDATE, {"job_id": job_id, **values}).one())


def cancel(connection: Connection, *where: ColumnElement[bool]) -> None:
    """A running job loses its lease now, but keeps its slot until its worker has stopped it."""
    announce(connection)
    connection.execute(
        jobs.update().where(jobs.c.state == "waiting", *where),
        {"state": "cancelled", "finished_at": time.time(), **_UNOWNED},
    )
    connection.execute(jobs.update().where(jobs.c.state == "running", *where), {"cancelling": True})


def cancel_job(connection: Connection, job_id: int) -> None:
    cancel(connection, jobs.c.id == job_id)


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
    announce(connection)


def schedule(connection: Connection, delays: Mapping[str, float]) -> None:
    """Queue the next run of each periodic kind, unless one is under way or comes soon enough."""
    for kind, delay in delays.items():
        coming = (jobs.c.key == name_once(kind, PullRef()), jobs.c.due_at <= time.time() + delay)
        if not find(connection, UNFINISHED, *coming):
            enqueue_once(connection, kind, PullRef(), delay=delay)


def end(
    connection: Connection,
    held: Job,
    outcome: Outcome,
    kinds: Mapping[str, JobType],
    keeper: str | None = None,
) -> Job | None:
    """End an attempt or a wait, unless the job has moved on since `held` was read.

    If the job is to run again, worker `keeper` keeps it for its workflow, or else any may take it.
    """
    job = get(connection, held.id)
    if job is None or job.lease != held.lease:
        if job and job.crashes > held.crashes and outcome.how != "crashed":
            # This worker was taken for dead and is not, so the job did not kill it.
            update(connection, job.id, crashes=job.crashes - 1)
        return None
    announce(connection)
    kept = {"worker_id": keeper} if keeper else _UNOWNED
    if job.state == "waiting" and outcome.how != "failed":
        return update(connection, job.id, **kept)
    changes = _next_state(job, outcome, time.time())
    job = update(
        connection, job.id, **changes, **(kept if changes["state"] == "waiting" else _UNOWNED)
    )
    how = "cancelled" if job.state == "cancelled" else outcome.how
    counts = Counts().count("attempts", job.kind, how)
    if job.state == "failed" and job.problem:
        counts.count("given_up", job.kind, job.problem.code)
        log.error("job given up", extra=job.log_fields | {"code": job.problem.code})
    counts.store(connection)
    tell_kind(connection, job, kinds)
    return job


def tell_kind(connection: Connection, job: Job, kinds: Mapping[str, JobType]) -> None:
    """A kind's `changed` that fails does not take the change of state down with it."""
    if (kind := kinds.get(job.kind)) and kind.changed:
        try:
            with connection.begin_nested():
                kind.changed(connection, job)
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
