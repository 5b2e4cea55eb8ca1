"""Tells people of a head that has waited too long: one comment, edited as the wait grows."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.config.load import RepoConfig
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
from app.store.records import PullRecord
from app.store.reviews import Review
from app.store.sweeps import Reminder
from templates import phrase

log = logging.getLogger(__name__)

# An edit costs rate limit, so the wait must have grown by a tenth.
_GROWTH = 1.1
_MAX_EDITS = 50


@dataclass(frozen=True, slots=True)
class Overdue:
    record: PullRecord
    review: Review
    reminder: Reminder
    is_new: bool


def overdue(connection: Connection, state: PullState, shown: Reminder | None) -> Overdue | None:
    """None unless there is something new to say."""
    record, review = state.record, state.latest
    now, patience = time.time(), state.config.settings.sweep.remind_after.total_seconds()
    if now - record.due_since < patience:
        return None
    since = waiting_since(record, status_of(state), reviews.history(connection, record.ref))
    if since is None or review is None or now - since < patience:
        return None
    cause = f"{review.problem.code} {is_retried(review)}" if review.problem else review.status
    reminder = Reminder(head=record.pull.head_sha, waited=now - since, cause=cause)
    if shown is None or shown.head != reminder.head:
        return Overdue(record, review, reminder, is_new=True)
    changed = shown.cause != cause or reminder.waited >= shown.waited * _GROWTH
    return Overdue(record, review, reminder, is_new=False) if changed else None


def longest_waiting(found: Sequence[Overdue], most_new: int) -> list[Overdue]:
    each_once = {it.record.ref: it for it in found}.values()
    ordered = sorted(each_once, key=lambda it: -it.reminder.waited)
    new, edits = [it for it in ordered if it.is_new], [it for it in ordered if not it.is_new]
    return new[:most_new] + edits[:_MAX_EDITS]


def remind(connection: Connection, chosen: Sequence[Overdue]) -> None:
    for ref in (it.record.ref for it in chosen):
        close_reminder(connection, ref)
        record = pulls.get(connection, ref)
        state = load_state(connection, record) if record else None
        if state and (still := overdue(connection, state, None)):
            _say(connection, still, state.config)


def _say(connection: Connection, found: Overdue, config: RepoConfig) -> None:
    ref, reminder, review = found.record.ref, found.reminder, found.review
    topic, author = topic_of(reminder.head), found.record.pull.author.login
    # GitHub refuses to request a review from the author.
    names = [name for name in config.settings.sweep.reviewers if not same_login(author, (name,))]
    if names and not comments.get(connection, ref, topic):
        queue.enqueue(connection, SUMMON.name, ref, names)
    words = phrase(
        "sweep.md",
        "reminder",
        head=reminder.head,
        waited=reminder.waited,
        status=review.status,
        problem=review.problem,
        retried=is_retried(review),
        reviewers=names,
    )
    upsert_comment(connection, ref, topic, words)
    sweeps.change_watch(connection, ref, reminder=reminder)


async def _summon(services: Services, job: Job) -> None:
    """One request for each name, since GitHub refuses a whole list for one that is wrong."""
    if (await services.database.read(sweeps.watch, job.ref)).reminder is None:
        return  # The wait ended while GitHub was out of reach.
    record = await services.database.read(pulls.require, job.ref)
    api = services.api(job.installation_id, record.pull.repository)
    for name in job.payload:
        try:
            await api.request_reviewers(job.number, [name])
        except GitHubError as error:
            if error.transient:
                raise
            log.warning("could not request a review from %s in sweep.reviewers: %s", name, error)


SUMMON = JobType("summon", _summon)
