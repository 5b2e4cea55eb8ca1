"""Keeps queued checks' positions roughly current, at a small cost to the rate limit."""

from collections import Counter
from itertools import groupby

from sqlalchemy import Connection, select

from app.jobs.job import Job, JobType
from app.pulls.jobs import REVIEW, refresh_check
from app.services import Services
from app.store import locks
from app.store.checks import Written
from app.store.records import PullRef
from app.store.tables import checks, jobs, reviews

_SECONDS = 30
_MAX_FOR_AN_INSTALLATION = 10


def has_moved(shown: int, position: int) -> bool:
    """By a third, so a review that starts n-th in line costs about log n updates."""
    return shown != position and abs(shown - position) * 3 >= shown


async def refresh_positions(services: Services, job: Job) -> int:
    stale = await services.database.read(_stale)
    for installation_id, its in groupby(stale, lambda it: it[0].installation_id):
        await services.commit_under(locks.of(installation_id), job, _refresh, list(its))
    return len(stale)


def _stale(connection: Connection) -> list[tuple[PullRef, str]]:
    its_check = (
        (checks.c.repository_id == reviews.c.repository_id)
        & (checks.c.head == reviews.c.head)
        & (checks.c.name == REVIEW)
    )
    waiting = (
        select(jobs.c.installation_id, jobs.c.repository_id, jobs.c.number)
        .add_columns(reviews.c.head, checks.c.written)
        .select_from(jobs.join(reviews, reviews.c.job_id == jobs.c.id).outerjoin(checks, its_check))
        .where(jobs.c.state == "waiting", jobs.c.queue == "reviews")
        .order_by(jobs.c.installation_id, jobs.c.rank, jobs.c.queued_at, jobs.c.id)
    )
    positions: Counter[int] = Counter()
    updates: Counter[int] = Counter()
    stale = []
    for installation_id, repository_id, number, head, stored in connection.execute(waiting):
        positions[installation_id] += 1
        if not stored or updates[installation_id] >= _MAX_FOR_AN_INSTALLATION:
            continue
        shown = Written.model_validate_json(stored).position
        if shown and has_moved(shown, positions[installation_id]):
            updates[installation_id] += 1
            stale.append((PullRef(installation_id, repository_id, number), head))
    return stale


def _refresh(connection: Connection, stale: list[tuple[PullRef, str]]) -> None:
    for ref, head in stale:
        refresh_check(connection, ref, head, REVIEW)


KIND = JobType("positions", refresh_positions, tries=1, every=lambda _: _SECONDS)
