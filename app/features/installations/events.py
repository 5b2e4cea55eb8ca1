"""News of a repository or an installation. Whatever it says, Ally acts on what is true now."""

import logging

from sqlalchemy import Connection, select

from app.deliveries import Delivery, Handler, Routes
from app.features.installations import access, erasure, moves
from app.features.installations.home import app_of, find_home
from app.github.repository import unless
from app.jobs import queue
from app.jobs.job import Job, JobType, RetryLater
from app.services import Services
from app.store import locks, repositories, tables
from app.store.records import PullRef
from app.sweep.requests import request_sweep

log = logging.getLogger(__name__)

# GitHub's API can lag behind its webhooks, so news that it contradicts is checked again.
_LOOKS = 4


def look_for(connection: Connection, installation_id: int, repository_id: int) -> None:
    """For a repository that seems to be missing: move its data to where it is, or erase it."""
    news = {"names": [], "removed": False}
    queue.enqueue_once(connection, LOCATE.name, PullRef(installation_id, repository_id), news)


def _locate_later(connection: Connection, job: Job, name: str, of: int, removed: bool) -> None:
    ref, news = PullRef(job.installation_id, of), {"names": [name], "removed": removed}
    queue.enqueue(connection, LOCATE.name, ref, news, serial_key=queue.name_once(LOCATE.name, ref))


async def _locate(services: Services, job: Job) -> None:
    removed = job.payload["removed"]
    known = await services.database.read(repositories.get, job.repository_id)
    if not known and not removed:
        return
    home = await find_home(services, job.repository_id, job.payload["names"]) if known else None
    if home is None:
        # Its data may be under an installation that it had before this one.
        for installation_id in {job.installation_id, (known or job).installation_id}:
            ref = PullRef(installation_id, job.repository_id)
            await services.commit(job, erasure.withdraw, job, ref, _grace(services))
    elif removed and home.installation_id == job.installation_id and job.attempt < _LOOKS:
        raise RetryLater("GitHub still lists a repository that it said was removed")
    else:
        await services.commit_under(locks.EVERYTHING, job, moves.arrive, job, home)


def _grace(services: Services) -> float:
    return 2 * services.settings.retry_delay


async def _on_repository(services: Services, delivery: Delivery) -> None:
    job, name = delivery.job, delivery.payload["repository"]["full_name"]
    removed = delivery.action == "deleted"
    await services.commit(job, _locate_later, job, name, job.repository_id, removed)


async def _on_removal(services: Services, delivery: Delivery) -> None:
    job = delivery.job
    for stub in delivery.payload["repositories_removed"]:
        await services.commit(job, _locate_later, job, stub["full_name"], stub["id"], True)


async def _on_uninstall(services: Services, delivery: Delivery) -> None:
    """There is nothing to ask: an installation's id is never used again."""
    job = delivery.job
    await services.commit(
        job, erasure.withdraw, job, PullRef(job.installation_id), _grace(services)
    )


async def _on_suspension(services: Services, delivery: Delivery) -> None:
    job = delivery.job
    url = f"/app/installations/{job.installation_id}"
    if (found := await unless((404,), app_of(services).as_app.get(url))) is None:
        return
    suspended = bool(found.get("suspended_at"))
    if suspended != (delivery.action == "suspend") and job.attempt < _LOOKS:
        raise RetryLater("GitHub's API contradicts the news of a suspension")
    await services.commit(job, _suspend if suspended else _unsuspend, job)


def _suspend(connection: Connection, job: Job) -> None:
    # News of the installation itself, or of a removal, is still worth acting on.
    access.stop_jobs(
        connection,
        access.other_jobs(job, PullRef(job.installation_id)) & (tables.jobs.c.number != 0),
    )


def _unsuspend(connection: Connection, job: Job) -> None:
    stored = tables.repositories.c
    owned = select(stored.id).where(stored.installation_id == job.installation_id)
    for repository_id in connection.scalars(owned).all():
        moves.follow(connection, PullRef(job.installation_id, repository_id), resume=True)
    request_sweep(connection)


def unless_gone(routes: Routes) -> Routes:
    """A public repository can still be read after its removal, so a late event would restore it."""

    def guarded(handler: Handler) -> Handler:
        async def handle(services: Services, delivery: Delivery) -> None:
            gone = await services.database.read(access.is_gone, delivery.job.ref)
            if not gone or await _is_back(services, delivery):
                await handler(services, delivery)

        return handle

    return {route: guarded(handler) for route, handler in routes.items()}


async def _is_back(services: Services, delivery: Delivery) -> bool:
    job = delivery.job
    names = [delivery.repository.full_name] if job.repository_id else []
    home = await find_home(services, job.repository_id, names)
    if home is None:
        log.info("ignored a delivery: the App is no longer installed there")
        return False

    def settle(connection: Connection) -> None:
        moves.arrive(connection, job, home)
        if home.installation_id != job.installation_id:
            moves.send_on(connection, job, home.installation_id)

    await services.commit_under(locks.EVERYTHING, job, settle)
    return home.installation_id == job.installation_id


LOCATE = JobType("locate", _locate)
ROUTES: Routes = {
    "installation.deleted": _on_uninstall,
    "installation.suspend": _on_suspension,
    "installation.unsuspend": _on_suspension,
    "installation_repositories.removed": _on_removal,
    "repository.deleted": _on_repository,
    "repository.renamed": _on_repository,
    "repository.transferred": _on_repository,
}
