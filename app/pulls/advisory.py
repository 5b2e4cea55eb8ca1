"""Notices that a repository has left advisory mode, so that its neutral checks stop passing.

The sweep compares each check with the mode. This only starts one without waiting for the next.
"""

from sqlalchemy import Connection

from app.config.default_branch import OWNER_REPOSITORY
from app.config.load import RepoConfig
from app.deliveries import Delivery, ref_of
from app.github.models import Json, Repository
from app.pulls.jobs import request_sweep
from app.services import Services
from app.store import repositories


def save_settings(
    connection: Connection, installation_id: int, repository: Repository, config: RepoConfig
) -> repositories.Known:
    if not config.advisory and repositories.config_of(connection, repository.id).advisory:
        request_sweep(connection)
    return repositories.save(connection, installation_id, repository, config)


def may_end_with(connection: Connection, push: Json) -> bool:
    """Whether the push is to a default branch that an advisory repository may have settings on."""
    repository = push.get("repository") or {}
    if push.get("ref") != f"refs/heads/{repository.get('default_branch')}":
        return False
    shared = repository.get("name") == OWNER_REPOSITORY
    return shared or repositories.config_of(connection, ref_of(push).repository_id).advisory


def _any_advisory(connection: Connection, installation_id: int) -> bool:
    ids = repositories.ids_of(connection, installation_id)
    return any(repositories.config_of(connection, it).advisory for it in ids)


async def on_push(services: Services, delivery: Delivery) -> None:
    job, repository = delivery.job, delivery.repository
    if not await services.database.read(may_end_with, delivery.payload):
        return
    if repository.name == OWNER_REPOSITORY:
        if await services.database.read(_any_advisory, job.installation_id):
            await services.commit(job, request_sweep)
        return
    api = services.api(job.installation_id, repository)
    config = await services.repo_config(api, since=job.queued_at)
    if not config.advisory:
        await services.commit(job, save_settings, job.installation_id, repository, config)
