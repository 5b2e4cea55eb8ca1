"""Whether a pull request's stored description result still holds, and asking for a new one."""

from sqlalchemy import Connection

from app.config.load import Loaded
from app.jobs import queue
from app.markers import digest
from app.store import pulls, repositories
from app.store.records import PullRecord

KIND = "description"


def fingerprint(record: PullRecord, config: Loaded) -> str:
    """Changes whenever the result might, short of an edit to the template itself."""
    pull = record.pull
    return digest(
        (pull.title, pull.body, sorted(pull.labels), pull.draft),
        (pull.head_sha, pull.head_ref, pull.base_ref, pull.repository.default_branch),
        config.settings.description.model_dump_json(),
        bool(config.mistakes),
    )


def is_fresh(record: PullRecord, config: Loaded) -> bool:
    return record.description is not None and record.description.of == fingerprint(record, config)


def passed(record: PullRecord, config: Loaded) -> bool:
    result = record.description
    return result is not None and result.check.passes and is_fresh(record, config)


def request_if_stale(
    connection: Connection, record: PullRecord, *, at: float | None = None
) -> None:
    """Each version has a lane of its own, so a new edit never waits for an old one's check."""
    place = pulls.place_of(record)
    config = repositories.config_of(connection, place.repository_id)
    if not is_fresh(record, config):
        version = fingerprint(record, config)
        name = f"{queue.name_once(KIND, place)}:{version}"
        queue.enqueue(connection, KIND, place, version, lane=name, key=name, queued_at=at)
