"""Marks a reminder settled once its head has stopped waiting."""

from collections.abc import Collection

from sqlalchemy import Connection

from app.jobs.job import PullRef
from app.pulls.comments import has_said, upsert_comment
from app.pulls.retry_policy import awaiting_since
from app.store import pulls, reviews, sweeps
from app.store.records import PullRecord
from app.store.reviews import Review
from app.store.sweeps import Reminder
from templates import phrase


def topic_of(head: str) -> str:
    return f"reminder-{head}"


def adopt_reminder(connection: Connection, record: PullRecord, topics: Collection[str]) -> None:
    """One that GitHub shows and the records have lost is still to be settled."""
    ref, head = pulls.ref_of(record), record.pull.head_sha
    if topic_of(head) in topics and not has_said(connection, ref, topic_of(head)):
        sweeps.change_watch(connection, ref, reminder=Reminder(head=head, waited=0, cause=""))


def settle_reminders(connection: Connection, ref: PullRef, head: str) -> None:
    for number in sweeps.reminded_of(connection, ref.repository_id, head):
        settle_reminder(connection, ref._replace(number=number))


def settle_reminder(connection: Connection, ref: PullRef) -> None:
    reminder, record = sweeps.watch(connection, ref).reminder, pulls.get(connection, ref)
    if reminder is None or record is None:
        return
    head, history = reminder.head, reviews.history(connection, ref)
    if head == record.pull.head_sha and awaiting_since(record, history) is not None:
        return
    done = next((it for it in reversed(history) if it.spec.head == head and it.verdict), None)
    how = _how(record, head, done)
    url = done.post.url if how == "reviewed" and done and done.post else None
    words = phrase("sweep.md", "settled", head=head, how=how, url=url)
    upsert_comment(connection, ref, topic_of(head), words, only_edit=True)
    sweeps.change_watch(connection, ref, reminder=None)


def _how(record: PullRecord, head: str, done: Review | None) -> str:
    if done and (done.complete or done.verdict == "blocked"):
        return "reviewed"
    if head != record.pull.head_sha:
        return "replaced"
    if not record.pull.open:
        return "closed"
    if record.active_override:
        return "overridden"
    return "exempt" if record.exemption else "held"
