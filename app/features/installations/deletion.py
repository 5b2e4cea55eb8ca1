"""Deletes the data of removed repositories and installations, and data that has expired."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection

from app.days import DAY
from app.features.installations import access
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.services import Services
from app.store import locks, repositories, retention
from app.store.records import PullRef

log = logging.getLogger(__name__)

ROWS_PER_WRITE = 200
_ERASE_TRIES = 20
_EXPIRY_INTERVAL = 3600


async def remove(services: Services, job: Job, ref: PullRef) -> None:
    """Work stops now. The data is erased after a delay, since a transfer begins as a removal."""

    def write(connection: Connection) -> None:
        access.revoke(connection, job, ref)
        queue.enqueue(connection, ERASE.name, ref, delay=2 * services.settings.retry_delay)

    await services.commit(job, write)


async def _erase(services: Services, job: Job) -> None:
    for repository_id in await services.database.read(repositories.ids_of, job.installation_id):
        if job.repository_id not in (0, repository_id):
            continue
        if location := await access.locate(services, repository_id):
            await services.commit_under(locks.EVERYTHING, job, access.move, job, location)
        else:
            await _erase_repository(services, job, PullRef(job.installation_id, repository_id))
    still_removed = partial(access.is_removed, ref=job.ref)
    await _delete(services, job, retention.jobs_of(job.ref, except_id=job.id), still_removed)
    if not job.repository_id:
        await services.commit(job, _erase_installation, job.installation_id)


async def _erase_repository(services: Services, job: Job, ref: PullRef) -> None:
    def still_removed(connection: Connection) -> bool:
        known = repositories.get(connection, ref.repository_id)
        moved = known and known.installation_id != ref.installation_id
        return access.is_removed(connection, ref) and not moved

    for rows in retention.rows_of_repository(ref.repository_id):
        await _delete(services, job, rows, still_removed)
    await services.commit(job, access.publish_removal, ref.installation_id)
    log.info("erased a repository", extra={"repository_id": ref.repository_id})


def _erase_installation(connection: Connection, installation_id: int) -> None:
    retention.delete_installation(connection, installation_id)
    access.publish_removal(connection, installation_id)


async def _expire(services: Services, job: Job) -> dict[str, int]:
    """Gives the number of rows deleted from each table."""
    now = time.time()
    cutoff = now - services.settings.retention_days * DAY
    deleted = Counter(pulls=0)
    while count := await services.commit(job, retention.expire_some_pulls, cutoff):
        deleted["pulls"] += count
    for rows in retention.expired_rows(cutoff, now):
        deleted[rows.name] += await _delete(services, job, rows)
    return dict(deleted)


async def _delete(
    services: Services,
    job: Job,
    rows: retention.Rows,
    allowed: Callable[[Connection], bool] = lambda _: True,
) -> int:
    """In batches. A read finds each batch, so the write lock is held only for deleting."""

    def delete(connection: Connection, keys: retention.Keys) -> bool:
        if not allowed(connection):
            return False
        rows.delete(connection, keys)
        return True

    deleted = 0
    while keys := await services.database.read(rows.find, ROWS_PER_WRITE):
        if not await services.commit(job, delete, keys):
            break
        deleted += len(keys)
    return deleted


ERASE = JobType("erase", _erase, tries=_ERASE_TRIES)
EXPIRE = JobType("expire", _expire, tries=1, every=lambda _: _EXPIRY_INTERVAL)
