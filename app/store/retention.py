"""Which rows to delete when a repository is removed, and when data gets old.

An open pull request keeps everything that its verdict depends on.
"""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, bindparam, select

from app.days import DAY
from app.store import locks, pulls, tables
from app.store.checks import ON_OPEN_HEAD
from app.store.records import PullRef
from app.store.tables import checks, facts, gates, jobs, memos, merged_changes, repositories, seen

Keys = list[dict[str, Any]]

_PULLS_PER_WRITE = 20


class Rows:
    """Some rows of one table, to be deleted a batch at a time."""

    def __init__(self, table: Table, *where: ColumnElement[bool]) -> None:
        self.name = table.name
        key = {f"its_{column.name}": column for column in table.primary_key.columns}
        self._select = select(*(it.label(name) for name, it in key.items())).where(*where)
        # The condition is tested again, since a row may be back in use since it was found.
        by_key = (it == bindparam(name) for name, it in key.items())
        self._delete = table.delete().where(*by_key, *where)

    def find(self, connection: Connection, limit: int) -> Keys:
        return [row._asdict() for row in connection.execute(self._select.limit(limit))]

    def delete(self, connection: Connection, keys: Keys) -> None:
        connection.execute(self._delete, keys)


def rows_of_repository(repository_id: int) -> list[Rows]:
    """All but its jobs. Its own row comes last, so that an interrupted deletion can start over."""
    ordered = sorted(_tables_with("repository_id"), key=lambda table: table is tables.pulls)
    return [
        *(Rows(table, table.c.repository_id == repository_id) for table in ordered),
        Rows(facts, facts.c.key.startswith(f"repository:{repository_id}:")),
        Rows(repositories, repositories.c.id == repository_id),
    ]


def jobs_of(ref: PullRef, *, except_id: int) -> Rows:
    """Of a repository, or of a whole installation."""
    where = [jobs.c.installation_id == ref.installation_id, jobs.c.id != except_id]
    if ref.repository_id:
        where.append(jobs.c.repository_id == ref.repository_id)
    return Rows(jobs, *where)


def delete_installation(connection: Connection, installation_id: int) -> None:
    """What is left once its repositories and its jobs are gone."""
    its_facts = facts.c.key.startswith(f"installation:{installation_id}:")
    its_gate = (gates.c.queue == "reviews") & (gates.c.installation_id == installation_id)
    connection.execute(facts.delete().where(its_facts))
    connection.execute(gates.delete().where(its_gate))


def expired_rows(cutoff: float, now: float) -> list[Rows]:
    # One review takes a dozen short jobs. Those that succeeded are kept for only a day.
    succeeded = (jobs.c.state == "done", jobs.c.due_at < now - DAY, jobs.c.finished_at < now - DAY)
    return [
        *(Rows(jobs, jobs.c.queue == queue, *succeeded) for queue in ("deliveries", "chores")),
        Rows(jobs, jobs.c.finished_at < cutoff),
        Rows(seen, seen.c.at < cutoff),
        Rows(memos, memos.c.at < cutoff),
        Rows(checks, checks.c.touched_at < cutoff, ~ON_OPEN_HEAD),
    ]


def expire_some_pulls(connection: Connection, cutoff: float) -> int:
    """Gives how many it looked at: 0 once none is left.

    One that was closed unmerged may be reopened, so it keeps its ledger, comments and spend.
    One that was merged stays in its repository's memory.
    """
    stored = tables.pulls
    of_pulls = [it for it in _tables_with("repository_id", "number") if it is not merged_changes]
    closed = select(stored.c.repository_id, stored.c.number).where(
        ~stored.c.open, stored.c.touched_at < cutoff
    )
    refs = [PullRef(0, *row) for row in connection.execute(closed.limit(_PULLS_PER_WRITE))]
    for ref in refs:
        if record := pulls.get(connection, ref):
            locks.add(connection, record.installation_id)
        # It may have been reopened, or erased, before the lock was taken.
        if not connection.execute(closed.filter_by(**ref.row_key)).first():
            continue
        merged = pulls.require(connection, ref).pull.merged
        for table in of_pulls if merged else [tables.reviews]:
            connection.execute(table.delete().filter_by(**ref.row_key))
        connection.execute(stored.update().filter_by(**ref.row_key), {"touched_at": None})
    return len(refs)


def _tables_with(*columns: str) -> list[Table]:
    """Except the jobs."""
    every = tables.metadata.tables.values()
    return [it for it in every if it is not jobs and all(name in it.c for name in columns)]
