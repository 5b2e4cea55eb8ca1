"""Queues the jobs that act on a pull request. `app/registry.py` says which code runs each."""

from sqlalchemy import Connection

from app.config.load import RepoConfig
from app.deliveries import serial_key_of
from app.github import status_format
from app.jobs import queue
from app.pulls.status import description_version
from app.store import pulls, repositories
from app.store.records import PullRecord, PullRef

REVIEW, DESCRIPTION = CHECK_NAMES = status_format.REVIEW, status_format.DESCRIPTION

# Stored with each job, so they must outlive a release.
CATCH_UP_JOB = "catch-up"
CHECK_JOB = "check"
DESCRIPTION_JOB = "description"
REFRESH_JOB = "refresh"
REVIEW_JOB = "review"
SUPERSEDE_JOB = "tidy"
SWEEP_JOB = "sweep"

# GitHub gives up on a request after ten seconds, so one that was in flight has ended by then.
_IN_FLIGHT_SECONDS = 15


def refresh_check(
    connection: Connection, ref: PullRef, head: str, name: str, *, delay: float = 0
) -> None:
    key, payload = f"{CHECK_JOB}:{ref.repository_id}:{head}:{name}", {"head": head, "name": name}
    queue.enqueue(connection, CHECK_JOB, ref, payload, serial_key=key, dedupe_key=key, delay=delay)


def refresh_checks(connection: Connection, ref: PullRef, head: str) -> None:
    for name in CHECK_NAMES:
        refresh_check(connection, ref, head, name)


def check_description(
    connection: Connection, record: PullRecord, config: RepoConfig, *, at: float | None = None
) -> None:
    """`at` is when the event arrived: listings of the default branch made since then are reused."""
    version = description_version(record, config)
    # Each version has its own key, so a new edit never waits for an old one's check.
    key = f"{queue.key_for(DESCRIPTION_JOB, record.ref)}:{version}"
    queue.enqueue(
        connection,
        DESCRIPTION_JOB,
        record.ref,
        version,
        serial_key=key,
        dedupe_key=key,
        queued_at=at,
    )


def refresh(connection: Connection, ref: PullRef, *, wake: bool = True) -> None:
    """Read the pull request again and reconcile it, in turn with its deliveries."""
    queue.enqueue(
        connection,
        REFRESH_JOB,
        ref,
        wake,
        queue="deliveries",
        serial_key=serial_key_of(ref),
        dedupe_key=queue.key_for(REFRESH_JOB, ref),
    )


def catch_up(
    connection: Connection, ref: PullRef, *, wake: bool = False, since: float | None = None
) -> None:
    """Like `refresh`, where deliveries or records may have been lost.

    `since` is when its wait began, which sets its review's place in the queue.
    """
    # Just after a transfer, a pull request's record still names the former installation.
    if known := repositories.get(connection, ref.repository_id):
        ref = ref._replace(installation_id=known.installation_id)
    queue.enqueue(
        connection,
        CATCH_UP_JOB,
        ref,
        {"wake": wake, "since": since},
        queue="deliveries",
        # One at a time in each repository, so that reviews start in the order given.
        serial_key=f"{CATCH_UP_JOB}:{ref.repository_id}",
        dedupe_key=f"{queue.key_for(CATCH_UP_JOB, ref)}:{wake}",
    )


def request_sweep(connection: Connection) -> int:
    """A sweep of all pull requests that starts after now. Gives its job's id."""
    return queue.enqueue_once(connection, SWEEP_JOB, PullRef())


def supersede_reports(connection: Connection, ref: PullRef) -> None:
    """Update earlier reports, inline comments and native verdicts."""
    queue.enqueue_once(connection, SUPERSEDE_JOB, ref)


def look_for_unconfirmed_posts(connection: Connection, ref: PullRef) -> None:
    """Now, and again when a post that was in flight must have arrived."""
    if pulls.get(connection, ref):
        supersede_reports(connection, ref)
        key = queue.key_for(SUPERSEDE_JOB, ref)
        queue.enqueue(
            connection,
            SUPERSEDE_JOB,
            ref,
            serial_key=key,
            dedupe_key=f"{key}:late",
            delay=_IN_FLIGHT_SECONDS,
        )
