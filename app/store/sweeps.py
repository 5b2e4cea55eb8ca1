"""What one sweep leaves for the next, about each repository and each pull request."""

from pydantic import Field
from sqlalchemy import Connection, select

from app.store import kv
from app.store.database import upsert
from app.store.records import PullRef
from app.store.tables import swept, watches
from reviewers.types.values import Value


class Cursor(Value):
    """The newest comment that polling has passed."""

    at: float
    id: int = 0


class SweepState(Value):
    """Of one repository."""

    since: float
    """When Ally got access to the repository or, if that is unknown, the earliest possible time."""
    baselined: bool = False
    pushed: str = ""
    """GitHub's `pushed_at` when the branches were last read."""
    tips: dict[str, str] = {}
    compared: dict[str, str] = {}
    """The tip of each base branch when its pull requests' verdicts were last verified."""
    queues_pushed: str = ""
    """`pushed_at` when polling last read the merge queues."""
    settings_pushed: str = ""
    """`pushed_at` when the settings were last read for dormant pull requests alone."""
    shared_pushed: str = ""
    """The same for the owner's `.github` repository, when the settings were last read."""
    cursors: dict[str, Cursor] = {}
    failing: bool = False


class Reminder(Value):
    head: str
    waited: float
    cause: str


class Watch(Value):
    """The state of one pull request's reminders and conflict comment."""

    reminder: Reminder | None = None
    """One that is not closed yet."""
    refused: dict[str, str] = {}
    """Those of `sweep.reviewers` whom GitHub would not ask for that reminder, and the cause."""
    merged: tuple[str, str] | None = None
    """The base tip and the head that were last tried together."""
    merged_at: float = 0
    conflict_topic: str | None = None
    requests: dict[str, float] = {}
    """When each person or team was asked for the review that they still owe."""
    requests_as_of: float = 0
    reminded: dict[str, float] = Field(default={}, alias="nudged")
    """The requests that have had their reminder."""


def get(connection: Connection, repository_id: int) -> SweepState | None:
    stored = connection.scalar(select(swept.c.state).where(swept.c.repository_id == repository_id))
    return SweepState.model_validate_json(stored) if stored else None


def save(connection: Connection, repository_id: int, state: SweepState) -> None:
    upsert(connection, swept, {"repository_id": repository_id}, state=state)


def update(connection: Connection, repository_id: int, /, **changes: object) -> None:
    if state := get(connection, repository_id):
        save(connection, repository_id, state.model_copy(update=changes))


def listed_at(connection: Connection, installation_id: int) -> float:
    """When the installation's repositories were last listed, or 0."""
    return kv.recall(connection, _listed_key(installation_id)) or 0


def save_listed_at(connection: Connection, installation_id: int, at: float) -> None:
    kv.remember(connection, _listed_key(installation_id), at)


def marked_at(connection: Connection, installation_id: int) -> list[float]:
    """When the last hour's checks on dormant pull requests were, or will be, written."""
    return kv.recall(connection, _marked_key(installation_id)) or []


def save_marked_at(connection: Connection, installation_id: int, times: list[float]) -> None:
    kv.remember(connection, _marked_key(installation_id), times)


def _marked_key(installation_id: int) -> str:
    return f"installation:{installation_id}:marked_at"


def _listed_key(installation_id: int) -> str:
    return f"installation:{installation_id}:listed_at"


def watch(connection: Connection, ref: PullRef) -> Watch:
    found = watches_of(connection, ref.repository_id, [ref.number])
    return found.get(ref.number, Watch())


def watches_of(connection: Connection, repository_id: int, numbers: list[int]) -> dict[int, Watch]:
    rows = connection.execute(
        select(watches.c.number, watches.c.watch).where(
            watches.c.repository_id == repository_id, watches.c.number.in_(numbers)
        )
    )
    return {row.number: Watch.model_validate_json(row.watch) for row in rows}


def update_watch(connection: Connection, ref: PullRef, /, **changes: object) -> None:
    new = watch(connection, ref).model_copy(update=changes)
    reminded_head = new.reminder and new.reminder.head
    upsert(connection, watches, ref.row_key, watch=new, reminded_head=reminded_head)


def reminded_of(connection: Connection, repository_id: int, head: str) -> list[int]:
    matching = (watches.c.repository_id == repository_id) & (watches.c.reminded_head == head)
    return list(connection.scalars(select(watches.c.number).where(matching)))
