"""Adding, finding and cancelling jobs."""

import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select

from app import logs
from app.jobs.job import Job, LeaseLostError, Place, Queue
from app.store.database import announce, insert_new
from app.store.tables import gates, jobs

UNFINISHED = jobs.c.state.in_(("waiting", "running"))
URGENT, NORMAL = 0, 1

_WAITING_TWIN = select(jobs.c.id, jobs.c.due_at).where(
    jobs.c.key == bindparam("key"), jobs.c.state == "waiting"
)
_GATE = select(gates.c.queue).where(
    gates.c.queue == bindparam("queue"), gates.c.installation_id == bindparam("installation_id")
)
_BY_ID = select(jobs).where(jobs.c.id == bindparam("job_id"))
_UPDATE = jobs.update().where(jobs.c.id == bindparam("job_id")).returning(jobs)
_LEASE = select(jobs.c.state, jobs.c.attempt, jobs.c.cancelling).where(
    jobs.c.id == bindparam("job_id")
)


def enqueue(
    connection: Connection,
    kind: str,
    place: Place,
    payload: object = None,
    *,
    queue: Queue = "chores",
    lane: str | None = None,
    key: str | None = None,
    rank: int = NORMAL,
    queued_at: float | None = None,
    delay: float = 0,
) -> int:
    """Jobs of one `lane` run one at a time. A job collapses into a waiting one with its `key`."""
    now = time.time()
    announce(connection)
    if key and (twin := connection.execute(_WAITING_TWIN, {"key": key}).first()):
        if now + delay < twin.due_at:
            update(connection, twin.id, due_at=now + delay)
        return int(twin.id)
    gate = {"queue": queue, "installation_id": place.installation_id}
    if not connection.scalar(_GATE, gate):
        insert_new(connection, gates, **gate)
    row = place._asdict() | {
        "kind": kind,
        "queue": queue,
        "payload": payload,
        "lane": lane,
        "key": key,
        "state": "waiting",
        "rank": rank,
        "queued_at": queued_at or now,
        "due_at": now + delay,
        "delivery": logs.bound("delivery"),
    }
    return int(connection.execute(jobs.insert().returning(jobs.c.id), row).scalar_one())


def enqueue_once(
    connection: Connection, kind: str, place: Place, payload: object = None, *, delay: float = 0
) -> int:
    """For a chore that works from stored state: one runs at a time, and one more may wait."""
    name = name_once(kind, place)
    return enqueue(connection, kind, place, payload, lane=name, key=name, delay=delay)


def name_once(kind: str, place: Place) -> str:
    return f"{kind}:{place.repository_id}:{place.number}"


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
        {"state": "cancelled", "finished_at": time.time()},
    )
    connection.execute(jobs.update().where(jobs.c.state == "running", *where), {"cancelling": True})


def require_lease(connection: Connection, job: Job) -> None:
    lease = connection.execute(_LEASE, {"job_id": job.id}).first()
    if lease is None or tuple(lease) != ("running", job.attempt, False):
        raise LeaseLostError


def hasten(connection: Connection, job_id: int) -> None:
    """End a waiting job's delay."""
    now = time.time()
    delayed = (jobs.c.id == job_id) & (jobs.c.state == "waiting") & (jobs.c.due_at > now)
    connection.execute(jobs.update().where(delayed), {"due_at": now})
    announce(connection)
