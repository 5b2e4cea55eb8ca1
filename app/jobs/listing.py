"""Read-only views of the jobs, gates and workers, for operators and for one-off commands."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Subquery,
    Text,
    exists,
    func,
    select,
    type_coerce,
    union_all,
)

from app.github.models import Repository
from app.jobs import gate, queue
from app.jobs.gate import EVERY_INSTALLATION
from app.jobs.job import Queue, State, read_problem
from app.jobs.queue import UNFINISHED
from app.settings import Settings
from app.store.tables import HAS_PROBLEM, gates, jobs, repositories, reviews, workers
from reviewers.types.problems import Code, Problem
from templates import phrase

DEFAULT_LIMIT: int = Settings.model_fields["concurrency"].default
_MAX_SAMPLE = 10_000
_SHOWN = (
    *("id", "kind", "queue", "state", "installation_id", "repository_id", "number"),
    *("queued_at", "due_at", "started_at", "finished_at", "attempt", "worker_id", "cancelling"),
)


@dataclass(frozen=True, slots=True)
class Fleet:
    """The live processes that run reviews."""

    workers: int
    capacity: int
    """The reviews that they can run at once, over all installations."""
    default: int | None
    """Their ALLY_CONCURRENCY: the highest, where they differ, since each admits by its own."""


@dataclass(frozen=True, slots=True)
class Gate:
    installation_id: int
    """0 is the limit of every installation that has none of its own, with the counts of all."""
    configured: int
    source: Literal["installation", "all", "default"]
    effective: int
    running: int
    waiting: int
    why_lower: str | None


@dataclass(frozen=True, slots=True)
class JobSummary:
    id: int
    kind: str
    queue: Queue
    state: State
    installation_id: int
    repository_id: int
    number: int
    queued_at: float
    due_at: float
    """A waiting job does not start before this."""
    started_at: float | None
    finished_at: float | None
    attempt: int
    worker_id: str | None
    cancelling: bool
    repository: str | None
    """`owner/name`."""
    head: str | None
    """A review's commit."""
    position: int | None
    """A waiting job's place in its installation's queue. 1 is next."""
    urgent: bool
    problem: Problem | None


class Timing(NamedTuple):
    due_at: float
    started_at: float
    finished_at: float


def fleet(connection: Connection) -> Fleet:
    totals = select(func.count(), func.sum(workers.c.capacity), func.max(workers.c.concurrency))
    count, capacity, default = connection.execute(
        totals.where(_live(), workers.c.capacity > 0)
    ).one()
    return Fleet(count, int(capacity or 0), default)


def has_live_worker(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_live()))))


def list_gates(connection: Connection, fallback: int = DEFAULT_LIMIT) -> list[Gate]:
    """The shared gate, then each installation that has had a review or has a limit of its own.

    `fallback` stands in for ALLY_CONCURRENCY while no worker is running.
    """
    state = _GateSnapshot.read(connection, fallback)
    return [state.gate(it) for it in sorted({EVERY_INSTALLATION, *state.limits})]


def gate_of(connection: Connection, installation_id: int, fallback: int = DEFAULT_LIMIT) -> Gate:
    return _GateSnapshot.read(connection, fallback).gate(installation_id)


def shortfalls(connection: Connection) -> dict[int, str]:
    """Why each limit that was set cannot be reached, by installation. Does not count jobs."""
    state = _GateSnapshot(fleet(connection), _limits(connection), Counter(), DEFAULT_LIMIT)
    own = {it for it, slots in state.limits.items() if slots} if state.fleet.workers else set()
    found = (state.gate(it) for it in sorted({EVERY_INSTALLATION, *own}))
    return {it.installation_id: it.why_lower for it in found if it.why_lower}


def list_jobs(
    connection: Connection,
    *,
    states: Collection[State] = ("running", "waiting"),
    installation_id: int | None = None,
    queue_name: Queue | None = None,
    limit: int = 100,
) -> list[JobSummary]:
    """State by state: waiting jobs from the front of each queue, finished ones newest first."""
    found: list[JobSummary] = []
    for state in dict.fromkeys(states):
        chosen = _in_order(state, installation_id, queue_name).limit(limit - len(found)).subquery()
        found += _summaries(connection, chosen, jobs.c.problem)
    return found


def list_failures(connection: Connection, since: float, limit: int) -> list[JobSummary]:
    """What failed, ended incomplete or was cancelled by an operator, newest first.

    A review that stops at a cap ends its job well, so reviews are judged by their own problem.
    """
    of_reviews = select(reviews.c.job_id.label("id"), reviews.c.finished_at).where(
        HAS_PROBLEM,
        reviews.c.finished_at > since,
        reviews.c.status.in_(("done", "failed")),
        ~_has_code(reviews.c.problem, "AWAITING_MAINTAINER"),
    )
    others = select(jobs.c.id, jobs.c.finished_at).where(
        jobs.c.state.in_(("failed", "cancelled")),
        (jobs.c.state == "failed") | _has_code(jobs.c.problem, "CANCELLED"),
        # The sum keeps the planner on the index of states: few jobs fail, and many are recent.
        jobs.c.finished_at + 0 > since,
        ~exists().where(reviews.c.job_id == jobs.c.id),
    )
    both = union_all(of_reviews, others).subquery()
    place = (-both.c.finished_at).label("place")
    chosen = select(both.c.id, place).order_by(place).limit(limit).subquery()
    return _summaries(connection, chosen, func.coalesce(reviews.c.problem, jobs.c.problem))


