"""Each review, from its spec to its post."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Row,
    ScalarSelect,
    bindparam,
    func,
    select,
)

from app.store.records import Post, PullRef, ReviewSpec
from app.store.tables import reviews
from reviewers.ledger import Ledger
from reviewers.types.problems import Problem
from reviewers.types.report import Report, Verdict

Status = Literal["queued", "running", "done", "failed", "cancelled"]
PENDING = reviews.c.status.in_(("queued", "running"))


def _can_be_latest(rows: FromClause) -> tuple[ColumnElement[bool], ...]:
    return rows.c.current, rows.c.status != "cancelled"


SUMMARY = select(*(c for c in reviews.c if c.name not in ("report", "ledger", "timeline")))
_ONE = reviews.c.id == bindparam("review_id")
_OF_PULL = (reviews.c.repository_id == bindparam("of")) & (reviews.c.number == bindparam("pull"))
_BY_ID = SUMMARY.where(_ONE)
_BY_JOB = SUMMARY.where(reviews.c.job_id == bindparam("job"))
_HISTORY = SUMMARY.where(_OF_PULL).order_by(reviews.c.id)
_UNFINISHED = SUMMARY.where(_OF_PULL, PENDING)
_LATEST = SUMMARY.where(_OF_PULL, *_can_be_latest(reviews)).order_by(reviews.c.id.desc()).limit(1)
_REPORT = select(reviews.c.report).where(_ONE)
_RECENT_DURATIONS = (
    select(reviews.c.finished_at - reviews.c.started_at)
    .where(
        reviews.c.installation_id == bindparam("installation_id"),
        reviews.c.finished_at.is_not(None),
        reviews.c.started_at.is_not(None),
        reviews.c.status == "done",
    )
    .order_by(reviews.c.finished_at.desc())
    .limit(20)
)
_INSERT = reviews.insert().returning(*SUMMARY.selected_columns)
_UPDATE = reviews.update().where(_ONE)


@dataclass(frozen=True, slots=True)
class Review:
    id: int
    ref: PullRef
    spec: ReviewSpec
    status: Status
    job_id: int
    runs: int
    """1, plus the times that Ally has retried it by itself."""
    problem: Problem | None
    """Why it failed, why it is being retried, or why it left something unread."""
    verdict: Verdict | None
    posting: bool
    """Set before a post is sent: from then on, GitHub may have it."""
    post: Post | None
    queued_at: float
    started_at: float | None
    finished_at: float | None

    @classmethod
    def from_row(cls, row: Row[Any]) -> "Review":
        return cls(
            id=row.id,
            ref=PullRef(row.installation_id, row.repository_id, row.number),
            spec=ReviewSpec.model_validate_json(row.order),
            status=row.status,
            job_id=row.job_id,
            runs=row.runs,
            problem=Problem.model_validate_json(row.problem) if row.problem else None,
            verdict=row.verdict,
            posting=row.posting,
            post=Post.model_validate_json(row.post) if row.post else None,
            queued_at=row.queued_at,
            started_at=row.started_at,
            finished_at=row.finished_at,
        )

    @property
    def pending(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def complete(self) -> bool:
        return self.status == "done" and self.problem is None

    @property
    def awaits_maintainer(self) -> bool:
        return self.problem is not None and self.problem.code == "AWAITING_MAINTAINER"


def add(connection: Connection, ref: PullRef, spec: ReviewSpec, **values: object) -> Review:
    row = ref._asdict() | {"order": spec, "head": spec.head, "current": spec.current}
    return Review.from_row(connection.execute(_INSERT, row | values).one())


def update(connection: Connection, review_id: int, **values: object) -> None:
    connection.execute(_UPDATE, {"review_id": review_id, **values})


def update_spec(connection: Connection, review: Review, **changes: object) -> None:
    update(connection, review.id, order=review.spec.model_copy(update=changes))


def cancel_of_jobs(connection: Connection, job_ids: list[int]) -> None:
    statement = reviews.update().where(
        reviews.c.job_id == bindparam("job"),
        (reviews.c.status == "queued") | (reviews.c.status == "running"),
    )
    cancelled = {"status": "cancelled", "finished_at": time.time(), "ledger": None}
    if job_ids:
        connection.execute(statement, [cancelled | {"job": job_id} for job_id in job_ids])


def move_to_installation(connection: Connection, ref: PullRef) -> None:
    """Give a pull request's reviews to the installation that `ref` names."""
    elsewhere = reviews.update().where(_OF_PULL, reviews.c.installation_id != ref.installation_id)
    key = {"of": ref.repository_id, "pull": ref.number}
    connection.execute(elsewhere, key | {"installation_id": ref.installation_id})


