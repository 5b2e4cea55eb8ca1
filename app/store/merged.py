"""Each repository's merged pull requests. Unlike their records, these rows never expire."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, Select, select

from app.store.database import insert_new
from app.store.records import PullRef
from app.store.tables import merged_changes, uncleared_paths
from reviewers.ledger.merged import MergedChange
from reviewers.tasks import batched
from reviewers.types.values import digest

_KEYS_PER_QUERY = 500
_MAX_UNDONE = 5
# In place of a `content_key`, for a change that no revert can rely on.
NOT_CLEARED = ""


def get(connection: Connection, ref: PullRef) -> MergedChange | None:
    found = _find(connection, ref.repository_id, merged_changes.c.number == ref.number)
    return found[0] if found else None


def add(connection: Connection, ref: PullRef, change: MergedChange) -> None:
    row = ref.row_key | {"commit": change.commit, "change": change}
    connection.execute(merged_changes.insert(), row)


def update(connection: Connection, ref: PullRef, /, **values: object) -> None:
    connection.execute(merged_changes.update().filter_by(**ref.row_key), values)


def at_commits(
    connection: Connection, repository_id: int, commits: Sequence[str], *, unchecked: bool = False
) -> list[MergedChange]:
    """In the order of `commits`. With `unchecked`, only those that git has yet to look at."""
    only = [merged_changes.c.undo_key.is_(None)] if unchecked else []
    order = {commit: place for place, commit in enumerate(commits)}
    found = [
        change
        for batch in batched(commits, _KEYS_PER_QUERY)
        for change in _find(connection, repository_id, merged_changes.c.commit.in_(batch), *only)
    ]
    return sorted(found, key=lambda it: (order[it.commit], it.number))


def unchecked(connection: Connection, repository_id: int) -> list[MergedChange]:
    return _find(connection, repository_id, merged_changes.c.undo_key.is_(None))


def undone_by(connection: Connection, repository_id: int, key: str) -> list[MergedChange]:
    """Newest first."""
    stored = _of(repository_id, merged_changes.c.undo_key == key)
    newest = stored.order_by(merged_changes.c.number.desc()).limit(_MAX_UNDONE)
    return [MergedChange.model_validate_json(it) for it in connection.scalars(newest)]


def unread_numbers(connection: Connection, repository_id: int) -> list[int]:
    """Those that are being reviewed after their merge."""
    numbers = select(merged_changes.c.number).filter_by(repository_id=repository_id, unread=True)
    return sorted(connection.scalars(numbers))


def mark_uncleared(connection: Connection, repository_id: int, paths: Collection[str]) -> None:
    for path in paths:
        insert_new(connection, uncleared_paths, repository_id=repository_id, path=digest(path))


def any_uncleared(connection: Connection, repository_id: int, paths: Collection[str]) -> bool:
    marked = select(uncleared_paths.c.path).filter_by(repository_id=repository_id).limit(1)
    return any(
        connection.scalar(marked.where(uncleared_paths.c.path.in_(batch)))
        for batch in batched([digest(path) for path in paths], _KEYS_PER_QUERY)
    )


def _of(repository_id: int, *where: ColumnElement[bool]) -> Select[str]:
    return select(merged_changes.c.change).filter_by(repository_id=repository_id).where(*where)


def _find(
    connection: Connection, repository_id: int, *where: ColumnElement[bool]
) -> list[MergedChange]:
    stored = connection.scalars(_of(repository_id, *where))
    return [MergedChange.model_validate_json(it) for it in stored]
