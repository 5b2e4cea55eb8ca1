"""What Ally last wrote to each check run."""

from sqlalchemy import ColumnElement, Connection, bindparam, exists, select

from app.store.database import upsert
from app.store.tables import checks, pulls
from reviewers.types.values import Value

ON_OPEN_HEAD = exists().where(
    pulls.c.repository_id == checks.c.repository_id, pulls.c.head == checks.c.head, pulls.c.open
)
_ONE = select(checks.c.written).where(
    checks.c.repository_id == bindparam("repository_id"),
    checks.c.head == bindparam("head"),
    checks.c.name == bindparam("name"),
)


class Written(Value):
    id: int | None = None
    digest: str = ""
    completed: bool = False
    position: int | None = None
    advisory: bool = False
    unsure: bool = False
    """A write was begun and not seen to end, so only GitHub knows what the check shows."""


def get(connection: Connection, repository_id: int, head: str, name: str) -> Written:
    stored = connection.scalar(_ONE, {"repository_id": repository_id, "head": head, "name": name})
    return Written.model_validate_json(stored) if stored else Written()


def on_heads(
    connection: Connection, repository_id: int, heads: list[str]
) -> dict[tuple[str, str], Written]:
    """By commit and check name."""
    return _find(connection, repository_id, checks.c.head.in_(heads))


def on_former_heads(connection: Connection, repository_id: int) -> dict[tuple[str, str], Written]:
    """The same for the commits that head no open pull request."""
    return _find(connection, repository_id, ~ON_OPEN_HEAD)


def _find(
    connection: Connection, repository_id: int, which: ColumnElement[bool]
) -> dict[tuple[str, str], Written]:
    rows = connection.execute(select(checks).where(checks.c.repository_id == repository_id, which))
    return {(row.head, row.name): Written.model_validate_json(row.written) for row in rows}


def save(connection: Connection, repository_id: int, head: str, name: str, new: Written) -> None:
    key = {"repository_id": repository_id, "head": head, "name": name}
    upsert(connection, checks, key, written=new)


def doubt(connection: Connection, repository_id: int, head: str, name: str) -> None:
    known = get(connection, repository_id, head, name)
    save(connection, repository_id, head, name, known.model_copy(update={"unsure": True}))
