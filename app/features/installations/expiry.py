"""Deleting what has outlived its use. An open pull request keeps all that decides its verdict."""

import time

from sqlalchemy import Connection, Table, exists, select

from app.features.installations.batches import delete_all
from app.jobs.job import Job, JobType
from app.services import Services
from app.store import locks, pulls, tables
from app.store.metrics import DAY
from app.store.records import PullRef
from app.store.tables import checks, jobs, memos, seen

_SECONDS = 3600
_PULLS_AT_ONCE = 20


async def _expire(services: Services, job: Job) -> dict[str, int]:
    now = time.time()
    old = now - services.settings.retention_days * DAY
    deleted = {"jobs": 0, "pulls": await _expire_pulls(services, job, old)}
    # One review takes a dozen short jobs, and those that succeeded have nothing to tell.
    for queue in ("deliveries", "chores"):
        routine = (jobs.c.state == "done", jobs.c.queue == queue, jobs.c.due_at < now - DAY)
        deleted["jobs"] += await delete_all(
            services, job, jobs, *routine, jobs.c.finished_at < now - DAY
        )
    deleted["jobs"] += await delete_all(services, job, jobs, jobs.c.finished_at < old)
    shows_a_head = exists().where(
        tables.pulls.c.repository_id == checks.c.repository_id,
        tables.pulls.c.head == checks.c.head,
        tables.pulls.c.open,
    )
    return deleted | {
        "seen": await delete_all(services, job, seen, seen.c.at < old),
        "memos": await delete_all(services, job, memos, memos.c.at < old),
        "checks": await delete_all(services, job, checks, checks.c.touched_at < old, ~shows_a_head),
    }


async def _expire_pulls(services: Services, job: Job, old: float) -> int:
    expired = 0
    while count := await services.commit(job, _expire_some_pulls, old):
        expired += count
    return expired


def _expire_some_pulls(connection: Connection, old: float) -> int:
    """One that was closed unmerged may be reopened, so it keeps its ledger, comments and spend."""
    stored = tables.pulls
    closed = select(stored.c.repository_id, stored.c.number).where(
        ~stored.c.open, stored.c.touched_at < old
    )
    places = [PullRef(0, *row) for row in connection.execute(closed.limit(_PULLS_AT_ONCE))]
    for ref in places:
        it = (stored.c.repository_id == ref.repository_id, stored.c.number == ref.number)
        if record := pulls.get(connection, ref):
            locks.add(connection, record.installation_id)
        # It may have been reopened, or erased, before the lock was taken.
        if not connection.execute(closed.where(*it)).first():
            continue
        merged = pulls.require(connection, ref).pull.merged
        for table in _tables_of_pulls() if merged else (tables.reviews,):
            its = (table.c.repository_id == ref.repository_id, table.c.number == ref.number)
            connection.execute(table.delete().where(*its))
        connection.execute(stored.update().where(*it), {"touched_at": None})
    return len(places)


def _tables_of_pulls() -> list[Table]:
    return [
        table
        for table in tables.metadata.tables.values()
        if table is not jobs and "repository_id" in table.c and "number" in table.c
    ]


KIND = JobType("expire", _expire, tries=1, every=lambda _: _SECONDS)
