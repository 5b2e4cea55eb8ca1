"""How long a head has waited for Ally, and closing the reminder about it once the wait ends."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from sqlalchemy import Connection

from app.pulls.comments import upsert_comment
from app.pulls.reconcile import load_status
from app.pulls.status import Status, covers
from app.store import comments, pulls, reviews, sweeps
from app.store.records import PullRecord, PullRef
from app.store.reviews import Review
from app.store.sweeps import Reminder
from templates import phrase


def topic_of(head: str) -> str:
    return f"reminder-{head}"


def waiting_since(record: PullRecord, status: Status, history: Sequence[Review]) -> float | None:
    """None where the head is not waiting for Ally."""
    of_head = [
        review
        for review in history
        if review.spec.current and review.status != "cancelled" and covers(review, record.pull)
    ]
    if not status.automatic or not of_head or _has_answered(of_head[-1]):
        return None
    # A head that is being reviewed again has waited only since then.
    for earlier, later in reversed(list(pairwise(of_head))):
        if _has_answered(earlier):
            return max(record.due_since, later.queued_at, earlier.finished_at or 0)
    return record.due_since


def _has_answered(review: Review) -> bool:
    """The next move is a person's."""
    answered = review.complete or review.verdict == "blocked" or review.awaits_maintainer
    return review.status == "done" and answered


def restore_reminder(connection: Connection, record: PullRecord, topics: Collection[str]) -> None:
    """One that GitHub shows and the records have lost must still be closed."""
    ref, head = record.ref, record.pull.head_sha
    if topic_of(head) in topics and not comments.get(connection, ref, topic_of(head)):
        sweeps.update_watch(connection, ref, reminder=Reminder(head=head, waited=0, cause=""))


def close_reminders(connection: Connection, ref: PullRef, head: str) -> None:
    for number in sweeps.reminded_of(connection, ref.repository_id, head):
        close_reminder(connection, ref._replace(number=number))


def close_reminder(connection: Connection, ref: PullRef) -> None:
    reminder, record = sweeps.watch(connection, ref).reminder, pulls.get(connection, ref)
    if reminder is None or record is None:
        return
    head, history = reminder.head, reviews.history(connection, ref)
    status = load_status(connection, record)
    if head == record.pull.head_sha and waiting_since(record, status, history) is not None:
        return
    done = next((it for it in reversed(history) if it.spec.head == head and it.verdict), None)
    url = None
    if done and (done.complete or done.verdict == "blocked"):
        how, url = "reviewed", done.post and done.post.url
    elif head != record.pull.head_sha:
        how = "replaced"
    elif status.phase == "closed":
        how = "closed"
    else:
        how = "overridden" if status.override else "exempt" if status.exemption else "held"
    words = phrase("reminders.md", "settled", head=head, how=how, url=url)
    upsert_comment(connection, ref, topic_of(head), words, only_edit=True)
    sweeps.update_watch(connection, ref, reminder=None)
