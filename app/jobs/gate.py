"""Who runs next: first in, first out within an installation, and fair between installations.

A gate limits how many of one installation's jobs run at once in one queue. Each takes a slot.
"""

import heapq
import math
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    Boolean,
    ColumnElement,
    CompoundSelect,
    Connection,
    Select,
    bindparam,
    case,
    exists,
    func,
    select,
    tuple_,
    union_all,
)

from app.jobs import queue as job_queue
from app.jobs.job import MAX_CRASHES, Job, Queue
from app.store import locks
from app.store.checks import Written
from app.store.database import notify_workers, upsert
from app.store.records import PullRef
from app.store.tables import checks, gates, jobs, reviews

EVERY_INSTALLATION = 0
LINE_ORDER = (jobs.c.rank, jobs.c.queued_at, jobs.c.id)
_LINE = (jobs.c.queue, jobs.c.installation_id)
POSITION = func.row_number().over(partition_by=_LINE, order_by=LINE_ORDER)
"""A job's place in its installation's queue, in a query of waiting jobs. 1 is next."""
# Deliveries are read side by side, so a later one can be first to queue its review. That review
# waits for the earlier ones, but only this long: a stuck one must not hold up the installation.
_ORDERING_SECONDS = 3
# With fewer jobs due than this, only their gates are read. With more, all gates are, in turn.
FEW_JOBS = 64
# Extra gates to read, since an installation that is locked by a write is skipped.
_SPARE_GATES = 8


@dataclass(frozen=True, slots=True)
class Opening:
    """A worker's room for one queue."""

    queue: Queue
    free: int
    default_slots: int
    """For each installation, unless `ally concurrency` says otherwise."""
    job_types: tuple[str, ...]
    """What its release can run. During an upgrade, the rest is left for a newer worker."""
    isolating: bool = False
    """It already runs a job that `needs_isolation`, so it may take no other such job."""
    returning: str = ""
    """A workflow that wants a slot again, after a backoff or a recovery."""


class _Turn(NamedTuple):
    """Sorts in the order of service: the least busy installation, then the longest unserved."""

    running: int
    served_at: float
    installation_id: int
    slots: int
    due: float
    """How many of its jobs could start at most."""


def needs_isolation(job: Job) -> bool:
    """Jobs one crash from being given up run apart, so a crash is blamed only on its cause."""
    return job.crashes >= MAX_CRASHES - 1


def admit(connection: Connection, opening: Opening, worker_id: str, now: float) -> list[Job]:
    """Start jobs until the opening is full. Skips a locked installation rather than wait for it."""
    turns = _open_gates(connection, opening, _due(connection, [opening], now), now)
    line = _next_in_line(opening.queue, opening.job_types)
    admitted: list[Job] = []
    skipped = False
    while turns and len(admitted) < opening.free:
        turn = heapq.heappop(turns)
        if not locks.try_add(connection, turn.installation_id):
            skipped = True
            continue
        values = _values(opening, now, any(map(needs_isolation, admitted)))
        head = connection.execute(line, values | {"installation_id": turn.installation_id}).first()
        if head is None:
            continue
        if not locks.try_add_repository(connection, head.repository_id):
            skipped = True
            continue
        start = {"job_id": head.id, "worker_id": worker_id, "started_at": now, "slots": turn.slots}
        start |= {"returning": opening.returning, "new_workflow": secrets.token_hex(12)}
        if (started := connection.execute(_START, start).first()) is None:
            continue
        admitted.append(Job.from_row(started))
        served_at = now + len(admitted) * 1e-6
        served = {"of": opening.queue, "to": turn.installation_id, "at": served_at}
        connection.execute(_SERVE, served)
        turn = turn._replace(running=turn.running + 1, served_at=served_at, due=turn.due - 1)
        if turn.running < turn.slots and turn.due > 0:
            heapq.heappush(turns, turn)
    if admitted and skipped:
        # A worker that was given jobs would not otherwise look again soon.
        notify_workers(connection)
    return admitted


def ready_queues(connection: Connection, openings: Sequence[Opening], now: float) -> list[Queue]:
    """Those with a job that could start. It takes no lock, so it is cheap to ask often."""
    due = _due(connection, openings, now)
    return [it.queue for it in openings if _open_gates(connection, it, due, now)]


