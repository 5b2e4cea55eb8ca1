"""One pull request's rows, taken out of the database as a value and put back."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Table, func, select

from app.action.work import NEEDED
from app.github.markers import digest
from app.github.models import Pull
from app.jobs import queue
from app.jobs.job import Queue
from app.store import kv, pulls, reviews, tables
from app.store.records import Post, PullRecord, PullRef, ReviewSpec
from app.store.reviews import Status
from reviewers.ledger import Ledger
from reviewers.types.problems import Problem
from reviewers.types.report import Report, Verdict
from reviewers.types.values import Value

Loss = Literal["unverified", "outdated", "missing"]
_KEPT_REVIEWS = 20
_KEPT_REPORTS = 3


class SavedReview(Value):
    id: int
    spec: ReviewSpec = Field(alias="order")
    status: Status
    job_id: int | None = None
    runs: int = 1
    problem: Problem | None = None
    verdict: Verdict | None = None
    report: Report | None = None
    ledger: Ledger | None = None
    posting: bool
    post: Post | None = None
    queued_at: float
    started_at: float | None = None
    finished_at: float | None = None


class SavedJob(Value):
    id: int
    kind: str
    queue: Queue
    payload: Any
    lane: str | None
    key: str | None


class SavedComment(Value):
    topic: str
    body: str | None = None
    thread: int | None = None
    only_edit: bool = False
    posting: bool = True
    github_id: int | None = None
    shown: str | None = None


class Lost(Value):
    """A head that had to be reviewed in full, for want of a state to trust."""

    why: Loss
    head: str


class State(Value):
    record: PullRecord
    since: float
    """Comments from before this moment are never taken as commands."""
    lost: Lost | None = None
    reports: tuple[str, ...] = ()
    """The key of every report on the pull request. One more proves that a later state existed."""
    ledger: Ledger = Ledger()
    reviews: tuple[SavedReview, ...] = ()
    jobs: tuple[SavedJob, ...] = ()
    """What a cancelled run left unfinished."""
    comments: tuple[SavedComment, ...] = ()
    seen: tuple[str, ...] = ()
    facts: dict[str, Any] = {}
    spend: dict[str, tuple[int, float]] = {}
    """Tokens and dollars, by purpose."""

    def having(self, **changes: object) -> "State":
        return self.model_copy(update=changes)


def capture(connection: Connection, ref: PullRef, before: State) -> State:
    record = pulls.require(connection, ref)
    # Every run reads these afresh, and a description can be as long as the comment.
    pull = record.pull.model_copy(update={"title": "", "body": ""})
    jobs = _unfinished_jobs(connection, ref)
    keys = (it.spec.key for it in reviews.history(connection, ref) if it.posting)
    return before.having(
        record=record.model_copy(update={"pull": pull, "read_at": 0}),
        lost=before.lost if before.lost and before.lost.head == pull.head_sha else None,
        reports=tuple(sorted({*before.reports, *keys})),
        ledger=pulls.ledger(connection, ref),
        reviews=_reviews(connection, ref),
        jobs=jobs,
        comments=_comments(connection, ref, [job.payload for job in jobs]),
        seen=_requests_seen(connection),
        facts={row.key: row.value for row in connection.execute(select(tables.facts))},
        spend=_spend(connection, ref),
    )


def restore(connection: Connection, state: State) -> None:
    """Into a database that holds no review yet.

    There is always a record, which keeps the server's jobs from adopting an unsigned report.
    """
    ref = pulls.save(connection, state.record).ref
    pulls.save_ledger(connection, ref, state.ledger)
    job_ids = {
        job.id: queue.enqueue(
            connection,
            job.kind,
            ref,
            job.payload,
            queue=job.queue,
            serial_key=job.lane,
            dedupe_key=job.key,
        )
        for job in state.jobs
    }
    for review in state.reviews:
        _add_review(connection, ref, review, id=review.id, job_id=job_ids.get(review.job_id or 0))
    of_pull = {"repository_id": ref.repository_id, "number": ref.number}
    for comment in state.comments:
        connection.execute(tables.comments.insert(), of_pull | dict(comment))
    for key in state.seen:
        kv.mark_seen(connection, key)
    for key, value in state.facts.items():
        kv.remember(connection, key, value)
    for purpose, (tokens, dollars) in state.spend.items():
        spent = {"purpose": purpose, "at": 0, "tokens": tokens, "dollars": dollars}
        connection.execute(tables.spend.insert(), ref._asdict() | spent)


def restore_status(connection: Connection, state: State, pull: Pull) -> None:
    """Only another pull request's findings and standing. Its work is its own runs'."""
    ref = pulls.save(connection, state.record, pull=pull).ref
    pulls.save_ledger(connection, ref, state.ledger)
    connection.execute(tables.reviews.delete().where(_of_pull(tables.reviews, ref)))
    for review in state.reviews:
        _add_review(connection, ref, review, id=None, job_id=None)


def _add_review(connection: Connection, ref: PullRef, review: SavedReview, **ids: object) -> None:
    values = dict(review) | ids
    del values["spec"]
    reviews.add(connection, ref, review.spec, **values)


def _reviews(connection: Connection, ref: PullRef) -> tuple[SavedReview, ...]:
    history = reviews.history(connection, ref)
    in_use = [
        *(it for it in history if it.pending),
        *[it for it in history if it.status == "done" and it.spec.current][-1:],
        *[it for it in history if it.posting][-_KEPT_REPORTS:],
        *filter(None, [reviews.newest_posted(history), reviews.latest(connection, ref)]),
    ]
    with_report = {it.id for it in in_use}
    kept = tables.reviews.c.id.in_(with_report | {it.id for it in history[-_KEPT_REVIEWS:]})
    saved = []
    for row in connection.execute(select(tables.reviews).where(kept).order_by("id")).mappings():
        values = _parsed(tables.reviews, row)
        # Dropped candidates are for an operator's eyes, and the comment is for everyone's.
        report = values["report"] and values["report"] | {"dropped": []}
        needed = values["id"] in with_report or values["ledger"]
        saved.append(SavedReview.model_validate(values | {"report": report if needed else None}))
    return tuple(saved)


def _parsed(table: Table, row: Mapping[Any, Any]) -> dict[str, Any]:
    documents = {column.name for column in table.c if isinstance(column.type, tables.Document)}
    return {name: json.loads(it) if it and name in documents else it for name, it in row.items()}


def _unfinished_jobs(connection: Connection, ref: PullRef) -> tuple[SavedJob, ...]:
    """Every run reads the pull request and its comments, and shows its checks, all over again."""
    jobs = tables.jobs
    found = queue.find(
        connection,
        queue.UNFINISHED,
        _of_pull(jobs, ref),
        ~jobs.c.cancelling,
        jobs.c.queue != "deliveries",
        jobs.c.kind.in_(NEEDED),
    )
    return tuple(
        SavedJob(
            id=it.id,
            kind=it.type,
            queue=it.queue,
            payload=it.payload,
            lane=it.serial_key,
            key=it.dedupe_key,
        )
        for it in found
    )


def _comments(connection: Connection, ref: PullRef, queued: list[Any]) -> tuple[SavedComment, ...]:
    """The text of one that GitHub shows need not be kept."""
    rows = connection.execute(select(tables.comments).where(_of_pull(tables.comments, ref)))
    saved = (SavedComment.model_validate(row, from_attributes=True) for row in rows)
    return tuple(
        it.model_copy(update={"body": None})
        if it.shown == digest(it.body) and it.topic not in queued
        else it
        for it in saved
    )


def _requests_seen(connection: Connection) -> tuple[str, ...]:
    """Deliveries and pressed buttons are keyed by ids that mean nothing to the next run."""
    key = tables.seen.c.key
    lasting = select(key).where(~key.like("delivery:%"), ~key.like("%:press-%"))
    return tuple(connection.scalars(lasting.order_by(key)))


def _spend(connection: Connection, ref: PullRef) -> dict[str, tuple[int, float]]:
    spend = tables.spend
    totals = select(spend.c.purpose, func.sum(spend.c.tokens), func.sum(spend.c.dollars))
    rows = connection.execute(totals.where(_of_pull(spend, ref)).group_by(spend.c.purpose))
    return {purpose: (tokens, dollars) for purpose, tokens, dollars in rows}


def _of_pull(table: Table, ref: PullRef) -> ColumnElement[bool]:
    return (table.c.repository_id == ref.repository_id) & (table.c.number == ref.number)
