"""What Ally wrote on a pull request, taken back from GitHub where its records have lost it."""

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
from app.review.strays import threads_opened
from app.store import pulls, reviews
from app.store.database import insert_new
from app.store.records import Event, Order, Post, PullRecord
from app.store.tables import comments
from app.sweep.settling import adopt_reminder
from reviewers.values import Value

_EVENTS: dict[str, Event] = {"APPROVED": "APPROVE", "CHANGES_REQUESTED": "REQUEST_CHANGES"}


class _Marker(Value):
    head: str
    verdict: Literal["clear", "analyzed", "blocked", "incomplete", "overridden"]


@dataclass(frozen=True, slots=True)
class _Found:
    """A report that has not been marked superseded."""

    marker: _Marker
    key: str
    base: str | None
    post: Post

    def fits_base(self, pull: models.Pull) -> bool:
        return self.base in (None, digest(pull.base_ref))


@dataclass(frozen=True, slots=True)
class Traces:
    """What the App has written on one pull request."""

    reports: list[_Found]
    said: dict[str, models.Comment]
    """By topic."""
    threads: list[str]
    """The findings that have an inline comment."""

    def report_on(self, pull: models.Pull) -> _Found | None:
        of_head = (it for it in reversed(self.reports) if it.marker.head == pull.head_sha)
        newest = next(of_head, None)
        serves = newest and newest.marker.verdict != "incomplete" and newest.fits_base(pull)
        return newest if serves else None


async def find_traces(api: RepositoryApi, number: int, identity: models.Identity) -> Traces:
    posted, conversation = await asyncio.gather(api.reviews(number), api.comments(number))
    writings: list[models.Comment | models.Review] = [*conversation, *posted]
    reports = [found for it in writings if (found := _report(it, identity))]
    said = {topic: it for it in conversation if (topic := key_in(it, "comment", identity))}
    blocks = any(it.marker.verdict in ("blocked", "overridden") for it in reports)
    return Traces(reports, said, await threads_opened(api, number, identity) if blocks else [])


def _report(writing: models.Comment | models.Review, identity: models.Identity) -> _Found | None:
    version, _, fields = (key_in(writing, "verdict", identity) or "").partition(" ")
    try:
        marker = _Marker.model_validate_json(fields)
    except ValidationError:
        return None
    state = writing.state if isinstance(writing, models.Review) else ""
    post = Post(id=writing.id, url=writing.html_url, event=_EVENTS.get(state, "COMMENT"))
    key, base = (key_in(writing, kind, identity) for kind in ("report", "base"))
    return _Found(marker, key or "", base, post) if version == "1" else None


def adopt(connection: Connection, record: PullRecord, traces: Traces) -> PullRecord:
    place = pulls.place_of(record)
    adopt_reminder(connection, record, traces.said)
    for topic, comment in traces.said.items():
        key = {"repository_id": place.repository_id, "number": place.number, "topic": topic}
        shown = {"body": comment.body, "shown": digest(comment.body), "github_id": comment.id}
        insert_new(connection, comments, **key, **shown, posting=True)
    if not traces.reports:
        return record
    _adopt_reports(connection, record, traces)
    threads = dict.fromkeys(traces.threads, "unknown") | record.threads
    return pulls.save(connection, record, threads=threads, dormant_head=None)


def _adopt_reports(connection: Connection, record: PullRecord, traces: Traces) -> None:
    """Each becomes a review with a post and no Report. At most one speaks for the head."""
    place, pull, now = pulls.place_of(record), record.pull, time.time()
    history = reviews.history(connection, place)
    keys = {it.order.key for it in history}
    last_post = max((it.post.id for it in history if it.post), default=0)
    unknown = [it for it in traces.reports if it.key not in keys and it.post.id >= last_post]
    head_is_known = any(it.order.head == pull.head_sha for it in history)
    serving = None if head_is_known else traces.report_on(pull)
    for found in sorted(unknown, key=lambda it: it is serving):
        base_ref = pull.base_ref if found.fits_base(pull) else ""
        order = Order(key=found.key, head=found.marker.head, base_ref=base_ref, trusted=True)
        done = {"status": "done", "verdict": found.marker.verdict}
        outcome = done if found is serving else {"status": "cancelled"}
        posted = {"posting": True, "post": found.post, "queued_at": now, "finished_at": now}
        reviews.add(connection, place, order, **outcome, **posted)
    if serving and pull.open:
        for name in (REVIEW, DESCRIPTION):
            written.doubt(connection, place.repository_id, pull.head_sha, name)