def get(connection: Connection, review_id: int) -> Review | None:
    return _first(connection, _BY_ID, review_id=review_id)


def of_job(connection: Connection, job_id: int) -> Review | None:
    return _first(connection, _BY_JOB, job=job_id)


def latest(connection: Connection, ref: PullRef) -> Review | None:
    """The review that the ledger follows. Only this one gives the head's verdict."""
    return _first(connection, _LATEST, of=ref.repository_id, pull=ref.number)


def latest_of(
    connection: Connection, repository_id: int, numbers: Sequence[int]
) -> dict[int, Review]:
    """`latest` for many pull requests, by number."""
    rows = reviews.alias()
    newest = (
        select(func.max(rows.c.id))
        .where(rows.c.repository_id == repository_id, rows.c.number.in_(numbers))
        .where(*_can_be_latest(rows))
        .group_by(rows.c.number)
    )
    return {it.ref.number: it for it in _all(connection, SUMMARY.where(reviews.c.id.in_(newest)))}


def latest_id(repository_id: ColumnElement[int], number: ColumnElement[int]) -> ScalarSelect[int]:
    """The id of `latest`, for a query of pull requests to join on."""
    rows = reviews.alias()
    its = select(func.max(rows.c.id)).where(
        rows.c.repository_id == repository_id, rows.c.number == number, *_can_be_latest(rows)
    )
    return its.correlate_except(rows).scalar_subquery()


def history(connection: Connection, ref: PullRef) -> list[Review]:
    return _all(connection, _HISTORY, of=ref.repository_id, pull=ref.number)


def unfinished(connection: Connection, ref: PullRef) -> list[Review]:
    return _all(connection, _UNFINISHED, of=ref.repository_id, pull=ref.number)


def find(connection: Connection, *where: ColumnElement[bool]) -> list[Review]:
    return _all(connection, SUMMARY.where(*where))


def recent_durations(connection: Connection, installation_id: int) -> list[float]:
    return list(connection.scalars(_RECENT_DURATIONS, {"installation_id": installation_id}))


def newest_posted(earlier: list[Review]) -> Review | None:
    return next((it for it in reversed(earlier) if it.post and it.spec.current), None)


def unconfirmed_before(history: list[Review], review: Review) -> list[Review]:
    """Reviews since the last finished one that were stopped while posting, newest first."""
    earlier = (it for it in reversed(history) if it.id < review.id and it.spec.current)
    return [it for it in takewhile(lambda it: it.status != "done", earlier) if it.posting]


def report(connection: Connection, review_id: int) -> Report | None:
    stored = connection.scalar(_REPORT, {"review_id": review_id})
    return Report.model_validate_json(stored) if stored else None


def unpublished(connection: Connection, review_id: int) -> tuple[Report, Ledger] | None:
    """The result that an earlier attempt stored but did not get to publish."""
    stored = select(reviews.c.report, reviews.c.ledger).where(_ONE, reviews.c.ledger.is_not(None))
    row = connection.execute(stored, {"review_id": review_id}).first()
    if row is None:
        return None
    return Report.model_validate_json(row.report), Ledger.model_validate_json(row.ledger)


def _all(connection: Connection, statement: Any, **values: object) -> list[Review]:
    return [Review.from_row(row) for row in connection.execute(statement, values)]


def _first(connection: Connection, statement: Any, **values: object) -> Review | None:
    return next(iter(_all(connection, statement, **values)), None)
