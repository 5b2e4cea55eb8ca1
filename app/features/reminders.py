"""The reminder about a head that Ally is late to review.

The sweep finds those that are due. `app.pulls.reminders` closes one when the wait ends.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.github.errors import GitHubError
from app.github.models import same_login
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.comments import upsert_comment
from app.pulls.decide import is_retried
from app.pulls.reconcile import load_state
from app.pulls.reminders import close_reminder, topic_of, waiting_since
from app.pulls.status import PullState, status_of
from app.services import Services
from app.store import comments, pulls, reviews, sweeps
from app.store.records import PullRecord, PullRef
from app.store.reviews import Review
from app.store.sweeps import Reminder
from templates import phrase

log = logging.getLogger(__name__)

# An edit costs rate limit, so the wait must have grown by a tenth.
_GROWTH = 1.1
_MAX_EDITS = 50


@dataclass(frozen=True, slots=True)
class Overdue:
    """A head that has waited too long for Ally. It gets one comment, edited as the wait grows."""

    record: PullRecord
    review: Review
    reminder: Reminder
    is_new: bool


def overdue(connection: Connection, state: PullState, shown: Reminder | None) -> Overdue | None:
    """None unless there is something to say that `shown` does not."""
    record, review = state.record, state.latest
    now, limit = time.time(), state.config.settings.sweep.remind_after.total_seconds()
    if record.backfilled or now - record.due_since < limit:
        return None
    since = waiting_since(record, status_of(state), reviews.history(connection, record.ref))
    if since is None or review is None or now - since < limit:
        return None
    cause = f"{review.problem.code} {is_retried(review)}" if review.problem else review.status
    reminder = Reminder(head=record.pull.head_sha, waited=now - since, cause=cause)
    if shown is None or shown.head != reminder.head:
        return Overdue(record, review, reminder, is_new=True)
    changed = shown.cause != cause or reminder.waited >= shown.waited * _GROWTH
    return Overdue(record, review, reminder, is_new=False) if changed else None


def most_overdue(found: Sequence[Overdue], max_new: int) -> list[Overdue]:
    ordered = sorted(found, key=lambda it: -it.reminder.waited)
    new, edits = [it for it in ordered if it.is_new], [it for it in ordered if not it.is_new]
    return new[:max_new] + edits[:_MAX_EDITS]


def report_overdue(connection: Connection, ref: PullRef) -> None:
    """Post or edit the reminder, if the head is still overdue."""
    close_reminder(connection, ref)
    record = pulls.get(connection, ref)
    state = load_state(connection, record) if record else None
    if state is None or (found := overdue(connection, state, None)) is None:
        return
    reminder, review = found.reminder, found.review
    ref, topic, author = found.record.ref, topic_of(reminder.head), found.record.pull.author.login
    # GitHub refuses to request a review from the author.
    names = [it for it in state.config.settings.sweep.reviewers if not same_login(author, (it,))]
    if names and not comments.get(connection, ref, topic):
        queue.enqueue(connection, JOB_TYPE.name, ref, names)
        sweeps.update_watch(connection, ref, refused={})
    refused = sweeps.watch(connection, ref).refused
    text = phrase(
        "reminders.md",
        "overdue",
        head=reminder.head,
        waited=reminder.waited,
        status=review.status,
        problem=review.problem,
        retried=is_retried(review),
        reviewers=[name for name in names if name not in refused],
        refused=refused,
        quote_names=not state.config.private_owner,
    )
    upsert_comment(connection, ref, topic, text)
    sweeps.update_watch(connection, ref, reminder=reminder)


async def _request_reviewers(services: Services, job: Job) -> None:
    """One request for each name, since GitHub refuses a whole list for one that is wrong."""
    if (await services.database.read(sweeps.watch, job.ref)).reminder is None:
        return  # The wait ended while GitHub was unreachable.
    record = await services.database.read(pulls.require, job.ref)
    api = services.api(job.installation_id, record.pull.repository)
    refused = {}
    for name in job.payload:
        try:
            await api.request_reviewers(job.number, [name])
        except GitHubError as error:
            if error.transient:
                raise
            log.warning("could not request a review from %s in sweep.reviewers: %s", name, error)
            blind = "/" in name and "members" not in await api.client.permissions()
            refused[name] = "no_permission" if blind else "no_access"
    if refused:
        await services.commit(job, _note_refused, job.ref, refused)


def _note_refused(connection: Connection, ref: PullRef, refused: dict[str, str]) -> None:
    if sweeps.watch(connection, ref).reminder:
        sweeps.update_watch(connection, ref, refused=refused)
        report_overdue(connection, ref)


JOB_TYPE = JobType("summon", _request_reviewers)