def overdue(connection: Connection, before: float) -> list[Job]:
    """Some of the reviews that have waited since before that moment."""
    late = (jobs.c.state == "waiting", jobs.c.queue == "reviews", jobs.c.due_at < before)
    return [Job.from_row(row) for row in connection.execute(select(jobs).where(*late).limit(200))]


def position(connection: Connection, job: Job) -> int:
    """One job's `POSITION`, without reading the jobs behind it."""
    ahead = select(func.count()).where(
        jobs.c.state == "waiting",
        tuple_(*_LINE) == (job.queue, job.installation_id),
        tuple_(*LINE_ORDER) < (job.priority, job.queued_at, job.id),
    )
    return int(connection.execute(ahead).scalar_one()) + 1


def shown_positions(connection: Connection, check: str) -> Iterator[tuple[PullRef, str, int, int]]:
    """Each waiting review whose check shows a position: its head, that position, the true one."""
    its_check = (
        (checks.c.repository_id == reviews.c.repository_id)
        & (checks.c.head == reviews.c.head)
        & (checks.c.name == check)
    )
    with_review = jobs.outerjoin(reviews, reviews.c.job_id == jobs.c.id)
    waiting = (
        select(jobs.c.installation_id, jobs.c.repository_id, jobs.c.number)
        .add_columns(reviews.c.head, checks.c.written, POSITION)
        .select_from(with_review.outerjoin(checks, its_check))
        .where(jobs.c.state == "waiting", jobs.c.queue == "reviews")
        .order_by(*_LINE, *LINE_ORDER)
    )
    for *ref, head, written, actual in connection.execute(waiting):
        if written and (shown := Written.model_validate_json(written).position):
            yield PullRef(*ref), head, shown, actual


def review_slots(connection: Connection, installation_id: int) -> int | None:
    """The limit that `ally concurrency` set for this installation, or else for all."""
    slots: int | None = connection.scalar(_REVIEW_SLOTS, {"installation_id": installation_id})
    return slots


def set_review_slots(connection: Connection, installation_id: int, slots: int | None) -> None:
    upsert(connection, gates, {"queue": "reviews", "installation_id": installation_id}, slots=slots)
    notify_workers(connection)


_REVIEW_SLOTS = (
    select(gates.c.slots)
    .where(
        gates.c.queue == "reviews",
        gates.c.installation_id.in_((bindparam("installation_id"), EVERY_INSTALLATION)),
        gates.c.slots.is_not(None),
    )
    .order_by(gates.c.installation_id.desc())
)
_RETURNING = jobs.c.workflow_id == bindparam("returning")
_other = jobs.alias()
_SERIAL_KEY_FREE = ~exists().where(_other.c.lane == jobs.c.lane, _other.c.state == "running")
_SLOTS_IN_USE = select(func.count()).where(
    _other.c.state == "running",
    _other.c.queue == jobs.c.queue,
    _other.c.installation_id == jobs.c.installation_id,
)
_START = (
    jobs.update()
    .where(jobs.c.id == bindparam("job_id"))
    # Checked again, now that the locks are held.
    .where(
        jobs.c.state == "waiting",
        _SERIAL_KEY_FREE,
        _SLOTS_IN_USE.scalar_subquery() < bindparam("slots"),
    )
    .values(state="running", attempt=jobs.c.attempt + 1)
    .values(workflow_id=case((_RETURNING, jobs.c.workflow_id), else_=bindparam("new_workflow")))
    .returning(jobs)
)
_SERVE = (
    gates.update()
    .where(gates.c.queue == bindparam("of"), gates.c.installation_id == bindparam("to"))
    .values(served_at=bindparam("at"))
)

# The number of due jobs, by queue and installation. A queue's count stops at FEW_JOBS.
_Due = dict[Queue, Counter[int]]


def _due(connection: Connection, openings: Sequence[Opening], now: float) -> _Due:
    due: _Due = defaultdict(Counter)
    if queues := tuple(it.queue for it in openings if it.free > 0):
        for queue, installation_id in connection.execute(
            _first_due(queues, FEW_JOBS), {"now": now}
        ):
            due[queue][installation_id] += 1
    return due


