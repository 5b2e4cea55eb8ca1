"""Webhooks about repositories and installations.

They arrive in any order, so Ally asks GitHub what is true now before it acts on one.
"""

import logging

from sqlalchemy import Connection

from app.deliveries import Delivery, Handler, Routes
from app.features.installations import access, deletion
from app.github.repository import unless
from app.jobs import queue
from app.jobs.job import Job, JobType, RetryLater
from app.pulls.jobs import request_sweep
from app.services import Services
from app.store import locks, repositories
from app.store.records import PullRef

log = logging.getLogger(__name__)

_LOCATE_JOB = "locate"
# GitHub's API can lag behind its webhooks, so an event that it contradicts is checked again.
_MAX_ATTEMPTS = 4


async def _on_repository(services: Services, delivery: Delivery) -> None:
    job, name = delivery.job, delivery.payload["repository"]["full_name"]
    await services.commit(job, _enqueue_locate, job.ref, name, delivery.action == "deleted")


async def _on_repositories_removed(services: Services, delivery: Delivery) -> None:
    job = delivery.job
    for removed in delivery.payload["repositories_removed"]:
        ref = PullRef(job.installation_id, removed["id"])
        await services.commit(job, _enqueue_locate, ref, removed["full_name"], True)


def _enqueue_locate(connection: Connection, ref: PullRef, name: str, removed: bool) -> None:
    payload, key = {"names": [name], "removed": removed}, queue.key_for(_LOCATE_JOB, ref)
    queue.enqueue(connection, _LOCATE_JOB, ref, payload, serial_key=key)


def relocate(connection: Connection, installation_id: int, repository_id: int) -> None:
    """For a repository that is not where it is stored: move its data, or erase it."""
    payload = {"names": [], "removed": False}
    queue.enqueue_once(connection, _LOCATE_JOB, PullRef(installation_id, repository_id), payload)


async def _locate(services: Services, job: Job) -> None:
    names, removed = job.payload["names"], job.payload["removed"]
    known = await services.database.read(repositories.get, job.repository_id)
    if not known and not removed:
        return
    location = await access.locate(services, job.repository_id, names) if known else None
    if location is None:
        # Its data may be under an installation that it had before this one.
        for installation_id in {job.installation_id, (known or job).installation_id}:
            await deletion.remove(services, job, PullRef(installation_id, job.repository_id))
    elif removed and location.installation_id == job.installation_id and _may_wait(job):
        raise RetryLater("GitHub still lists a repository that it said was removed")
    else:
        await services.commit_under(locks.EVERYTHING, job, access.move, job, location)


def _may_wait(job: Job) -> bool:
    return job.attempt < _MAX_ATTEMPTS


async def _on_uninstall(services: Services, delivery: Delivery) -> None:
    """GitHub need not be asked: an installation's id is never used again."""
    await deletion.remove(services, delivery.job, PullRef(delivery.job.installation_id))


async def _on_suspension(services: Services, delivery: Delivery) -> None:
    job = delivery.job
    url = f"/app/installations/{job.installation_id}"
    if (found := await unless((404,), access.app_of(services).as_app.get(url))) is None:
        return
    suspended = bool(found.get("suspended_at"))
    if suspended != (delivery.action == "suspend") and _may_wait(job):
        raise RetryLater("GitHub's API contradicts its webhook about a suspension")
    await services.commit(job, _suspend if suspended else _unsuspend, job)


def _suspend(connection: Connection, job: Job) -> None:
    # Jobs about the installation itself, or about a removal, must still run.
    of_pulls = access.other_jobs(job, PullRef(job.installation_id)) | {"has_pull": True}
    access.stop_jobs(connection, of_pulls)


def _unsuspend(connection: Connection, job: Job) -> None:
    for repository_id in repositories.ids_of(connection, job.installation_id):
        access.update_pulls(connection, PullRef(job.installation_id, repository_id), resume=True)
    request_sweep(connection)


def unless_removed(routes: Routes) -> Routes:
    """A public repository can still be read after its removal, so a late event would restore it."""

    def guarded(handler: Handler) -> Handler:
        async def handle(services: Services, delivery: Delivery) -> None:
            removed = await services.database.read(access.is_removed, delivery.job.ref)
            if not removed or await _restore(services, delivery):
                await handler(services, delivery)

        return handle

    return {route: guarded(handler) for route, handler in routes.items()}


async def _restore(services: Services, delivery: Delivery) -> bool:
    """True if the repository is back in the delivery's installation.

    If another installation has it now, the delivery is queued there.
    """
    job = delivery.job
    names = [delivery.repository.full_name] if job.repository_id else []
    location = await access.locate(services, job.repository_id, names)
    if location is None:
        log.info("ignored a delivery: the App is no longer installed there")
        return False

    def move(connection: Connection) -> None:
        access.move(connection, job, location)
        if location.installation_id != job.installation_id:
            access.copy_job(connection, job, location.installation_id)

    await services.commit_under(locks.EVERYTHING, job, move)
    return location.installation_id == job.installation_id


ROUTES: Routes = {
    "installation.deleted": _on_uninstall,
    "installation.suspend": _on_suspension,
    "installation.unsuspend": _on_suspension,
    "installation_repositories.removed": _on_repositories_removed,
    "repository.deleted": _on_repository,
    "repository.renamed": _on_repository,
    "repository.transferred": _on_repository,
}
JOB_TYPES = (JobType(_LOCATE_JOB, _locate), access.JOB_TYPE, deletion.ERASE, deletion.EXPIRE)
