"""Acts on a decision, inside the transaction that made it."""

import secrets
import time

from sqlalchemy import Connection

from app.config.load import Loaded
from app.features.description import requests as description
from app.jobs import queue
from app.pulls.decide import (
    Closed,
    Covered,
    Decision,
    Exempt,
    Start,
    Wait,
    covers,
    decide,
    exemption_of,
    first_label,
    retargeted,
    rules_digest,
)
from app.pulls.jobs import (
    DESCRIPTION,
    REVIEW,
    REVIEW_JOB,
    look_for_unconfirmed_posts,
    refresh_check,
    refresh_checks,
    request_supersede,
)
from app.store import pulls, repositories, reviews
from app.store.records import PullRecord, ReviewRequest, ReviewSpec
from app.store.reviews import Review
from app.store.tables import jobs

# A push that overtakes an unfinished review is often one of several.
_SETTLE_SECONDS = 3


def advance(connection: Connection, record: PullRecord, *, at: float | None = None) -> Decision:
    """Bring the pull request's jobs and checks in line with its stored state."""
    decision = consider(connection, record)
    act(connection, record, decision, at=at)
    return decision


def consider(
    connection: Connection, record: PullRecord, ask: ReviewRequest | None = None
) -> Decision:
    ref = pulls.ref_of(record)
    config = repositories.config_of(connection, ref.repository_id)
    latest = reviews.latest(connection, ref)
    described = record.active_override is not None or description.passed(record, config)
    blocked = blocks_exemption(connection, record, config, latest)
    return decide(record, config, latest, ask, described=described, blocked=blocked)


def blocks_exemption(
    connection: Connection, record: PullRecord, config: Loaded, latest: Review | None
) -> bool:
    """Whether the settings would exempt it, were no blocking finding open at its head."""
    pull = record.pull
    if not exemption_of(pull, config.settings.review.exempt):
        return False
    ledgers = pulls.ledgers_at(connection, pull.repository.id, pull.head_sha)
    return bool(latest and latest.verdict == "blocked") or any(it.open_blocking for it in ledgers)


def act(
    connection: Connection, record: PullRecord, decision: Decision, *, at: float | None = None
) -> None:
    """`at` is when the event arrived, which sets a review's place in the line."""
    ref, pull = pulls.ref_of(record), record.pull
    hold = decision.hold if isinstance(decision, Wait) else None
    exemption = decision.exemption if isinstance(decision, Exempt) else None
    if (hold, exemption) != (record.hold, record.exemption):
        record = pulls.save(
            connection, record, hold=hold, exemption=exemption, due_since=time.time()
        )
    if (
        pending_request := decision.ask if isinstance(decision, Wait) else None
    ) != record.pending_request:
        record = pulls.save(connection, record, pending_request=pending_request)
    if isinstance(decision, Covered):
        if decision.review.status == "queued":
            queue.update(connection, decision.review.job_id, rank=_rank(connection, record))
    else:
        overtaken = [
            review
            for review in reviews.unfinished(connection, ref)
            if review.spec.current or not pull.open
        ]
        for review in overtaken:
            cancel(connection, review)
        if isinstance(decision, Start):
            pushed_over = any(review.spec.head != pull.head_sha for review in overtaken)
            delay = _SETTLE_SECONDS if pushed_over else 0
            kept = [review.queued_at for review in overtaken if covers(review, pull)]
            start(connection, record, decision.spec, at=min(kept, default=at), delay=delay)
        _take_back_verdict(connection, record)
    if isinstance(decision, Closed):
        refresh_checks(connection, ref, pull.head_sha)
    else:
        refresh_check(connection, ref, pull.head_sha, REVIEW)
        config = repositories.config_of(connection, ref.repository_id)
        if description.is_current(record, config):
            refresh_check(connection, ref, pull.head_sha, DESCRIPTION)
        else:
            description.request(connection, record, at=at)


def start(
    connection: Connection,
    record: PullRecord,
    spec: ReviewSpec,
    *,
    at: float | None = None,
    delay: float = 0,
    runs: int = 1,
) -> int:
    ref, at = pulls.ref_of(record), at or time.time()
    before = reviews.latest(connection, ref) if spec.current else None
    # A failed review may have posted. Its successor takes its marker, and so finds that post.
    failed = (
        before if before and before.status == "failed" and covers(before, record.pull) else None
    )
    posting = bool(failed and failed.posting)
    key = failed.spec.key if failed and posting else secrets.token_hex(8)
    rules = rules_digest(repositories.config_of(connection, ref.repository_id))
    job_id = queue.enqueue(
        connection,
        REVIEW_JOB,
        ref,
        queue="reviews",
        serial_key=queue.name_once(REVIEW_JOB, ref),
        priority=_rank(connection, record),
        queued_at=at,
        delay=delay,
    )
    return reviews.add(
        connection,
        ref,
        spec.model_copy(update={"key": key, "rules": rules}),
        status="queued",
        job_id=job_id,
        runs=runs,
        posting=posting,
        queued_at=at,
    )


def cancel(connection: Connection, review: Review) -> None:
    queue.cancel(connection, jobs.c.id == review.job_id)
    reviews.update(connection, review.id, status="cancelled", finished_at=time.time())
    if review.posting:
        look_for_unconfirmed_posts(connection, review.ref)


def _rank(connection: Connection, record: PullRecord) -> int:
    settings = repositories.config_of(connection, record.pull.repository.id).settings.review
    return queue.URGENT if first_label(record.pull, settings.priority_labels) else queue.NORMAL


def _take_back_verdict(connection: Connection, record: PullRecord) -> None:
    """An approval outlives its commit, and a verdict marker its base, unless Ally removes them."""
    ref = pulls.ref_of(record)
    posted = reviews.newest_posted(reviews.history(connection, ref))
    if (
        posted
        and posted.post
        and (posted.post.event != "COMMENT" or retargeted(posted, record.pull))
    ):
        request_supersede(connection, ref)
