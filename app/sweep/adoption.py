"""Ally's own reports as GitHub has them, for heads of which its records hold none."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import Connection

from app.checks import written
from app.checks.requests import DESCRIPTION, REVIEW
from app.github import models
from app.github.repository import RepositoryApi
from app.markers import digest, key_in
from app.store import pulls, reviews
from app.store.database import insert_new
from app.store.records import Event, Order, Post, PullRecord
from app.store.tables import comments
from reviewers.values import Value

_EVENTS: dict[str, Event] = {"APPROVED": "APPROVE", "CHANGES_REQUESTED": "REQUEST_CHANGES"}


class _Marker(Value):
    head: str
    verdict: Literal["clear", "analyzed", "blocked", "incomplete"]


@dataclass(frozen=True, slots=True)
class Traces:
    """What the App has written on one pull request."""

    reports: list[tuple[_Marker, Post]]
    said: dict[str, models.Comment]
    """By topic."""

    def report_on(self, head: str) -> tuple[_Marker, Post] | None:
        newest = next((it for it in reversed(self.reports) if it[0].head == head), None)
        return newest if newest and newest[0].verdict != "incomplete" else None


async def find_traces(api: RepositoryApi, number: int, identity: models.Identity) -> Traces:
    posted, conversation = await asyncio.gather(api.reviews(number), api.comments(number))
    writings: list[models.Comment | models.Review] = [*conversation, *posted]
    reports = [(marker, _post(it)) for it in writings if (marker := _marker(it, identity))]
    said = {topic: it for it in conversation if (topic := key_in(it, "comment", identity))}
    return Traces(reports, said)


def _marker(writing: models.Comment | models.Review, identity: models.Identity) -> _Marker | None:
    version, _, fields = (key_in(writing, "verdict", identity) or "").partition(" ")
    try:
        return _Marker.model_validate_json(fields) if version == "1" else None
    except ValidationError:
        return None


def _post(writing: models.Comment | models.Review) -> Post:
    state = writing.state if isinstance(writing, models.Review) else ""
    return Post(id=writing.id, url=writing.html_url, event=_EVENTS.get(state, "COMMENT"))


def adopt(connection: Connection, record: PullRecord, traces: Traces) -> bool:
    """Store a review that has a verdict and a post but no Report. False if there is none."""
    place, pull = pulls.place_of(record), record.pull
    for topic, comment in traces.said.items():
        key = {"repository_id": place.repository_id, "number": place.number, "topic": topic}
        shown = {"body": comment.body, "shown": digest(comment.body), "github_id": comment.id}
        insert_new(connection, comments, **key, **shown, posting=True)
    history = reviews.history(connection, place)
    found = traces.report_on(pull.head_sha)
    # A report names no base, so one that the records know of may be for another.
    if found is None or any(review.order.head == pull.head_sha for review in history):
        return False
    (marker, post), now = found, time.time()
    order = Order(head=pull.head_sha, base_ref=pull.base_ref, trusted=True)
    outcome = {"status": "done", "verdict": marker.verdict, "post": post}
    reviews.add(connection, place, order, **outcome, queued_at=now, finished_at=now)
    for name in (REVIEW, DESCRIPTION):
        written.doubt(connection, place.repository_id, pull.head_sha, name)
    return True
