"""Asking for a description check, and telling whether the stored result still holds."""

from sqlalchemy import Connection

from app.config.load import Loaded
from app.jobs import queue
from app.markers import digest
from app.store import pulls
from app.store.records import PullRecord

KIND = "description"


def subject(record: PullRecord, config: Loaded) -> str:
    """A digest of everything about the pull request that the result depends on."""
    pull = record.pull
    settings = config.settings.description.model_dump_json()
    return digest(
        pull.title, pull.body, pull.labels, pull.draft, pull.head_sha, pull.base_ref, settings
    )


def is_current(record: PullRecord, config: Loaded) -> bool:
    return record.description is not None and record.description.of == subject(record, config)


def passed(record: PullRecord, config: Loaded) -> bool:
    return bool(record.description and record.description.check.passes) and is_current(
        record, config
    )


def request(connection: Connection, record: PullRecord, *, at: float | None = None) -> None:
    """`at` is when the event arrived: listings of the default branch made since then are reused."""
    queue.enqueue_once(connection, KIND, pulls.place_of(record), at)
