"""Deleting the code and data of a repository, or an installation, that Ally has lost."""

import logging

from sqlalchemy import ColumnElement, Connection, Table, select

from app.features.installations import access, moves
from app.features.installations.batches import delete_all
from app.features.installations.home import find_home
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.services import Services
from app.store import locks
from app.store import repositories as stored_repositories
from app.store.records import PullRef
from app.store.tables import facts, gates, jobs, metadata, pulls, repositories

log = logging.getLogger(__name__)

_TRIES = 20


def withdraw(connection: Connection, job: Job, ref: PullRef, grace: float) -> None:
    """Work stops now. Data goes after `grace`, since a transfer also begins as a removal."""
    locks.add(connection, ref.installation_id)
    access.mark_gone(connection, ref)
    access.stop_jobs(connection, access.other_jobs(job, ref))
    queue.enqueue(connection, KIND.name, ref, delay=grace)


async def _erase(services: Services, job: Job) -> None:
    owned = select(repositories.c.id).where(repositories.c.installation_id == job.installation_id)
    if job.repository_id:
        owned = owned.where(repositories.c.id == job.repository_id)
    for repository_id in await services.database.read(lambda c: c.scalars(owned).all()):
        if home := await find_home(services, repository_id):
            await services.commit_under(locks.EVERYTHING, job, moves.arrive, job, home)
        else:
            await _erase_repository(services, job, PullRef(job.installation_id, repository_id))
    await _delete(services, job, job.ref, jobs, access.other_jobs(job, job.ref))
    if not job.repository_id:
        await services.commit(job, _erase_installation, job.installation_id)


async def _erase_repository(services: Services, job: Job, ref: PullRef) -> None:
    """The row that names the repository goes last, so an interrupted job can start over."""
    tables = [it for it in metadata.tables.values() if "repository_id" in it.c and it is not jobs]
    for table in sorted(tables, key=lambda it: it is pulls):
        await _delete(services, job, ref, table, table.c.repository_id == ref.repository_id)
    await _delete(services, job, ref, facts, _facts_of("repository", ref.repository_id))
    await _delete(services, job, ref, repositories, repositories.c.id == ref.repository_id)
    await services.commit(job, access.tell_machines, ref.installation_id)
    log.info("erased a repository", extra={"repository_id": ref.repository_id})


async def _delete(
    services: Services, job: Job, ref: PullRef, table: Table, which: ColumnElement[bool]
) -> None:
    def still_gone(connection: Connection) -> bool:
        known = stored_repositories.get(connection, ref.repository_id)
        moved = known and known.installation_id != ref.installation_id and table is not jobs
        return access.is_gone(connection, ref) and not moved

    await delete_all(services, job, table, which, allowed=still_gone)


def _erase_installation(connection: Connection, installation_id: int) -> None:
    connection.execute(facts.delete().where(_facts_of("installation", installation_id)))
    its_gate = (gates.c.queue == "reviews") & (gates.c.installation_id == installation_id)
    connection.execute(gates.delete().where(its_gate))
    access.tell_machines(connection, installation_id)


def _facts_of(owner: str, number: int) -> ColumnElement[bool]:
    return facts.c.key.startswith(f"{owner}:{number}:")


KIND = JobType("erase", _erase, tries=_TRIES)
