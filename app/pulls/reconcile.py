"""Brings a pull request's jobs, checks and comments in line with its status.

Nothing else starts a review. Whoever changes a pull request's record calls `reconcile` in the
same transaction.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection

from app.config.load import RepoConfig
from app.github.models import first_label
from app.jobs import queue
from app.pulls import jobs
from app.pulls.decide import NewReview, Retry, decide
from app.pulls.groups import follow_queue_draft
from app.pulls.merged import follow_merge, has_memory
from app.pulls.status import (
    PullState,
    Status,
    base_changed,
    covers,
    description_is_current,
    exemption_of,
    status_of,
)
from app.store import pulls, repositories, reviews
from app.store.records import PullRecord, PullRef, ReviewRequest, ReviewSpec
from app.store.reviews import Review
from reviewers.ledger import Ledger

# A push that supersedes an unfinished review is often one of several.
_DEBOUNCE_SECONDS = 3


def load_state(connection: Connection, record: PullRecord, commit: str | None = None) -> PullState:
    """`commit` is the head unless it names an earlier one."""
    config = repositories.config_of(connection, record.ref.repository_id)
    state = state_with(connection, record, config, reviews.latest(connection, record.ref))
    if commit in (None, record.pull.head_sha):
        return state
    history = [it for it in reviews.history(connection, record.ref) if it.status != "cancelled"]
    last = next((it for it in reversed(history) if it.spec.head == commit), None)
    # A report that was rewritten in place is now about a later commit.
    if last and last.post and any(it.id > last.id and it.post == last.post for it in history):
        last = None
    return replace(state, latest=last, earlier_commit=commit)


def state_with(
    connection: Connection, record: PullRecord, config: RepoConfig, latest: Review | None
) -> PullState:
    """For a caller that has read the settings and the latest reviews in bulk."""
    pull, blocked = record.pull, False
    if exemption_of(pull, config.settings.review.exempt):
        ledgers = pulls.ledgers_at(connection, pull.repository.id, pull.head_sha)
        blocked = record.blocked_earlier or any(it.open_blocking for it in ledgers)
        blocked = blocked or bool(latest and latest.verdict == "blocked")
    return PullState(record, config, latest, blocked)


def load_status(connection: Connection, record: PullRecord) -> Status:
    return status_of(load_state(connection, record))


def reconcile(
    connection: Connection,
    record: PullRecord,
    request: ReviewRequest | None = None,
    *,
    commit: str | None = None,
    retry: Retry | None = None,
    at: float | None = None,
) -> Review | None:
    """Gives the review that it queued, if any.

    `at` is when the event arrived, which sets that review's place in the queue.
    """
    state = load_state(connection, record, commit)
    status = status_of(state, request)
    new = decide(state, status, retry)
    if state.earlier_commit:
        if new and state.latest and state.latest.pending:
            cancel(connection, state.latest)
        return _start(connection, state, new, at) if new else None
    # A record that comes from a listing does not have the author's permission.
    must_refresh = status.hold == "commits" or (new is not None and record.insider is None)
    if must_refresh:
        jobs.refresh(connection, record.ref, wake=False)
        new = None
    if record.pull.is_from_queue and has_memory(connection):
        follow_queue_draft(connection, record)
    if record.pull.merged:
        new = follow_merge(connection, state, retry, time.time())
    waiting = status.request if must_refresh or status.hold else None
    _record_status(connection, record, status, waiting)
    if status.review is None:
        new = _cancel_superseded(connection, record, new)
    elif status.phase == "queued":
        queue.set_priority(connection, status.review.job_id, _priority(state, status.review.spec))
    elif status.advisory and status.review.post and status.review.post.event == "REQUEST_CHANGES":
        jobs.supersede_reports(connection, record.ref)
    started = _start(connection, state, new, at) if new else None
    jobs.refresh_check(connection, record.ref, record.pull.head_sha, jobs.REVIEW)
    if status.phase == "closed" or description_is_current(record, state.config):
        jobs.refresh_check(connection, record.ref, record.pull.head_sha, jobs.DESCRIPTION)
    else:
        jobs.check_description(connection, record, state.config, at=at)
    return started


def is_reconciled(record: PullRecord, status: Status) -> bool:
    return (status.hold, status.exemption) == (record.hold, record.exemption)


def cancel(connection: Connection, review: Review) -> None:
    queue.cancel_job(connection, review.job_id)
    reviews.update(connection, review.id, status="cancelled", finished_at=time.time())
    if review.posting:
        jobs.look_for_unconfirmed_posts(connection, review.ref)


def void_verdicts(connection: Connection, ref: PullRef, amend: Callable[[Ledger], Ledger]) -> None:
    """For when a finding has opened between reviews. `amend` opens it in a ledger."""
    for review in reviews.history(connection, ref):
        # Of any head, since a push may bring that one back.
        if review.spec.current:
            reviews.update_spec(connection, review, outdated=True)
        # A review that was stopped while posting hands its ledger to the next.
        if result := reviews.unpublished(connection, review.id):
            reviews.update(connection, review.id, ledger=amend(result[1]))


def _record_status(
    connection: Connection, record: PullRecord, status: Status, waiting: ReviewRequest | None
) -> None:
    changes: dict[str, object] = {}
    if not is_reconciled(record, status):
        changes = {"hold": status.hold, "exemption": status.exemption, "due_since": time.time()}
    if waiting != record.pending_request:
        changes["pending_request"] = waiting
    if changes:
        pulls.save(connection, record, **changes)


def _cancel_superseded(
    connection: Connection, record: PullRecord, new: NewReview | None
) -> NewReview | None:
    """No stored review serves the head. Gives `new`, timed by what it replaces."""
    pull, history = record.pull, reviews.history(connection, record.ref)
    unfinished = (it for it in history if it.pending and not it.spec.after_merge)
    superseded = [it for it in unfinished if it.spec.current or not pull.open]
    for review in superseded:
        cancel(connection, review)
    # An approval would outlive its commit, and a verdict marker its base.
    posted = reviews.newest_posted(history)
    if posted and posted.post and (posted.post.event != "COMMENT" or base_changed(posted, pull)):
        jobs.supersede_reports(connection, record.ref)
    if new is None or new.spec.after_merge:
        return new
    pushed_over = any(it.spec.head != pull.head_sha for it in superseded)
    queued_at = min((it.queued_at for it in superseded if covers(it, pull)), default=None)
    return replace(new, delay=_DEBOUNCE_SECONDS if pushed_over else 0, queued_at=queued_at)


def _start(connection: Connection, state: PullState, new: NewReview, at: float | None) -> Review:
    ref, before, queued_at = state.record.ref, state.review, new.queued_at or at or time.time()
    # A failed review may have posted. Its successor takes its marker, and so finds that post.
    unconfirmed = before if before and before.status == "failed" and before.posting else None
    key = unconfirmed.spec.key if unconfirmed else secrets.token_hex(8)
    job_id = queue.enqueue(
        connection,
        jobs.REVIEW_JOB,
        ref,
        queue="reviews",
        serial_key=queue.key_for(jobs.REVIEW_JOB, ref),
        priority=_priority(state, new.spec),
        queued_at=queued_at,
        delay=new.delay,
    )
    return reviews.add(
        connection,
        ref,
        new.spec.model_copy(update={"key": key}),
        status="queued",
        job_id=job_id,
        runs=new.runs,
        problem=new.problem,
        posting=unconfirmed is not None,
        queued_at=queued_at,
    )


def _priority(state: PullState, spec: ReviewSpec) -> int:
    if spec.after_merge or (state.record.backfilled and not spec.asked_by):
        return queue.BACKGROUND
    urgent = first_label(state.record.pull.labels, state.config.settings.review.priority_labels)
    return queue.URGENT if urgent else queue.NORMAL
