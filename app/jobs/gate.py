"""Who runs next: first in, first out within an installation, and fair between installations."""

import heapq
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, exists, func, select, tuple_

from app.jobs import queue as job_queue
from app.jobs.job import Job, Queue
from app.store.database import announce, upsert
from app.store.tables import gates, jobs

EVERY_INSTALLATION = 0
LINE_ORDER = (jobs.c.rank, jobs.c.queued_at, jobs.c.id)
# Deliveries are read side by side, so a later one can be first to queue its review. That review
# waits for the earlier ones, but only this long: a stuck one must not hold up the installation.
_ORDERING_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Opening:
    """A worker's room for one queue."""

    queue: Queue
    free: int
    default_slots: int
    """For each installation, unless `ally concurrency` says otherwise."""


def admit(connection: Connection, opening: Opening, worker_id: str, now: float) -> list[Job]:
    turns = [tuple(row) for row in _open_gates(connection, opening, now)]
    admitted: list[Job] = []
    while turns and len(admitted) < opening.free:
        running, _, installation_id, slots = heapq.heappop(turns)
        gate = {"queue": opening.queue, "installation_id": installation_id}
        head = connection.execute(_next_in_line(opening.queue), {**gate, "now": now}).first()
        if head is None:
            continue
        admitted.append(
            job_queue.update(
                connection,
                head.id,
                state="running",
                worker_id=worker_id,
                attempt=head.attempt + 1,
                started_at=now,
            )
        )
        served_at = now + len(admitted) * 1e-6
        connection.execute(_SERVE, {"of": opening.queue, "to": installation_id, "at": served_at})
        if running + 1 < slots:
            heapq.heappush(turns, (running + 1, served_at, installation_id, slots))
    return admitted


def could_admit(connection: Connection, opening: Opening, now: float) -> bool:
    return bool(_open_gates(connection, opening, now))


def position(connection: Connection, job: Job) -> int:
    """1 is next."""
    order = tuple_(*LINE_ORDER)
    ahead = select(func.count()).where(
        jobs.c.state == "waiting",
        jobs.c.queue == job.queue,
        jobs.c.installation_id == job.installation_id,
        order < (job.rank, job.queued_at, job.id),
    )
    return int(connection.execute(ahead).scalar_one()) + 1


def review_slots(connection: Connection, installation_id: int) -> int | None:
    """The limit that `ally concurrency` set for this installation, or else for all."""
    limits = select(gates.c.slots).where(
        gates.c.queue == "reviews",
        gates.c.installation_id.in_((installation_id, EVERY_INSTALLATION)),
        gates.c.slots.is_not(None),
    )
    slots: int | None = connection.scalar(limits.order_by(gates.c.installation_id.desc()))
    return slots


def set_review_slots(connection: Connection, installation_id: int, slots: int | None) -> None:
    upsert(connection, gates, {"queue": "reviews", "installation_id": installation_id}, slots=slots)
    announce(connection)


_SERVE = (
    gates.update()
    .where(gates.c.queue == bindparam("of"), gates.c.installation_id == bindparam("to"))
    .values(served_at=bindparam("at"))
)
_ANY_DUE = select(
    exists().where(
        jobs.c.state == "waiting",
        jobs.c.queue == bindparam("queue"),
        jobs.c.due_at <= bindparam("now"),
    )
)


def _open_gates(connection: Connection, opening: Opening, now: float) -> list[Any]:
    """In the order of their turns, which is also heap order."""
    values = {"queue": opening.queue, "now": now}
    if opening.free <= 0 or not connection.scalar(_ANY_DUE, values):
        return []
    limits = {"default": opening.default_slots, "free": opening.free}
    return list(connection.execute(_gates_with_room(opening.queue), values | limits))


@cache
def _gates_with_room(queue: Queue) -> Select[Any, Any, Any, Any]:
    busy = (
        select(jobs.c.installation_id, func.count().label("running"))
        .where(jobs.c.state == "running", jobs.c.queue == queue)
        .group_by(jobs.c.installation_id)
        .subquery()
    )
    shared = gates.alias()
    for_all = select(shared.c.slots).where(
        shared.c.queue == queue, shared.c.installation_id == EVERY_INSTALLATION
    )
    running = func.coalesce(busy.c.running, 0)
    slots = func.coalesce(gates.c.slots, for_all.scalar_subquery(), bindparam("default"))
    ready = exists().where(jobs.c.installation_id == gates.c.installation_id, *_ready(queue))
    return (
        select(running, gates.c.served_at, gates.c.installation_id, slots)
        .select_from(gates.outerjoin(busy, busy.c.installation_id == gates.c.installation_id))
        .where(gates.c.queue == queue, running < slots, ready)
        .order_by(running, gates.c.served_at, gates.c.installation_id)
        .limit(bindparam("free"))
    )


@cache
def _next_in_line(queue: Queue) -> Select[Any, Any]:
    return (
        select(jobs.c.id, jobs.c.attempt)
        .where(jobs.c.installation_id == bindparam("installation_id"), *_ready(queue))
        .order_by(*LINE_ORDER)
        .limit(1)
    )


def _ready(queue: Queue) -> list[ColumnElement[bool]]:
    other, now = jobs.alias(), bindparam("now", type_=jobs.c.due_at.type)
    conditions = [
        jobs.c.state == "waiting",
        jobs.c.queue == queue,
        # The sum keeps the planner on the index that is in line order.
        jobs.c.due_at + 0 <= now,
        ~exists().where(other.c.lane == jobs.c.lane, other.c.state == "running"),
    ]
    if queue == "reviews":
        undecided = exists().where(
            other.c.state.in_(("waiting", "running")),
            other.c.queue == "deliveries",
            other.c.installation_id == jobs.c.installation_id,
            other.c.rank == job_queue.NORMAL,
            other.c.queued_at > now - _ORDERING_SECONDS,
            other.c.queued_at < jobs.c.queued_at,
            other.c.failures == 0,
        )
        conditions.append(~undecided)
    return conditions
