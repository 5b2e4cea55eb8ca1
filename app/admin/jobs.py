"""Listing, retrying and cancelling jobs by hand."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, Select, func, select

from app.admin.gates import RefusedError
from app.github.models import Repository
from app.jobs import gate, queue
from app.jobs.job import Job, Queue, State, read_problem
from app.pulls.decide import Retry, can_retry
from app.pulls.jobs import REVIEW_JOB
from app.pulls.reconcile import load_state, reconcile
from app.pulls.status import Status, status_of
from app.registry import JOB_TYPES
from app.store import pulls, reviews, tables
from app.store.database import notify_workers
from app.store.tables import jobs, repositories
from reviewers.types.problems import Problem

_SHOWN = (
    *("id", "kind", "queue", "state", "installation_id", "repository_id", "number"),
    *("queued_at", "due_at", "started_at", "finished_at", "attempt", "worker_id", "cancelling"),
)


@dataclass(frozen=True, slots=True)
class Listed:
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
    """A waiting job's place in its installation's line. 1 is next."""
    urgent: bool
    problem: Problem | None


def list_jobs(
    connection: Connection,
    *,
    states: Collection[State] = ("running", "waiting"),
    installation_id: int | None = None,
    queue_name: Queue | None = None,
    limit: int = 100,
) -> list[Listed]:
    """State by state: waiting jobs from the front of each line, finished ones newest first."""
    found: list[Listed] = []
    for state in dict.fromkeys(states):
        chosen = _in_order(state, installation_id, queue_name).limit(limit - len(found)).subquery()
        rows = connection.execute(
            select(*(jobs.c[name] for name in _SHOWN), jobs.c.rank, jobs.c.problem)
            .add_columns(chosen.c.turn, tables.reviews.c.head, repositories.c.repository)
            .join_from(chosen, jobs, jobs.c.id == chosen.c.id)
            .outerjoin(tables.reviews, tables.reviews.c.job_id == jobs.c.id)
            .outerjoin(repositories, repositories.c.id == jobs.c.repository_id)
            .order_by(chosen.c.turn, jobs.c.id)
        )
        found += (
            Listed(
                **{name: row._mapping[name] for name in _SHOWN},
                repository=row.repository
                and Repository.model_validate_json(row.repository).full_name,
                head=row.head,
                position=row.turn if state == "waiting" else None,
                urgent=row.rank == queue.URGENT,
                problem=read_problem(row.problem),
            )
            for row in rows
        )
    return found


def _in_order(
    state: State, installation_id: int | None, queue_name: Queue | None
) -> Select[int, float]:
    line = (jobs.c.queue, jobs.c.installation_id)
    position = func.row_number().over(partition_by=line, order_by=gate.LINE_ORDER)
    turns = {"waiting": position, "running": jobs.c.started_at}
    turn = turns.get(state, -jobs.c.finished_at).label("turn")
    chosen = select(jobs.c.id, turn).where(jobs.c.state == state)
    if installation_id is not None:
        chosen = chosen.where(jobs.c.installation_id == installation_id)
    if queue_name:
        chosen = chosen.where(jobs.c.queue == queue_name)
    return chosen.order_by(turn, jobs.c.id)


def retry(connection: Connection, job_id: int) -> Job:
    """The job that will now run. A waiting one only loses its delay.

    A review that failed, or ended incomplete, gets a new job, which reads what is still unread.
    """
    job = _require(connection, job_id)
    review = reviews.of_job(connection, job_id)
    if job.state == "running" or (job.state == "done" and not (review and review.problem)):
        raise RefusedError(f"Job {job_id} is {job.state}, so there is nothing to retry.")
    if job.state == "waiting":
        queue.run_now(connection, job_id)
        return _require(connection, job_id)
    if job.type == REVIEW_JOB:
        return _review_again(connection, job, review)
    notify_workers(connection)
    afresh = {"failures": 0, "crashes": 0, "cancelling": False, "problem": None}
    return queue.update(
        connection, job_id, state="waiting", due_at=time.time(), finished_at=None, **afresh
    )


def cancel(connection: Connection, job_id: int) -> Job:
    """A running job is still `running` until its worker has stopped it."""
    job = _require(connection, job_id)
    if job.state not in ("waiting", "running"):
        raise RefusedError(f"Job {job_id} has already ended: it is {job.state}.")
    queue.cancel(connection, jobs.c.id == job_id)
    # An earlier attempt's problem would make the sweep order the review again.
    job = queue.update(connection, job_id, problem=Problem(code="CANCELLED"))
    kind = JOB_TYPES.get(job.type)
    if job.state == "cancelled" and kind and kind.changed:
        kind.changed(connection, job)
    return job


def _require(connection: Connection, job_id: int) -> Job:
    job = queue.get(connection, job_id) if 0 < job_id < 2**63 else None
    if job is None:
        raise RefusedError(f"There is no job {job_id}.")
    return job


def _review_again(connection: Connection, job: Job, review: reviews.Review | None) -> Job:
    record = pulls.get(connection, job.ref)
    if review is None or record is None:
        raise RefusedError(f"Job {job.id} cannot be retried: its pull request is closed.")
    commit = None if review.spec.current else review.spec.head
    status = status_of(load_state(connection, record, commit))
    if reason := _why_not_retry(status, review):
        raise RefusedError(f"Job {job.id} cannot be retried: {reason}.")
    queued = reconcile(connection, record, commit=commit, retry=Retry(review.id))
    assert queued
    return _require(connection, queued.job_id)


def _why_not_retry(status: Status, review: reviews.Review) -> str | None:
    if status.phase == "closed":
        return "its pull request is closed"
    if status.exemption:
        return "its pull request is now exempt"
    if status.phase == "due" and review.status != "cancelled":
        return None
    if status.review != review:
        return "a push or a request has replaced it"
    if status.awaits_maintainer:
        return "a maintainer must ask for it"
    return None if can_retry(status) else "its pull request is paused or a draft"
