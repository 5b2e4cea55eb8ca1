"""The repositories that Ally serves, with their settings as last read."""

import time
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection, bindparam, select

from app.config.load import Loaded
from app.github.models import Repository
from app.store.tables import repositories

_BY_ID = select(repositories).where(repositories.c.id == bindparam("repository_id"))


@dataclass(frozen=True, slots=True)
class Known:
    installation_id: int
    repository: Repository
    first_seen_at: float
    config: Loaded


def get(connection: Connection, repository_id: int) -> Known | None:
    row = connection.execute(_BY_ID, {"repository_id": repository_id}).first()
    if row is None:
        return None
    repository = Repository.model_validate_json(row.repository)
    return Known(row.installation_id, repository, row.first_seen_at, _config(row.config))


def config_of(connection: Connection, repository_id: int) -> Loaded:
    known = get(connection, repository_id)
    return known.config if known else Loaded()


def save(
    connection: Connection,
    installation_id: int,
    repository: Repository,
    config: Loaded | None = None,
) -> Known:
    known = get(connection, repository.id)
    config = config or (known.config if known else Loaded())
    first_seen_at = known.first_seen_at if known else time.time()
    saved = Known(installation_id, repository, first_seen_at, config)
    row = {"installation_id": installation_id, "repository": repository, "config": config}
    if known is None:
        first = {"id": repository.id, "first_seen_at": first_seen_at}
        connection.execute(repositories.insert(), row | first)
    elif saved != known:
        connection.execute(repositories.update().where(repositories.c.id == repository.id), row)
    return saved


@lru_cache(256)
def _config(stored: str) -> Loaded:
    return Loaded.model_validate_json(stored)
