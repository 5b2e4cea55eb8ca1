"""The dashboard's queries: names for stored ids, and pages of pull requests, reviews and notes."""

from collections.abc import Collection, Generator, Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, false, func, select, tuple_, type_coerce

from app.github.models import Pull, Repository
from app.store import pulls, reviews, tables
from app.store.records import PullRecord, PullRef
from app.store.reviews import Review
from app.store.tables import notes, repositories

_MAX_NUMBER = 2**31 - 1


class Position(NamedTuple):
    """A pull request's place in the list, which has the latest to change first."""

    touched_at: float
    repository_id: int
    number: int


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


def scan_pulls(
    connection: Connection,
    limit: int,
    *,
    before: Position | None,
    repository_ids: Collection[int] | None,
    number: int | None,
    is_open: bool | None,
    overridden: bool,
) -> Generator[tuple[Position, PullRecord, Review | None]]:
    """Each with its latest review, and parsed only when it is reached.

    A closed one that has passed its retention is found only by its number.
    """
    column = tables.pulls.c
    touched_at = column.touched_at if number is None else func.coalesce(column.touched_at, 0.0)
    place = (touched_at, column.repository_id, column.number)
    latest_id = reviews.latest_id(column.repository_id, column.number)
    matching = select(*(it.label(None) for it in place)).where(touched_at.is_not(None))
    if number is not None:
        matching = matching.where(column.number == number if number <= _MAX_NUMBER else false())
    if repository_ids is not None:
        matching = matching.where(column.repository_id.in_(repository_ids))
    elif number is not None:
        matching = matching.where(column.repository_id.in_(select(repositories.c.id)))
    if is_open is not None:
        matching = matching.where(column.open == is_open)
    if overridden:
        matching = matching.where(tables.OVERRIDDEN)
    if before:
        matching = matching.where(touched_at <= before.touched_at, tuple_(*place) < before)
    newest = (
        matching.add_columns(column.record, *reviews.SUMMARY.selected_columns)
        .outerjoin_from(tables.pulls, tables.reviews, tables.reviews.c.id == latest_id)
        .order_by(*(it.desc() for it in place))
    )
    with connection.execute(newest.limit(limit)) as rows:
        for row in rows:
            latest = Review.from_row(row) if row.id else None
            yield Position(*row[:3]), PullRecord.model_validate_json(row.record), latest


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
