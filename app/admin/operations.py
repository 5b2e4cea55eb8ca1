"""What an operator can change: concurrency limits, jobs, and a pull request's review."""

import re
import time

from sqlalchemy import Connection

from app.admin.actions import Action, actions, operators_request, would_recur
from app.jobs import gate, queue
from app.jobs.gate import EVERY_INSTALLATION
from app.jobs.job import Job
from app.pulls.decide import Retry, can_retry
from app.pulls.jobs import REVIEW_JOB
from app.pulls.merged import review_after_merge
from app.pulls.reconcile import load_state, reconcile
from app.pulls.status import PullState, status_of
from app.registry import JOB_TYPES
from app.settings import CONCURRENCY_RULE, MAX_CONCURRENCY, Settings
from app.store import pulls, reviews
from app.store.database import notify_workers
from app.store.records import PullRef
from reviewers.types.problems import Problem

_CLOSED = "its pull request is closed"
_REPLACED = "a push or a request has replaced it"


class RefusedError(Exception):
    """An operator's request that cannot be carried out. The message says why."""


class AlreadyDoneError(RefusedError):
    """What was asked for has happened already, as on the second of two clicks."""


def parse_limit(text: str) -> int:
    digits = text.strip()
    if not re.fullmatch(r"[0-9]{1,9}", digits) or not 1 <= int(digits) <= MAX_CONCURRENCY:
        raise RefusedError(f"The concurrency limit must be {CONCURRENCY_RULE}, not {text!r}.")
    return int(digits)


def set_limit(
    connection: Connection, limit: int, installation_id: int = EVERY_INSTALLATION
) -> None:
    gate.set_review_slots(connection, installation_id, parse_limit(str(limit)))


def reset_limit(connection: Connection, installation_id: int = EVERY_INSTALLATION) -> None:
    """An installation goes back to the limit for all, and that to ALLY_CONCURRENCY."""
    gate.set_review_slots(connection, installation_id, None)


def retry(connection: Connection, job_id: int) -> Job:
    """The job that will now run. A waiting one only loses its delay.

    A review that failed, or ended incomplete, gets a new job, which reads what is still unread.
    """
    job = _require(connection, job_id)
    review = reviews.of_job(connection, job_id)
    if job.state == "running" or (job.state == "done" and not (review and review.problem)):
        raise AlreadyDoneError(f"Job {job_id} is {job.state}, so there is nothing to retry.")
    if job.state == "waiting":
        queue.run_now(connection, job_id)
        return _require(connection, job_id)
    if job.type == REVIEW_JOB:
        return _review_again(connection, job, review)
    notify_workers(connection)
    reset = {"failures": 0, "crashes": 0, "cancelling": False, "problem": None}
    return queue.update(
        connection, job_id, state="waiting", due_at=time.time(), finished_at=None, **reset
    )


def cancel(connection: Connection, job_id: int) -> Job:
    """A running job is still `running` until its worker has stopped it."""
    job = _require(connection, job_id)
    if job.state not in ("waiting", "running"):
        refusal = AlreadyDoneError if job.state == "cancelled" else RefusedError
        raise refusal(f"Job {job_id} has already ended: it is {job.state}.")
    queue.cancel(connection, ids=[job_id])
    # An earlier attempt's problem would make the sweep retry the review.
    job = queue.update(connection, job_id, problem=Problem(code="CANCELLED"))
    job_type = JOB_TYPES.get(job.type)
    if job.state == "cancelled" and job_type and job_type.changed:
        job_type.changed(connection, job)
    return job


def act(
    connection: Connection, ref: PullRef, action: Action, settings: Settings, seen: str | None
) -> bool:
    """False, with nothing changed, if the action is no longer on offer.

    `seen` is the `version` that the operator was shown, so that two clicks never pay twice.
    """
    if (record := pulls.get(connection, ref)) is None:
        return False
    state = load_state(connection, record)
    status = status_of(state)
    offered = action in actions(state, status, settings, time.time())
    if not offered or seen not in (None, version(state)):
        return False
    if action == "review":
        reconcile(connection, record, operators_request(settings))
    elif action == "resume":
        reconcile(connection, pulls.save(connection, record, paused=False, dormant_head=None))
    elif action == "refresh":
        reconcile(connection, record)
    elif action == "retry" and status.review:
        reconcile(connection, record, retry=Retry(status.review.id))
    elif action == "cancel" and status.review:
        cancel(connection, status.review.job_id)
    return True


def version(state: PullState) -> str:
    return f"{state.record.pull.head_sha}-{state.latest.id if state.latest else 0}"


def retry_would_help(connection: Connection, review: reviews.Review, settings: Settings) -> bool:
    if review.pending or review.problem is None or why_not_retry(connection, review):
        return False
    state = load_state(connection, pulls.require(connection, review.ref))
    return not would_recur(review, state, settings, time.time())


def why_not_retry(connection: Connection, review: reviews.Review) -> str | None:
    record = pulls.get(connection, review.ref)
    if record and review.spec.after_merge:
        return None if review == review_after_merge(connection, review.ref) else _REPLACED
    if record is None or not record.pull.open:
        return _CLOSED
    state = load_state(connection, record, _commit(review))
    status = status_of(state)
    if status.exemption:
        return "its pull request is now exempt"
    if status.starts_review and review == state.review:
        return None
    if state.review != review:
        return _REPLACED
    if status.awaits_maintainer:
        return "a maintainer must ask for it"
    return None if can_retry(status) else "its pull request is paused or a draft"


def _review_again(connection: Connection, job: Job, review: reviews.Review | None) -> Job:
    reason = why_not_retry(connection, review) if review else _CLOSED
    if reason or review is None:
        refusal = AlreadyDoneError if review and _was_repeated(connection, review) else RefusedError
        raise refusal(f"Job {job.id} cannot be retried: {reason}.")
    record = pulls.require(connection, review.ref)
    queued = reconcile(connection, record, commit=_commit(review), retry=Retry(review.id))
    if queued is None:
        raise RefusedError(f"Job {job.id} cannot be retried until its pull request has been read.")
    return _require(connection, queued.job_id)


def _was_repeated(connection: Connection, review: reviews.Review) -> bool:
    later = (it for it in reviews.history(connection, review.ref) if it.id > review.id)
    return any(it.spec.head == review.spec.head for it in later)


def _commit(review: reviews.Review) -> str | None:
    """None for a review of the head."""
    return None if review.spec.current else review.spec.head


def _require(connection: Connection, job_id: int) -> Job:
    job = queue.get(connection, job_id) if 0 < job_id < 2**63 else None
    if job is None:
        raise RefusedError(f"There is no job {job_id}.")
    return job
