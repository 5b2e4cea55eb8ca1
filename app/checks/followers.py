"""What follows a commit's check. Every change in a head's standing refreshes its check."""

from sqlalchemy import Connection

from app.features.merge_queue.groups import follow_member
from app.jobs.job import PullRef
from app.pulls.jobs import REVIEW
from app.pulls.reminders import settle_reminders


def follow(connection: Connection, ref: PullRef, head: str, name: str) -> None:
    follow_member(connection, ref.repository_id, head, name)
    if name == REVIEW:
        settle_reminders(connection, ref, head)
