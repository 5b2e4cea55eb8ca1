"""Where the App is installed, and since when."""

import math
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, select

from app.features.installations.events import relocate
from app.github.models import Json, Repository, Resource
from app.store import kv, repositories, sweeps, tables
from app.store.sweeps import Swept

ARRIVALS = ("installation.created", "installation_repositories.added")


class Installation(Resource):
    id: int
    created_at: datetime
    updated_at: datetime
    suspended_at: datetime | None = None


class Listed(Resource):
    repository: Repository
    pushed_at: datetime | None = None
    archived: bool = False

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {"repository": Repository.from_api(data)}


def note_arrival(connection: Connection, payload: Json, at: float) -> None:
    """An event tells when its repositories came, which the listings leave to be guessed."""
    if payload["action"] == "created":
        at = min(at, Installation.from_api(payload["installation"]).created_at.timestamp())
    for added in payload.get("repositories") or payload.get("repositories_added") or ():
        state = sweeps.get(connection, added["id"])
        if state is None or not state.baselined:
            # GitHub's times are whole seconds, and that second counts as before.
            sweeps.save(connection, added["id"], Swept(since=math.floor(at) + 1))


def first_state(connection: Connection, installation: Installation) -> Swept:
    """A repository that is new to Ally came after the installation, and after the last listing."""
    listed_at = kv.recall(connection, _listed_fact(installation.id)) or 0
    return Swept(since=math.floor(max(installation.created_at.timestamp(), listed_at)))


def register(connection: Connection, installation: Installation, listed: Iterable[Listed]) -> None:
    first = first_state(connection, installation)
    for repository in (it.repository for it in listed):
        known = repositories.get(connection, repository.id)
        if sweeps.get(connection, repository.id) is None:
            sweeps.save(connection, repository.id, first)
        if known is None:
            repositories.save(connection, installation.id, repository)
        elif (known.installation_id, known.repository.full_name) != (
            installation.id,
            repository.full_name,
        ):
            relocate(connection, known.installation_id, repository.id)


def finish_listing(connection: Connection, installation_id: int, ids: set[int], at: float) -> None:
    kv.remember(connection, _listed_fact(installation_id), at)
    stored = select(tables.repositories.c.id).where(
        tables.repositories.c.installation_id == installation_id,
        tables.repositories.c.first_seen_at < at,
    )
    for repository_id in set(connection.scalars(stored)) - ids:
        relocate(connection, installation_id, repository_id)


def look_for_uninstalled(connection: Connection, installed: set[int], at: float) -> None:
    columns = tables.repositories.c
    stored = select(columns.installation_id).where(columns.first_seen_at < at).distinct()
    for installation_id in set(connection.scalars(stored)) - installed:
        its = select(columns.id).where(columns.installation_id == installation_id)
        for repository_id in connection.scalars(its).all():
            relocate(connection, installation_id, repository_id)


def _listed_fact(installation_id: int) -> str:
    return f"installation:{installation_id}:listed_at"
