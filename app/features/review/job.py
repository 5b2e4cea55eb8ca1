"""The review job. Its two steps, read and publish, are each stored before the next begins."""

import logging

from sqlalchemy import Connection

from app import logs
from app.features.review.conclude import fail
from app.features.review.publish import publish
from app.features.review.read import Inputs, load, read
from app.jobs.job import Job, JobType
from app.pulls.jobs import REVIEW, REVIEW_JOB, refresh_check
from app.services import Services
from app.store import reviews
from reviewers.ledger import Ledger
from reviewers.types.problems import Problem
from reviewers.types.report import Report

log = logging.getLogger(__name__)

TRIES = 3


async def _run(services: Services, job: Job) -> None:
    if (work := await services.database.read(_left_to_do, job)) is None:
        return
    inputs, stored = work
    logs.bind(sha=inputs.review.spec.head)
    report, ledger = stored or await read(services, job, inputs, last_try=job.failures + 1 >= TRIES)
    await publish(services, job, inputs.review, report, ledger)
    log.info("reviewed", extra={"verdict": report.verdict, "tokens": report.usage.tokens})


def _left_to_do(
    connection: Connection, job: Job
) -> tuple[Inputs, tuple[Report, Ledger] | None] | None:
    """None if an earlier attempt finished, and died before it could say so."""
    review = reviews.of_job(connection, job.id)
    if review is None or not review.pending:
        return None
    return load(connection, review), reviews.unpublished(connection, review.id)


def _follow(connection: Connection, job: Job) -> None:
    """Keep the review's status, and so its check, in step with its job."""
    review = reviews.of_job(connection, job.id)
    if review is None or not review.pending:
        return
    if job.state == "running":
        reviews.update(connection, review.id, status="running", started_at=job.started_at)
    elif job.state == "waiting":
        reviews.update(connection, review.id, status="queued", problem=job.problem)
    else:
        fail(connection, review, job.problem or Problem(code="CANCELLED"))
    if review.spec.current:
        refresh_check(connection, review.ref, review.spec.head, REVIEW)


KIND = JobType(REVIEW_JOB, _run, tries=TRIES, changed=_follow)
