"""What maintainers asked Ally to remember about a repository."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, select

from app.store import kv
from app.store.tables import notes
from reviewers.types.request import Note

MAX_NOTES = 100
MAX_CHARACTERS = 1000
# The key that is set where the database does not outlive a pull request.
NO_HOME = "notes:no-home"


@dataclass(frozen=True, slots=True)
class Kept:
    id: int
    note: Note
    author: str


def of_repository(connection: Connection, repository_id: int) -> list[Kept]:
    rows = connection.execute(
        select(notes).where(notes.c.repository_id == repository_id).order_by(notes.c.id)
    )
    return [Kept(row.id, Note.model_validate_json(row.note), row.author) for row in rows]


def add(connection: Connection, repository_id: int, note: Note, author: str) -> Kept:
    row = {"repository_id": repository_id, "note": note, "author": author}
    added = connection.execute(
        notes.insert().returning(notes.c.id), row | {"created_at": time.time()}
    )
    return Kept(added.scalar_one(), note, author)


def forget(connection: Connection, repository_id: int, note_id: int) -> bool:
    matching = (notes.c.repository_id == repository_id) & (notes.c.id == note_id)
    if found := bool(connection.execute(notes.delete().where(matching)).rowcount):
        kv.remember(connection, _forgot_key(repository_id), time.time())
    return found


def last_forgotten(connection: Connection, repository_id: int) -> float:
    """When a note was last forgotten, or 0."""
    return float(kv.recall(connection, _forgot_key(repository_id)) or 0)


def _forgot_key(repository_id: int) -> str:
    return f"repository:{repository_id}:forgot-note"