@cache
def _first_due(queues: tuple[Queue, ...], limit: int) -> CompoundSelect[*tuple[Any, ...]]:
    due = select(*_LINE).where(jobs.c.state == "waiting", jobs.c.due_at <= bindparam("now"))
    each = (due.where(jobs.c.queue == it).order_by(jobs.c.due_at).limit(limit) for it in queues)
    return union_all(*(select(it.subquery()) for it in each))


def _open_gates(connection: Connection, opening: Opening, due: _Due, now: float) -> list[_Turn]:
    """Enough of the first turns to fill the opening, in order. The cost is not the queue's size."""
    if not (counts := due.get(opening.queue)):
        return []
    enough = opening.free + _SPARE_GATES
    values = _values(opening, now) | {"default": opening.default_slots, "free": enough}
    of_due, idle, busy = _gates_with_room(opening.queue, opening.job_types)
    if sum(counts.values()) < FEW_JOBS:
        rows = [*connection.execute(of_due, values)]
        return sorted(_Turn._make((*row, counts[row.installation_id])) for row in rows)
    rows = [*connection.execute(idle, values)]
    if len(rows) < enough:
        rows += connection.execute(busy, values)
    return sorted(_Turn._make((*row, math.inf)) for row in rows)


def _values(opening: Opening, now: float, isolating: bool = False) -> dict[str, object]:
    may_isolate = not (opening.isolating or isolating)
    return {"now": now, "may_isolate": may_isolate, "returning": opening.returning}


@cache
def _gates_with_room(
    queue: Queue, job_types: tuple[str, ...]
) -> tuple[Select[*tuple[Any, ...]], ...]:
    """Three views of them: with a job due, the idle from the longest unserved, and the busy."""
    active, shared = jobs.alias(), gates.alias()
    in_progress = (active.c.state == "running") & (active.c.queue == queue)
    own = active.c.installation_id == gates.c.installation_id
    running = select(func.count()).where(in_progress, own).scalar_subquery()
    for_all = select(shared.c.slots).where(
        shared.c.queue == queue, shared.c.installation_id == EVERY_INSTALLATION
    )
    slots = func.coalesce(gates.c.slots, for_all.scalar_subquery(), bindparam("default"))
    # Not EXISTS, which PostgreSQL may answer by reading every waiting job.
    head = _line(queue, job_types, gates.c.installation_id).scalar_subquery()
    ready = select(running, gates.c.served_at, gates.c.installation_id, slots).where(
        gates.c.queue == queue, running < slots, head.is_not(None)
    )
    is_busy = gates.c.installation_id.in_(select(active.c.installation_id).where(in_progress))
    in_turn = (gates.c.served_at, gates.c.installation_id)
    due = _first_due((queue,), FEW_JOBS).subquery()
    return (
        ready.where(gates.c.installation_id.in_(select(due.c.installation_id))),
        ready.where(~is_busy).order_by(*in_turn).limit(bindparam("free")),
        ready.where(is_busy),
    )


@cache
def _next_in_line(queue: Queue, job_types: tuple[str, ...]) -> Select[*tuple[Any, ...]]:
    return _line(queue, job_types, bindparam("installation_id")).add_columns(jobs.c.repository_id)


def _line(
    queue: Queue, job_types: tuple[str, ...], installation_id: ColumnElement[int]
) -> Select[int]:
    other, now = jobs.alias(), bindparam("now", type_=jobs.c.due_at.type)
    line = select(jobs.c.id).where(
        jobs.c.state == "waiting",
        jobs.c.queue == queue,
        jobs.c.installation_id == installation_id,
        # The sum keeps the planner on the index that is in line order.
        jobs.c.due_at + 0 <= now,
        jobs.c.kind.in_(job_types),
        jobs.c.worker_id.is_(None) | _RETURNING,
        (jobs.c.crashes < MAX_CRASHES - 1) | bindparam("may_isolate", type_=Boolean),
        _SERIAL_KEY_FREE,
    )
    if queue == "reviews":
        earlier_delivery = exists().where(
            other.c.state.in_(("waiting", "running")),
            other.c.queue == "deliveries",
            other.c.installation_id == jobs.c.installation_id,
            other.c.rank == job_queue.NORMAL,
            other.c.queued_at > now - _ORDERING_SECONDS,
            other.c.queued_at < jobs.c.queued_at,
            other.c.failures == 0,
        )
        line = line.where(~earlier_delivery)
    return line.order_by(*LINE_ORDER).limit(1)
