"""Asking for the review feature's jobs."""

from sqlalchemy import Connection

from app.deliveries import pull_lane
from app.jobs import queue
from app.jobs.job import Place
from app.store import pulls

REVIEW_KIND = "review"
TIDY_KIND = "tidy"
REFRESH_KIND = "refresh"
# GitHub gives up on a request after ten seconds, so one that was in flight has landed by then.
_LANDING_SECONDS = 15


def refresh(connection: Connection, place: Place, *, wake: bool = True) -> None:
    """Read the pull request again and act on it, as a delivery would."""
    lane, key = pull_lane(place), queue.name_once(REFRESH_KIND, place)
    queue.enqueue(connection, REFRESH_KIND, place, wake, queue="deliveries", lane=lane, key=key)


def tidy(connection: Connection, place: Place) -> None:
    queue.enqueue_once(connection, TIDY_KIND, place)


def look_for_strays(connection: Connection, place: Place) -> None:
    if pulls.get(connection, place):
        tidy(connection, place)
        lane = queue.name_once(TIDY_KIND, place)
        queue.enqueue(
            connection, TIDY_KIND, place, lane=lane, key=f"{lane}:late", delay=_LANDING_SECONDS
        )
