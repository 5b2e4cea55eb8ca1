"""Deleting many rows without keeping the other writers waiting."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, bindparam, select

from app.jobs.job import Job
from app.services import Services

BATCH = 200


async def delete_all(
    services: Services,
    job: Job,
    table: Table,
    *where: ColumnElement[bool],
    allowed: Callable[[Connection], bool] = lambda _: True,
) -> int:
    """Rows are searched for by a reader, so the lock is held only for deleting."""
    key = table.primary_key.columns
    some = select(*(column.label(f"its_{column.name}") for column in key)).where(*where)
    one = table.delete().where(*(column == bindparam(f"its_{column.name}") for column in key))

    def find(connection: Connection) -> list[dict[str, Any]]:
        return [row._asdict() for row in connection.execute(some.limit(BATCH))]

    def delete(connection: Connection, keys: list[dict[str, Any]]) -> bool:
        if not allowed(connection):
            return False
        # The condition again, since a row may have come back into use.
        connection.execute(one.where(*where), keys)
        return True

    deleted = 0
    while keys := await services.database.read(find):
        went = await services.commit(job, delete, keys)
        if not went:
            break
        deleted += len(keys)
    return deleted
