"""The dashboard's queries: names for stored ids, and pages of reviews and notes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, bindparam, false, func, select, type_coerce

from app.github.models import Pull, Repository
from app.store import pulls, reviews, tables
from app.store.records import PullRef
from app.store.reviews import Review
from app.store.tables import notes, repositories, spend

_MAX_NUMBER = 2**31 - 1
_SPENT = select(func.count(), func.sum(spend.c.tokens), func.sum(spend.c.dollars)).where(
    spend.c.repository_id == bindparam("repository_id"),
    spend.c.number == bindparam("number"),
    spend.c.purpose == bindparam("purpose"),
)


def repositories_by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Repository]:
    return {it.id: it for _, it in _repositories(connection, repositories.c.id.in_(set(ids)))}


def repositories_named(connection: Connection, text: str) -> list[int]:
    """The repository of that name, with or without its owner, or else all that contain it."""
    text = text.lower()
    if not text.isprintable():
        return []
    mentions = type_coerce(repositories.c.repository, Text).icontains(text, autoescape=True)
    names = {it.id: it.full_name.lower() for _, it in _repositories(connection, mentions)}
    exact = [key for key, name in names.items() if text in (name, name.partition("/")[2])]
    return exact or [key for key, name in names.items() if text in name]


def owners(connection: Connection, installation_ids: Iterable[int]) -> dict[int, str]:
    """The account that each installation belongs to."""
    one_of_each = (
        select(func.max(repositories.c.id))
        .where(repositories.c.installation_id.in_(set(installation_ids)))
        .group_by(repositories.c.installation_id)
    )
    return {
        key: it.owner for key, it in _repositories(connection, repositories.c.id.in_(one_of_each))
    }


def pulls_at(connection: Connection, refs: Iterable[PullRef]) -> dict[PullRef, Pull]:
    records = ((ref, pulls.get(connection, ref)) for ref in set(refs) if ref.number)
    return {ref: record.pull for ref, record in records if record}


class Spent(NamedTuple):
    requests: int
    tokens: int
    dollars: float


def spent(connection: Connection, review: Review) -> Spent:
    """Over all its attempts. Its report counts only the last."""
    scope = review.ref._asdict() | {"purpose": review.spec.key}
    requests, tokens, dollars = connection.execute(_SPENT, scope).one()
    return Spent(requests, int(tokens or 0), dollars or 0)


def timeline(connection: Connection, review_id: int) -> list[list[Any]]:
    stored = select(tables.reviews.c.timeline).where(tables.reviews.c.id == review_id)
    return connection.scalar(stored) or []


def reviews_of_jobs(connection: Connection, job_ids: Iterable[int]) -> list[Review]:
    return reviews.find(connection, tables.reviews.c.job_id.in_(job_ids))


def review_page(
    connection: Connection,
    size: int,
    *,
    before: int | None,
    after: int | None,
    repository: str | None = None,
    number: int | None = None,
    verdict: str | None = None,
    status: str | None = None,
) -> tuple[list[Review], bool]:
    """The matching reviews, newest first, and whether there are more in that direction.

    Pages are marked by id, so the last is as quick as the first and new reviews shift none.
    """
    column = tables.reviews.c
    matching = select(column.id).limit(size + 1)
    if repository:
        named = repositories_named(connection, repository)
        matching = matching.where(column.repository_id.in_(named))
    if number is not None:
        matching = matching.where(column.number == number if number <= _MAX_NUMBER else false())
    if verdict:
        matching = matching.where(column.verdict == verdict)
    if status:
        matching = matching.where(column.status == status)
    if after is not None:
        matching = matching.where(column.id > after).order_by(column.id)
    else:
        matching = matching.order_by(column.id.desc())
        matching = matching if before is None else matching.where(column.id < before)
    ids = list(connection.scalars(matching))
    found = reviews.find(connection, column.id.in_(ids[:size]))
    return sorted(found, key=lambda it: -it.id), len(ids) > size


def repositories_with_notes(connection: Connection, name: str, after: int, limit: int) -> list[int]:
    column = notes.c.repository_id
    matching = select(column).distinct().where(column > after).order_by(column).limit(limit)
    if name:
        matching = matching.where(column.in_(repositories_named(connection, name)))
    return list(connection.scalars(matching))


def _repositories(
    connection: Connection, condition: ColumnElement[bool]
) -> list[tuple[int, Repository]]:
    rows = select(repositories.c.installation_id, repositories.c.repository).where(condition)
    return [(key, Repository.model_validate_json(it)) for key, it in connection.execute(rows)]
