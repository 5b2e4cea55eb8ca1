"""One pull request's rows as plain values, which the Action carries from run to run.

These values are stored in comments on GitHub, so their fields keep their names.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Table, func, select

from app.store import reviews, tables
from app.store.records import Post, PullRef, ReviewSpec
from app.store.reviews import Status
from reviewers.ledger import Ledger
from reviewers.types.problems import Problem
from reviewers.types.report import Report, Verdict
from reviewers.types.values import Value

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


class SavedComment(Value):
    topic: str
    body: str | None = None
    thread: int | None = None
    only_edit: bool = False
    posting: bool = True
    github_id: int | None = None
    shown: str | None = None


def read_reviews(connection: Connection, ref: PullRef) -> tuple[SavedReview, ...]:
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
        # Dropped candidates are for operators, and anyone can read the Action's comment.
        report = values["report"] and values["report"] | {"dropped": []}
        needed = values["id"] in with_report or values["ledger"]
        saved.append(SavedReview.model_validate(values | {"report": report if needed else None}))
    return tuple(saved)


def add_review(connection: Connection, ref: PullRef, review: SavedReview, **ids: object) -> None:
    values = dict(review) | ids
    del values["spec"]
    reviews.add(connection, ref, review.spec, **values)


def delete_reviews(connection: Connection, ref: PullRef) -> None:
    connection.execute(tables.reviews.delete().filter_by(**ref.row_key))


def read_comments(connection: Connection, ref: PullRef) -> list[SavedComment]:
    rows = connection.execute(select(tables.comments).filter_by(**ref.row_key))
    return [SavedComment.model_validate(row, from_attributes=True) for row in rows]


def add_comments(connection: Connection, ref: PullRef, comments: Iterable[SavedComment]) -> None:
    for comment in comments:
        connection.execute(tables.comments.insert(), ref.row_key | dict(comment))


def read_spend(connection: Connection, ref: PullRef) -> dict[str, tuple[int, float]]:
    spend = tables.spend
    totals = select(spend.c.purpose, func.sum(spend.c.tokens), func.sum(spend.c.dollars))
    rows = connection.execute(totals.filter_by(**ref.row_key).group_by(spend.c.purpose))
    return {purpose: (tokens, dollars) for purpose, tokens, dollars in rows}


def add_spend(connection: Connection, ref: PullRef, spend: Mapping[str, tuple[int, float]]) -> None:
    for purpose, (tokens, dollars) in spend.items():
        spent = {"purpose": purpose, "at": 0, "tokens": tokens, "dollars": dollars}
        connection.execute(tables.spend.insert(), ref._asdict() | spent)


def read_seen(connection: Connection) -> tuple[str, ...]:
    """Deliveries and pressed buttons are keyed by ids that mean nothing to the next run."""
    key = tables.seen.c.key
    kept = select(key).where(~key.like("delivery:%"), ~key.like("%:press-%"))
    return tuple(connection.scalars(kept.order_by(key)))


def read_kv(connection: Connection) -> dict[str, Any]:
    return {row.key: row.value for row in connection.execute(select(tables.facts))}


def _parsed(table: Table, row: Mapping[Any, Any]) -> dict[str, Any]:
    documents = {column.name for column in table.c if isinstance(column.type, tables.Document)}
    return {name: json.loads(it) if it and name in documents else it for name, it in row.items()}
