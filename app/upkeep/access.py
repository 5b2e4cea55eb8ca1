"""Where the App has lost its access, and stopping the work there."""

import time

from sqlalchemy import ColumnElement, Connection, select

from app.jobs import queue
from app.jobs.job import Job, Place
from app.store import facts, locks
from app.store.tables import jobs, reviews

_DEPARTURES = "departures"
_DEPARTURES_KEPT = 100


def mark_gone(connection: Connection, place: Place) -> None:
    """With no repository, the whole installation. The mark outlasts any redelivery."""
    facts.first_sight(connection, _gone(place))


def mark_back(connection: Connection, place: Place) -> None:
    facts.unsee(connection, _gone(place))


def is_gone(connection: Connection, place: Place) -> bool:
    keys = {_gone(place), _gone(Place(place.installation_id))}
    return any(facts.was_seen(connection, key) for key in keys)


def _gone(place: Place) -> str:
    return f"gone:{place.installation_id}:{place.repository_id}"


def other_jobs(than: Job, place: Place) -> ColumnElement[bool]:
    """Of a repository, or with none, of the whole installation."""
    chosen = (jobs.c.installation_id == place.installation_id) & (jobs.c.id != than.id)
    return chosen & (jobs.c.repository_id == place.repository_id) if place.repository_id else chosen


def stop_jobs(connection: Connection, which: ColumnElement[bool]) -> None:
    """Says nothing on GitHub, since Ally can no longer write there."""
    stopped = select(jobs.c.id).where(queue.UNFINISHED, jobs.c.queue == "reviews", which)
    unfinished = reviews.c.job_id.in_(stopped) & reviews.c.status.in_(("queued", "running"))
    cancelled = {"status": "cancelled", "finished_at": time.time(), "ledger": None}
    connection.execute(reviews.update().where(unfinished), cancelled)
    queue.cancel(connection, which)


def tell_machines(connection: Connection, installation_id: int) -> None:
    """Each machine then drops what it holds, on disk and in memory, and has no more right to."""
    locks.add(connection, 0)
    earlier = departures(connection)
    news = [earlier[-1][0] + 1 if earlier else 1, installation_id]
    facts.remember(connection, _DEPARTURES, [*earlier, news][-_DEPARTURES_KEPT:])


def departures(connection: Connection) -> list[list[int]]:
    """The latest, each as [serial number, installation id]."""
    return facts.recall(connection, _DEPARTURES) or []
