"""What Ally last wrote to each check run."""

from sqlalchemy import Connection, bindparam, select

from app.store.database import upsert
from app.store.tables import checks
from reviewers.types.values import Value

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
    unsure: bool = False
    """A write was begun and not seen to end, so only GitHub knows what the check shows."""


def get(connection: Connection, repository_id: int, head: str, name: str) -> Written:
    stored = connection.scalar(_ONE, {"repository_id": repository_id, "head": head, "name": name})
    return Written.model_validate_json(stored) if stored else Written()


def save(connection: Connection, repository_id: int, head: str, name: str, new: Written) -> None:
    key = {"repository_id": repository_id, "head": head, "name": name}
    upsert(connection, checks, key, written=new)


def doubt(connection: Connection, repository_id: int, head: str, name: str) -> None:
    known = get(connection, repository_id, head, name)
    save(connection, repository_id, head, name, known.model_copy(update={"unsure": True}))
