"""Ally's comments on a pull request, one for each topic."""

from dataclasses import dataclass, fields

from sqlalchemy import Connection, select

from app.github.markers import digest
from app.github.models import Comment
from app.store.database import insert_new, upsert
from app.store.records import PullRef
from app.store.tables import comments


@dataclass(frozen=True, slots=True)
class StoredComment:
    topic: str
    body: str
    thread: int | None
    only_edit: bool
    posting: bool
    """Set before it is first sent: from then on, GitHub may have it."""
    github_id: int | None
    shown: str | None
    """A digest of the text that GitHub has."""

    @property
    def is_shown(self) -> bool:
        return self.shown == digest(self.body)


_ALL = select(*(comments.c[field.name] for field in fields(StoredComment)))


def get(connection: Connection, ref: PullRef, topic: str) -> StoredComment | None:
    row = connection.execute(_ALL.filter_by(**ref.row_key, topic=topic)).first()
    return StoredComment(*row) if row else None


def of_pull(connection: Connection, ref: PullRef) -> list[StoredComment]:
    return [StoredComment(*row) for row in connection.execute(_ALL.filter_by(**ref.row_key))]


def save(connection: Connection, ref: PullRef, topic: str, /, **values: object) -> None:
    upsert(connection, comments, ref.row_key | {"topic": topic}, **values)


def restore(connection: Connection, ref: PullRef, topic: str, posted: Comment) -> None:
    shown = {"body": posted.body, "shown": digest(posted.body), "github_id": posted.id}
    insert_new(connection, comments, **ref.row_key, topic=topic, **shown, posting=True)
