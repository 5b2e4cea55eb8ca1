"""Updates what Ally posted earlier: old reports, finding comments and native verdicts."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from app.features.review import hints
from app.features.review.rendering import report_body, superseded_body, superseded_text
from app.github import models
from app.github.errors import GitHubError
from app.github.markers import key_in
from app.github.repository import RepositoryApi, unless
from app.github.transport import Guard
from app.jobs.job import Job, JobType
from app.pulls.backup import body_with_reopenings
from app.pulls.jobs import SUPERSEDE_JOB, supersede_reports
from app.pulls.reconcile import load_status
from app.pulls.status import Status, base_changed, covers
from app.services import Services
from app.store import pulls, reviews
from app.store.records import PullRecord, PullRef
from app.store.reviews import Review
from reviewers.ledger import Entry, Ledger
from reviewers.markdown import Links, render_finding
from reviewers.types.report import Report
from templates import phrase

log = logging.getLogger(__name__)

# Reports older than these already point to a later one, and that to the newest.
_MAX_RELINKED = 20
_NATIVE_STATES = {"APPROVED": "clear", "CHANGES_REQUESTED": "blocked"}


@dataclass(frozen=True, slots=True)
class _Stored:
    record: PullRecord
    status: Status
    ledger: Ledger
    history: list[Review]
    reports: dict[int, Report]

    @property
    def newest(self) -> Review | None:
        return reviews.newest_posted(self.history)


async def _supersede(services: Services, job: Job) -> None:
    ref = job.ref
    record = await services.database.read(pulls.require, ref)
    api = services.api(ref.installation_id, record.pull.repository)
    listed, identity = await asyncio.gather(api.reviews(ref.number), services.github.identity())
    # Read after the listing, so that no report on it can be newer than what is stored.
    stored = await services.database.read(_load, ref)
    guard = partial(services.check_lease, job)

    async with services.if_interrupted(job.ref, partial(_retry, ref=ref)):
        for posted, body in _outdated_reports(stored, listed, identity):
            await unless((404,), api.edit_review(ref.number, posted.id, body, guard=guard))
        for posted in _stale_verdicts(stored, listed, identity):
            reason = phrase("replies.md", "stale_verdict")
            await unless((403, 404, 422), api.dismiss_review(ref.number, posted.id, reason))
        if shown := await _update_threads(api, stored, identity, guard):
            await services.commit(job, _note_threads, ref, shown)
        if unhinted := await services.database.read(hints.may_need_hint, ref):
            contested = await hints.contested(api, ref.number, identity)
            # A push's delivery can be late, and the thread may have been resolved for its fix.
            if unhinted & contested.keys() and record.pull.same_change(await api.pull(ref.number)):
                await services.commit(job, hints.give_hints, ref, contested)


def _load(connection: Connection, ref: PullRef) -> _Stored:
    history = reviews.history(connection, ref)
    recent = [review for review in history if review.posting][-_MAX_RELINKED:]
    reports = {it.id: report for it in recent if (report := reviews.report(connection, it.id))}
    record, ledger = pulls.require(connection, ref), pulls.ledger(connection, ref)
    return _Stored(record, load_status(connection, record), ledger, history, reports)


def _retry(connection: Connection, ref: PullRef) -> None:
    if pulls.get(connection, ref):
        supersede_reports(connection, ref)


def _outdated_reports(
    stored: _Stored, listed: list[models.Review], identity: models.Identity
) -> Iterator[tuple[models.Review, str]]:
    by_post = {review.post.id: review for review in stored.history if review.post}
    by_key = {review.spec.key: review for review in stored.history}
    newest = stored.newest
    being_rewritten = any(it.pending and it.posting for it in stored.history)
    amended = body_with_reopenings(listed, identity, stored.ledger)
    for posted in listed:
        key = key_in(posted, "report", identity)
        review = by_post.get(posted.id) or by_key.get(key or "")
        if not key or (review and review.pending):
            continue
        if not review or review.id not in stored.reports:
            standing = key_in(posted, "verdict", identity)
            if review and standing and (newer := _successor(stored, review)):
                yield posted, superseded_text(posted.body, review.spec, stored.ledger, *newer)
            elif amended and amended[0] == posted.id:
                yield posted, amended[1]
            continue
        report, post = stored.reports[review.id], review.post
        if post and post.id == posted.id and (review is newest or not review.spec.current):
            if being_rewritten or not review.spec.current:
                continue
            if base_changed(review, stored.record.pull):
                body = superseded_body(report, review.spec, "", report.head, stored.ledger)
            else:
                body = report_body(
                    report, stored.ledger, review.spec, stored.record, anchored=post.anchored
                )
        else:
            url, head = "", stored.record.pull.head_sha
            if newest and newest.post and newest.id >= review.id:
                url, head = newest.post.url, newest.spec.head
            body = superseded_body(report, review.spec, url, head)
        if body != posted.body:
            yield posted, body


def _successor(stored: _Stored, review: Review) -> tuple[str, str] | None:
    """The address and the head of what has taken this review's place, if anything has."""
    newest, pull = stored.newest, stored.record.pull
    if newest and newest.post and newest.id > review.id and review.spec.current:
        return newest.post.url, newest.spec.head
    return ("", pull.head_sha) if base_changed(review, pull) else None