def _has_code(problem: ColumnElement[Any], code: Code) -> ColumnElement[bool]:
    return type_coerce(problem, Text).contains(f'"code":"{code}"', autoescape=True)


def _summaries(
    connection: Connection, chosen: Subquery, problem: ColumnElement[Any]
) -> list[JobSummary]:
    """`chosen` has each job's id and place."""
    rows = connection.execute(
        select(*(jobs.c[name] for name in _SHOWN), jobs.c.rank, problem.label("problem"))
        .add_columns(chosen.c.place, reviews.c.head, repositories.c.repository)
        .join_from(chosen, jobs, jobs.c.id == chosen.c.id)
        .outerjoin(reviews, reviews.c.job_id == jobs.c.id)
        .outerjoin(repositories, repositories.c.id == jobs.c.repository_id)
        .order_by(chosen.c.place, jobs.c.id)
    )
    return [
        JobSummary(
            **{name: row._mapping[name] for name in _SHOWN},
            repository=row.repository and Repository.model_validate_json(row.repository).full_name,
            head=row.head,
            position=row.place if row.state == "waiting" else None,
            urgent=row.rank == queue.URGENT,
            problem=read_problem(row.problem),
        )
        for row in rows
    ]


def backlog(connection: Connection, now: float) -> Sequence[Row[State, Queue, int, float]]:
    """For each state and queue, the number of unfinished jobs and the earliest due time."""
    by = (jobs.c.state, jobs.c.queue)
    # A periodic job that waits for its next run is no backlog.
    scheduled = (jobs.c.queue == "chores") & (jobs.c.due_at > now)
    totals = select(*by, func.count(), func.min(jobs.c.due_at)).where(UNFINISHED, ~scheduled)
    return connection.execute(totals.group_by(*by)).all()


def review_timings(connection: Connection, since: float) -> dict[int, list[Timing]]:
    """Of the latest reviews that finished, by installation."""
    done = (
        select(jobs.c.installation_id, jobs.c.due_at, jobs.c.started_at, jobs.c.finished_at)
        .where(jobs.c.finished_at > since, jobs.c.queue == "reviews", jobs.c.state == "done")
        .order_by(jobs.c.finished_at.desc())
        .limit(_MAX_SAMPLE)
    )
    timings: dict[int, list[Timing]] = {}
    for installation_id, *times in connection.execute(done):
        timings.setdefault(installation_id, []).append(Timing(*times))
    return timings


@dataclass(frozen=True, slots=True)
class _GateSnapshot:
    fleet: Fleet
    limits: dict[int, int | None]
    counts: Counter[tuple[int, str]]
    fallback: int

    @classmethod
    def read(cls, connection: Connection, fallback: int) -> "_GateSnapshot":
        by = (jobs.c.installation_id, jobs.c.state)
        tally = select(*by, func.count()).where(UNFINISHED, jobs.c.queue == "reviews").group_by(*by)
        counts: Counter[tuple[int, str]] = Counter()
        for installation_id, state, count in connection.execute(tally):
            for key in {installation_id, EVERY_INSTALLATION}:
                counts[key, state] += count
        return cls(fleet(connection), _limits(connection), counts, fallback)

    def gate(self, installation_id: int) -> Gate:
        own = self.limits.get(installation_id) if installation_id else None
        shared = self.limits.get(EVERY_INSTALLATION)
        configured = own or shared or self.fleet.default or self.fallback
        capacity, why_lower = self.fleet.capacity, None
        if capacity < configured:
            why_lower = phrase(
                "operate.md",
                "shortfall",
                configured=configured,
                capacity=capacity,
                workers=self.fleet.workers,
            )
        return Gate(
            installation_id=installation_id,
            configured=configured,
            source="installation" if own else "all" if shared else "default",
            effective=min(configured, capacity),
            running=self.counts[installation_id, "running"],
            waiting=self.counts[installation_id, "waiting"],
            why_lower=why_lower,
        )


def _limits(connection: Connection) -> dict[int, int | None]:
    stored = select(gates.c.installation_id, gates.c.slots).where(gates.c.queue == "reviews")
    return {row.installation_id: row.slots for row in connection.execute(stored)}


def _live() -> ColumnElement[bool]:
    return workers.c.heartbeat_at + workers.c.lease >= time.time()


def _in_order(
    state: State, installation_id: int | None, queue_name: Queue | None
) -> Select[int, float]:
    places = {"waiting": gate.POSITION, "running": jobs.c.started_at}
    place = places.get(state, -jobs.c.finished_at).label("place")
    chosen = select(jobs.c.id, place).where(jobs.c.state == state)
    if installation_id is not None:
        chosen = chosen.where(jobs.c.installation_id == installation_id)
    if queue_name:
        chosen = chosen.where(jobs.c.queue == queue_name)
    return chosen.order_by(place, jobs.c.id)
