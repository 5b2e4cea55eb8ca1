"""A job, and what a job type must supply."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError
from sqlalchemy import Connection, Row

from app.settings import Settings
from app.store.records import PullRef
from app.store.tables import jobs
from reviewers.types.problems import Problem

# Each queue has gates of its own, so nothing else ever waits behind a review.
Queue = Literal["deliveries", "chores", "reviews"]
State = Literal["waiting", "running", "done", "failed", "cancelled"]
_RENAMED = {"kind": "type", "lane": "serial_key", "key": "dedupe_key", "rank": "priority"}
_FIELDS = [_RENAMED.get(column.name, column.name) for column in jobs.c]


@dataclass(frozen=True, slots=True)
class Job:
    id: int
    type: str
    queue: Queue
    installation_id: int
    repository_id: int
    number: int
    payload: Any
    result: Any
    serial_key: str | None
    dedupe_key: str | None
    state: State
    priority: int
    queued_at: float
    due_at: float
    started_at: float | None
    finished_at: float | None
    attempt: int
    """Counts every start. With `worker_id` it is the lease: an earlier attempt holds nothing."""
    failures: int
    crashes: int
    worker_id: str | None
    """The worker that runs it or, for a waiting job, whose workflow is backing off."""
    cancelling: bool
    problem: Problem | None
    delivery: str | None = None
    """The GUID of the delivery that led to it."""
    workflow_id: str | None = None

    @classmethod
    def from_row(cls, row: Row[Any]) -> "Job":
        """From a whole row of the job table."""
        values = dict(zip(_FIELDS, row, strict=True))
        values["problem"] = read_problem(values["problem"])
        return cls(**values)

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.repository_id, self.number)

    @property
    def lease(self) -> tuple[int, int, State, str | None]:
        """Changes whenever the job starts, stops or changes hands."""
        return self.id, self.attempt, self.state, self.worker_id

    @property
    def log_fields(self) -> dict[str, object]:
        known = {"job": self.id, "kind": self.type, "attempt": self.attempt}
        known |= {"delivery": self.delivery, **self.ref._asdict()}
        return {name: value for name, value in known.items() if value}


def read_problem(stored: str | None) -> Problem | None:
    try:
        return Problem.model_validate_json(stored) if stored else None
    except ValidationError:
        # During an upgrade, one row from the newer release must not stop the older one's queue.
        return Problem(code="INTERNAL_ERROR", detail="a code from a newer release")


DEFAULT_TRIES = 8
MAX_CRASHES = 3
BACKOFF_RATE, MAX_BACKOFF = 3.0, 900


def backoff(base: float, failures: int, longest: float = MAX_BACKOFF) -> float:
    return min(base * BACKOFF_RATE ** min(failures - 1, 20), longest) * random.uniform(0.5, 1)


@dataclass(frozen=True, slots=True)
class Outcome:
    how: Literal["done", "failed", "crashed", "released", "postponed"]
    """Only a failure costs a try."""
    result: object = None
    problem: Problem | None = None
    retry_in: float | None = None
    """Seconds until the job may start again. A failure without it is final."""


@dataclass(frozen=True, slots=True)
class JobType:
    name: str
    """Stored with each job, so it must outlive a release."""
    run: Callable[[Any, Job], Awaitable[object]]
    """Is given the `Services`. May run more than once. What it returns is the job's result."""
    tries: int = DEFAULT_TRIES
    changed: Callable[[Connection, Job], None] | None = None
    """Called inside each transaction in which a worker changes the job's state."""
    every: Callable[[Settings], float] | None = None
    """Seconds between runs, one at a time across all processes. 0 turns it off."""


class RetryLater(Exception):
    """The job cannot be done yet, or not by this worker. It runs again, and loses no try."""


class LeaseLostError(Exception):
    """The job was cancelled or given to another worker, so this attempt may write nothing."""
