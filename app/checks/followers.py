"""What follows a commit's check. Every change in a head's standing refreshes its check."""

from sqlalchemy import Connection

from app.checks.requests import REVIEW
from app.jobs.job import Place
from app.merge_queue.groups import follow_member
from app.sweep.settling import settle_reminders


def follow(connection: Connection, place: Place, head: str, name: str) -> None:
    follow_member(connection, place.repository_id, head, name)
    if name == REVIEW:
        settle_reminders(connection, place, head)
