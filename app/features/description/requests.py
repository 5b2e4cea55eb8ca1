"""Asking for a description check, and telling whether the stored result still holds."""

from sqlalchemy import Connection

from app.config.load import Loaded
from app.github.markers import digest
from app.jobs import queue
from app.store import pulls, repositories
from app.store.records import PullRecord

KIND = "description"


def subject(record: PullRecord, config: Loaded) -> str:
    """A digest of everything about the pull request that the result depends on."""
    pull = record.pull
    return digest(
        (pull.title, pull.body, sorted(pull.labels), pull.draft),
        (pull.head_sha, pull.head_ref, pull.base_ref, pull.repository.default_branch),
        (config.settings.description.model_dump_json(), config.mistakes),
    )


def is_current(record: PullRecord, config: Loaded) -> bool:
    return record.description is not None and record.description.of == subject(record, config)


def passed(record: PullRecord, config: Loaded) -> bool:
    return bool(record.description and record.description.check.passes) and is_current(
        record, config
    )


def request(connection: Connection, record: PullRecord, *, at: float | None = None) -> None:
    """`at` is when the event arrived: listings of the default branch made since then are reused."""
    ref = pulls.ref_of(record)
    version = subject(record, repositories.config_of(connection, ref.repository_id))
    # Each version has a lane of its own, so a new edit never waits for an old one's check.
    name = f"{queue.name_once(KIND, ref)}:{version}"
    queue.enqueue(connection, KIND, ref, version, serial_key=name, dedupe_key=name, queued_at=at)
