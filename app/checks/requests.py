"""Asking for a check run to be brought up to date."""

from sqlalchemy import Connection

from app.jobs import queue
from app.jobs.job import Place

KIND = "check"
REVIEW = "Ally review"
DESCRIPTION = "Ally description"


def refresh_check(
    connection: Connection, place: Place, head: str, name: str, *, delay: float = 0
) -> None:
    lane = f"{KIND}:{place.repository_id}:{head}:{name}"
    payload = {"head": head, "name": name}
    queue.enqueue(connection, KIND, place, payload, lane=lane, key=lane, delay=delay)


def refresh_checks(connection: Connection, place: Place, head: str) -> None:
    for name in (REVIEW, DESCRIPTION):
        refresh_check(connection, place, head, name)
