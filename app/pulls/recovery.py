"""What Ally wrote on a pull request, taken back from GitHub where its records have lost it."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import Connection

from app.github import models
from app.github.markers import digest, key_in, marked
from app.github.repository import RepositoryApi
from app.pulls.backup import last_backup, restored, with_reopenings
from app.pulls.jobs import DESCRIPTION, REVIEW, refresh
from app.pulls.reconcile import void_verdicts
from app.pulls.reminders import restore_reminder
from app.store import checks, comments, pulls, reviews
from app.store.records import ChangeSeen, Event, Order, Post, PullRecord, PullRef, ReviewSpec
from app.store.reviews import Review
from reviewers.ledger import Ledger, placeholder
from reviewers.types.values import Value

_EVENTS: dict[str, Event] = {"APPROVED": "APPROVE", "CHANGES_REQUESTED": "REQUEST_CHANGES"}


class _Marker(Value):
    head: str
    verdict: Literal["clear", "analyzed", "blocked", "incomplete", "overridden"]
    critical: int = 0
    important: int = 0


@dataclass(frozen=True, slots=True)
class _PostedReport:
    """A report that has not been marked superseded."""

    marker: _Marker
    key: str
    base: str | None
    change_key: str | None
    post: Post

    def fits_base(self, pull: models.Pull) -> bool:
        return self.base in (None, digest(pull.base_ref))


@dataclass(frozen=True, slots=True)
class Findings:
    ledger: Ledger
    key: str
    """Of the report that they were taken from."""
    exact: bool
    """False where the ledger only has a stand-in for them."""
    posted_at: float = 0


@dataclass(frozen=True, slots=True)
class History:
    """What the App has written on one pull request."""

    reports: list[_PostedReport]
    comments: dict[str, models.Comment]
    """By topic."""
    threads: list[str]
    """The findings that have an inline comment."""
    findings: Findings | None

    def report_on(self, pull: models.Pull) -> _PostedReport | None:
        of_head = (it for it in reversed(self.reports) if it.marker.head == pull.head_sha)
        newest = next(of_head, None)
        serves = newest and newest.marker.verdict != "incomplete" and newest.fits_base(pull)
        return newest if serves else None


async def read_history(api: RepositoryApi, number: int, identity: models.Identity) -> History:
    posted, conversation = await asyncio.gather(api.reviews(number), api.comments(number))
    posts: list[models.Comment | models.Review] = [*conversation, *posted]
    reports = [found for it in posts if (found := _report(it, identity))]
    by_topic = dict(marked(conversation, "comment", identity))
    findings = findings_in(posts, identity)
    commented = findings and findings.ledger.entries
    threads = await threads_opened(api, number, identity) if commented else []
    return History(reports, by_topic, threads, findings)


async def threads_opened(api: RepositoryApi, number: int, identity: models.Identity) -> list[str]:
    listed = await api.review_comments(number)
    return [key for key, _ in marked(listed, "finding", identity)]


def findings_in(
    posts: Sequence[models.Comment | models.Review], identity: models.Identity
) -> Findings | None:
    """A report that blocks, and has no copy of its findings, leaves a stand-in for them."""
    if backup := last_backup(posts, identity):
        report, ledger = backup
        at = report.submitted_at if isinstance(report, models.Review) else report.created_at
        key = key_in(report, "report", identity) or ""
        return Findings(ledger, key, exact=True, posted_at=at.timestamp() if at else 0)
    for found in filter(None, (_report(it, identity) for it in reversed(posts))):
        head, count = found.marker.head, found.marker.critical + found.marker.important
        if found.marker.verdict == "blocked" or (found.marker.verdict == "overridden" and count):
            ledger = Ledger(head=head, round=1, entries=(placeholder(head, max(count, 1)),))
            return Findings(ledger, found.key, exact=False)
    return None


def verdict_in(posted: models.Review, identity: models.Identity) -> str | None:
    found = _report(posted, identity)
    return found.marker.verdict if found else None


def _report(
    posted: models.Comment | models.Review, identity: models.Identity
) -> _PostedReport | None:
    version, _, fields = (key_in(posted, "verdict", identity) or "").partition(" ")
    try:
        marker = _Marker.model_validate_json(fields)
    except ValidationError:
        return None
    state = posted.state if isinstance(posted, models.Review) else ""
    post = Post(id=posted.id, url=posted.html_url, event=_EVENTS.get(state, "COMMENT"))
    key, base, change = (key_in(posted, kind, identity) for kind in ("report", "base", "change"))
    return _PostedReport(marker, key or "", base, change, post) if version == "1" else None


def restore(connection: Connection, record: PullRecord, history: History) -> PullRecord:
    ref, record = record.ref, pulls.save(connection, record, restored_at=time.time())
    restore_reminder(connection, record, history.comments)
    for topic, comment in history.comments.items():
        comments.restore(connection, ref, topic, comment)
    if history.findings:
        if _restore_findings(connection, ref, history.findings):
            record = _with_reopening_dates(record, history.findings)
    elif not history.reports:
        return record
    serving = _restore_reports(connection, record, history)
    if serving and serving.change_key:
        # The base may have been rewritten while the records were lost.
        pull, key = record.pull, serving.change_key
        change = ChangeSeen(head=pull.head_sha, base_ref=pull.base_ref, key=key, at=0)
        record = record.model_copy(update={"change": change})
    # A review that is posting notes its own threads, and plans by those that came before it.
    is_posting = any(it.posting for it in reviews.unfinished(connection, ref))
    threads = dict.fromkeys(() if is_posting else history.threads, "unknown") | record.threads
    return pulls.save(connection, record, threads=threads, dormant_head=None)


def _restore_findings(connection: Connection, ref: PullRef, found: Findings) -> bool:
    """Whether the stored ledger lacked any: it may be empty, from an old backup, or expired."""
    stored, history = pulls.ledger(connection, ref), reviews.history(connection, ref)
    is_known = found.key in _posted_keys(history)
    ledger = (
        stored if is_known or (stored.head and not found.exact) else restored(stored, found.ledger)
    )
    # A reopening changes the copy in a report that the records may already know.
    ledger = with_reopenings(ledger, found.ledger)
    if ledger == stored:
        return False
    pulls.save_ledger(connection, ref, ledger)
    if history and {it.id for it in ledger.open_blocking} - {it.id for it in stored.open_blocking}:
        void_verdicts(connection, ref, lambda it: with_reopenings(restored(it, ledger), ledger))
        refresh(connection, ref, wake=False)
    return True


def _posted_keys(history: Sequence[Review]) -> set[str]:
    """A backup can hold a review that had yet to get its result, and went on to post it."""
    return {it.spec.key for it in history if it.posting or it.status == "done"}


def _with_reopening_dates(record: PullRecord, found: Findings) -> PullRecord:
    """GitHub can deliver a dismissal again, so each reopening needs a date."""
    decided_at = dict(record.decided_at)
    for entry in found.ledger.entries:
        if entry.reopened_by and not entry.waived:
            at = Order.without_id(max(found.posted_at, entry.upheld_at), arrived_at=time.time())
            decided_at[entry.id] = max(at, decided_at.get(entry.id, at))
    return record.model_copy(update={"decided_at": decided_at})


def _restore_reports(
    connection: Connection, record: PullRecord, history: History
) -> _PostedReport | None:
    """Each becomes a review with a post and no Report. Gives the one that serves the head."""
    ref, pull, now = record.ref, record.pull, time.time()
    stored = reviews.history(connection, ref)
    keys = _posted_keys(stored)
    last_post = max((it.post.id for it in stored if it.post), default=0)
    unknown = [it for it in history.reports if it.key not in keys and it.post.id >= last_post]
    head_is_known = any(it.spec.head == pull.head_sha for it in stored)
    serving = None if head_is_known else history.report_on(pull)
    # A review that began before these reports would count as older than they are.
    for review in stored if unknown else ():
        if review.pending and review.spec.current:
            reviews.update_spec(connection, review, outdated=True)
    for found in sorted(unknown, key=lambda it: it is serving):
        base_ref = pull.base_ref if found.fits_base(pull) else ""
        spec = ReviewSpec(key=found.key, head=found.marker.head, base_ref=base_ref, trusted=True)
        done = {"status": "done", "verdict": found.marker.verdict}
        outcome = done if found is serving else {"status": "cancelled"}
        posted = {"posting": True, "post": found.post, "queued_at": now, "finished_at": now}
        reviews.add(connection, ref, spec, **outcome, **posted)
    if serving and pull.open:
        for name in (REVIEW, DESCRIPTION):
            checks.doubt(connection, ref.repository_id, pull.head_sha, name)
    return serving