def _stale_verdicts(
    stored: _Stored, listed: list[models.Review], identity: models.Identity
) -> Iterator[models.Review]:
    record, status, newest = stored.record, stored.status, stored.newest
    in_flight = {review.spec.key for review in stored.history if review.pending}
    for posted in listed:
        key = key_in(posted, "report", identity)
        if not key or key in in_flight or posted.state not in _NATIVE_STATES:
            continue
        is_newest = newest and newest.post and newest.post.id == posted.id
        if not (newest and is_newest and newest.verdict == _NATIVE_STATES[posted.state]):
            yield posted
        elif newest.verdict == "blocked":
            # A blocking finding outlasts a push, and so does the request to fix it.
            passed = status.override or status.exemption or status.verdict == "exempt"
            if passed or status.advisory or base_changed(newest, record.pull):
                yield posted
        elif not covers(newest, record.pull):
            yield posted


async def _update_threads(
    api: RepositoryApi, stored: _Stored, identity: models.Identity, guard: Guard
) -> dict[str, str]:
    """Returns the state that each changed finding's comment now shows."""
    threads, number = stored.record.threads, stored.record.pull.number
    changed = {
        entry.id: entry
        for entry in stored.ledger.shown
        if threads.get(entry.id, entry.state) != entry.state
    }
    if not changed:
        return {}
    entries: dict[int, Entry] = {}
    links = Links(api.repository.html_url, stored.ledger.head)
    for comment in await api.review_comments(number):
        if entry := changed.get(key_in(comment, "finding", identity) or ""):
            entries[comment.id] = entry
            body = render_finding(entry, links)
            await unless((404,), api.edit_review_comment(comment.id, body, guard=guard))
    if (await api.client.permissions()).get("contents") == "write":
        await _resolve(api, number, entries)
    return {entry.id: entry.state for entry in changed.values()}


async def _resolve(api: RepositoryApi, number: int, entries: dict[int, Entry]) -> None:
    try:
        for thread in await api.threads(number):
            entry = entries.get(thread.comment_id or 0)
            if entry and thread.resolved != (settled := entry.state != "open"):
                await (api.resolve_thread if settled else api.unresolve_thread)(thread.id)
    except GitHubError as error:
        if error.transient:
            raise
        log.warning("could not resolve a thread: %s", error)


def _note_threads(connection: Connection, ref: PullRef, shown: dict[str, str]) -> None:
    record = pulls.require(connection, ref)
    pulls.save(connection, record, threads=record.threads | shown)


JOB_TYPE = JobType(SUPERSEDE_JOB, _supersede)
