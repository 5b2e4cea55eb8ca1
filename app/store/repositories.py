"""The repositories that Ally serves, with their settings as last read."""

import time
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection, bindparam, select

from app.config.load import RepoConfig
from app.github.models import Repository
from app.store.tables import repositories

_BY_ID = select(repositories).where(repositories.c.id == bindparam("repository_id"))


@dataclass(frozen=True, slots=True)
class Known:
    installation_id: int
    repository: Repository
    first_seen_at: float
    config: RepoConfig


def get(connection: Connection, repository_id: int) -> Known | None:
    row = connection.execute(_BY_ID, {"repository_id": repository_id}).first()
    if row is None:
        return None
    repository = Repository.model_validate_json(row.repository)
    return Known(row.installation_id, repository, row.first_seen_at, _config(row.config))


def config_of(connection: Connection, repository_id: int) -> RepoConfig:
    known = get(connection, repository_id)
    return known.config if known else RepoConfig()


def ids_of(
    connection: Connection, installation_id: int, *, seen_before: float | None = None
) -> list[int]:
    ids = select(repositories.c.id).where(repositories.c.installation_id == installation_id)
    if seen_before is not None:
        ids = ids.where(repositories.c.first_seen_at < seen_before)
    return list(connection.scalars(ids))


def installation_ids(connection: Connection, *, seen_before: float) -> set[int]:
    earlier = repositories.c.first_seen_at < seen_before
    return set(connection.scalars(select(repositories.c.installation_id).where(earlier).distinct()))


def all_ids(connection: Connection) -> set[tuple[int, int]]:
    """Each as (installation id, repository id)."""
    rows = connection.execute(select(repositories.c.installation_id, repositories.c.id))
    return {(row.installation_id, row.id) for row in rows}


def replace_config(
    connection: Connection, repository_id: int, old: RepoConfig, new: RepoConfig
) -> None:
    """Does nothing if other settings were stored after `old` was read, since they may be newer."""
    known = get(connection, repository_id)
    if known and known.config == old:
        save(connection, known.installation_id, known.repository, new)


def save(
    connection: Connection,
    installation_id: int,
    repository: Repository,
    config: RepoConfig | None = None,
) -> Known:
    known = get(connection, repository.id)
    config = config or (known.config if known else RepoConfig())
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
def _config(stored: str) -> RepoConfig:
    return RepoConfig.model_validate_json(stored)
