"""Where the App has lost its access, and stopping the work there."""

import time

from sqlalchemy import ColumnElement, Connection, select

from app.jobs import queue
from app.jobs.job import Job
from app.store import kv, locks
from app.store.records import PullRef
from app.store.tables import jobs, reviews

_DEPARTURES = "departures"
_DEPARTURES_KEPT = 100


def mark_gone(connection: Connection, ref: PullRef) -> None:
    """With no repository, the whole installation. The mark outlasts any redelivery."""
    kv.mark_seen(connection, _gone(ref))


def mark_back(connection: Connection, ref: PullRef) -> None:
    kv.forget_seen(connection, _gone(ref))


def is_gone(connection: Connection, ref: PullRef) -> bool:
    keys = {_gone(ref), _gone(PullRef(ref.installation_id))}
    return any(kv.was_seen(connection, key) for key in keys)


def _gone(ref: PullRef) -> str:
    return f"gone:{ref.installation_id}:{ref.repository_id}"


def other_jobs(than: Job, ref: PullRef) -> ColumnElement[bool]:
    """Of a repository, or with none, of the whole installation."""
    chosen = (jobs.c.installation_id == ref.installation_id) & (jobs.c.id != than.id)
    return chosen & (jobs.c.repository_id == ref.repository_id) if ref.repository_id else chosen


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
    kv.remember(connection, _DEPARTURES, [*earlier, news][-_DEPARTURES_KEPT:])


def departures(connection: Connection) -> list[list[int]]:
    """The latest, each as [serial number, installation id]."""
    return kv.recall(connection, _DEPARTURES) or []
