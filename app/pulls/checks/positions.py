"""Keeps queued checks' positions roughly current, at a small cost to the rate limit."""

from collections import defaultdict

from sqlalchemy import Connection

from app.jobs import gate
from app.jobs.job import Job, JobType
from app.pulls.jobs import REVIEW, refresh_check
from app.services import Services
from app.store import locks
from app.store.records import PullRef

_SECONDS = 30
_MAX_PER_INSTALLATION = 10


def has_moved(shown: int, position: int) -> bool:
    """By a third, so a review that starts n-th in line costs about log n updates."""
    return shown != position and abs(shown - position) * 3 >= shown


async def refresh_positions(services: Services, job: Job) -> int:
    stale = await services.database.read(_stale)
    for installation_id, heads in stale.items():
        await services.commit_under(locks.of(installation_id), job, _refresh, heads)
    return sum(map(len, stale.values()))


def _stale(connection: Connection) -> dict[int, list[tuple[PullRef, str]]]:
    stale = defaultdict[int, list[tuple[PullRef, str]]](list)
    for ref, head, shown, position in gate.shown_positions(connection, REVIEW):
        if has_moved(shown, position) and len(stale[ref.installation_id]) < _MAX_PER_INSTALLATION:
            stale[ref.installation_id].append((ref, head))
    return stale


def _refresh(connection: Connection, stale: list[tuple[PullRef, str]]) -> None:
    for ref, head in stale:
        refresh_check(connection, ref, head, REVIEW)


JOB_TYPE = JobType("positions", refresh_positions, tries=1, every=lambda _: _SECONDS)
