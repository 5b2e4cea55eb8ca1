"""Asking for the review feature's jobs."""

from sqlalchemy import Connection

from app.deliveries import serial_key_of
from app.jobs import queue
from app.jobs.job import PullRef
from app.store import pulls

CHECK_JOB = "check"
REVIEW = "Ally review"
DESCRIPTION = "Ally description"


def refresh_check(
    connection: Connection, ref: PullRef, head: str, name: str, *, delay: float = 0
) -> None:
    serial_key = f"{CHECK_JOB}:{ref.repository_id}:{head}:{name}"
    payload = {"head": head, "name": name}
    queue.enqueue(
        connection,
        CHECK_JOB,
        ref,
        payload,
        serial_key=serial_key,
        dedupe_key=serial_key,
        delay=delay,
    )


def refresh_checks(connection: Connection, ref: PullRef, head: str) -> None:
    for name in (REVIEW, DESCRIPTION):
        refresh_check(connection, ref, head, name)


REVIEW_JOB = "review"
SUPERSEDE_JOB = "tidy"
REFRESH_JOB = "refresh"
# GitHub gives up on a request after ten seconds, so one that was in flight has landed by then.
_LANDING_SECONDS = 15


def refresh(connection: Connection, ref: PullRef, *, wake: bool = True) -> None:
    """Read the pull request again and act on it, as a delivery would."""
    serial_key, key = serial_key_of(ref), queue.name_once(REFRESH_JOB, ref)
    queue.enqueue(
        connection,
        REFRESH_JOB,
        ref,
        wake,
        queue="deliveries",
        serial_key=serial_key,
        dedupe_key=key,
    )


def request_supersede(connection: Connection, ref: PullRef) -> None:
    queue.enqueue_once(connection, SUPERSEDE_JOB, ref)


def look_for_unconfirmed_posts(connection: Connection, ref: PullRef) -> None:
    if pulls.get(connection, ref):
        request_supersede(connection, ref)
        serial_key = queue.name_once(SUPERSEDE_JOB, ref)
        queue.enqueue(
            connection,
            SUPERSEDE_JOB,
            ref,
            serial_key=serial_key,
            dedupe_key=f"{serial_key}:late",
            delay=_LANDING_SECONDS,
        )
