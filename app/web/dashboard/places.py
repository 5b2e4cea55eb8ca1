"""Names for the ids that Ally stores."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Text, func, select, type_coerce

from app.github.models import Pull, Repository
from app.store import pulls
from app.store.records import PullRef
from app.store.tables import repositories


def by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Repository]:
    return {it.id: it for _, it in _where(connection, repositories.c.id.in_(set(ids)))}


def named(connection: Connection, text: str) -> list[int]:
    """The repository of that name, with or without its owner, or else all whose names hold it."""
    text = text.lower()
    if not text.isprintable():
        return []
    mentions = type_coerce(repositories.c.repository, Text).icontains(text, autoescape=True)
    names = {it.id: it.full_name.lower() for _, it in _where(connection, mentions)}
    exact = [key for key, name in names.items() if text in (name, name.partition("/")[2])]
    return exact or [key for key, name in names.items() if text in name]


def owners(connection: Connection, installation_ids: Iterable[int]) -> dict[int, str]:
    """The account on which each installation is."""
    one_of_each = (
        select(func.max(repositories.c.id))
        .where(repositories.c.installation_id.in_(set(installation_ids)))
        .group_by(repositories.c.installation_id)
    )
    return {key: it.owner for key, it in _where(connection, repositories.c.id.in_(one_of_each))}


def pulls_at(connection: Connection, places: Iterable[PullRef]) -> dict[PullRef, Pull]:
    records = ((ref, pulls.get(connection, ref)) for ref in set(places) if ref.number)
    return {ref: record.pull for ref, record in records if record}


def _where(connection: Connection, condition: ColumnElement[bool]) -> list[tuple[int, Repository]]:
    rows = select(repositories.c.installation_id, repositories.c.repository).where(condition)
    return [(key, Repository.model_validate_json(it)) for key, it in connection.execute(rows)]
