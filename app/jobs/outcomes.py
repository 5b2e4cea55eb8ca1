"""What becomes of a job when an attempt ends."""

import random
from dataclasses import dataclass
from typing import Any, Literal

from app.jobs.job import Job
from reviewers.problems import Problem

MAX_CRASHES = 3
_LONGEST_BACKOFF = 900
_LONGEST_POSTPONEMENT = 60


@dataclass(frozen=True, slots=True)
class Outcome:
    how: Literal["done", "failed", "crashed", "released", "postponed"]
    """The last two are no fault of the job's, and cost it no try. A released job may start again
    at once; a postponed one waits first."""
    result: object = None
    problem: Problem | None = None
    lasting: bool = False
    """Trying again would not help."""


def backoff(base: float, failures: int, longest: float = _LONGEST_BACKOFF) -> float:
    return min(base * 3.0 ** min(failures - 1, 20), longest) * random.uniform(0.5, 1)


def next_state(job: Job, outcome: Outcome, tries: int, delay: float, now: float) -> dict[str, Any]:
    """The job's changed columns."""
    ended = {"finished_at": now, "worker_id": None}
    again = {"state": "waiting", "worker_id": None, "due_at": now}
    if outcome.how == "done":
        return ended | {"state": "done", "result": outcome.result, "payload": None, "problem": None}
    if job.cancelling:
        return ended | {"state": "cancelled"}
    if outcome.how == "released":
        return again
    if outcome.how == "postponed":
        pause = backoff(delay, job.attempt, _LONGEST_POSTPONEMENT)
        return again | {"due_at": now + pause, "problem": outcome.problem}
    if outcome.how == "crashed":
        crashes = {"crashes": job.crashes + 1}
        if job.crashes + 1 < MAX_CRASHES:
            return again | crashes
        return ended | crashes | {"state": "failed", "problem": Problem(code="WORKER_LOST")}
    failure = {"failures": job.failures + 1, "problem": outcome.problem}
    if outcome.lasting or job.failures + 1 >= tries:
        return ended | failure | {"state": "failed"}
    return again | failure | {"due_at": now + backoff(delay, job.failures + 1)}
