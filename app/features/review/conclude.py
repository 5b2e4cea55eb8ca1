"""The transactions that end a review, or change a finished one's verdict."""

import time

from sqlalchemy import Connection

from app.features.review.rendering import chief_problem
from app.pulls.comments import upsert_comment
from app.pulls.jobs import REVIEW, look_for_unconfirmed_posts, refresh_check, supersede_reports
from app.pulls.reconcile import reconcile
from app.store import counters, metrics, pulls, reviews
from app.store.records import Post, PullRef, ReviewRequest
from app.store.reviews import Review
from app.store.spending import drop_memos
from reviewers.ledger import FixLocation, Ledger, State, with_settlements
from reviewers.types.problems import Problem
from reviewers.types.report import Report
from templates import phrase


def conclude(
    connection: Connection,
    review: Review,
    shown: Report,
    ledger: Ledger,
    post: Post | None,
    inline: list[str],
) -> None:
    """`shown` is the report as it was posted, and `inline` the findings that got a comment."""
    ref, spec = review.ref, review.spec
    report, ledger = with_settlements(shown, ledger, pulls.ledger(connection, ref))
    problem = chief_problem(report)
    end(
        connection,
        review,
        "done",
        problem,
        ledger=None,
        report=report,
        verdict=report.verdict,
        post=post,
    )
    earlier = [it for it in reviews.history(connection, ref) if it.id != review.id]
    rewrote = [it for it in earlier if post and it.post == post]
    if post is None and report.verdict in ("clear", "analyzed"):
        metrics.count_review(connection, review.queued_at, time.time())
    elif post is None or (rewrote and problem):
        _answer_requester(connection, review, problem)
    else:
        metrics.count_review(connection, review.queued_at, time.time())
        words = phrase("replies.md", "reviewed_after_all", head=spec.head, url=post.url)
        upsert_comment(connection, ref, _topic(review), words, only_edit=True)
    if not spec.current:
        return
    record = pulls.require(connection, ref)
    pulls.save_ledger(connection, ref, ledger)
    pulls.save(connection, record, threads=record.threads | dict.fromkeys(inline, "open"))
    refresh_check(connection, ref, spec.head, REVIEW)
    if problem is None:
        drop_memos(connection, ref)
    others = any(it.posting and it not in rewrote for it in earlier)
    retargeted = any(it.spec.base_ref != spec.base_ref or it.spec.outdated for it in rewrote[-1:])
    if others or retargeted or record.threads or report != shown:
        supersede_reports(connection, ref)


def fail(connection: Connection, review: Review, problem: Problem) -> None:
    end(connection, review, "failed", problem)
    if review.posting:
        look_for_unconfirmed_posts(connection, review.ref)
    _answer_requester(connection, review, problem)


def settle(
    connection: Connection,
    ref: PullRef,
    finding_id: str,
    state: State,
    by: str,
    reason: str,
    fix: FixLocation | None = None,
) -> Ledger:
    """Settle a finding by hand. The newest report and its check follow, with no new review."""
    ledger = pulls.ledger(connection, ref).settle(finding_id, state, by, reason, fix)
    pulls.save_ledger(connection, ref, ledger)
    history = reviews.history(connection, ref)
    done = [review for review in history if review.status == "done" and review.spec.current]
    for review in dict.fromkeys((*done[-1:], reviews.newest_posted(history))):
        if review and (stored := reviews.report(connection, review.id)):
            report, _ = with_settlements(stored, ledger, ledger)
            reviews.update(connection, review.id, report=report, verdict=report.verdict)
        elif review and review.verdict == "blocked":
            # Only its verdict was restored from GitHub. A new review must derive the next one.
            reviews.update(connection, review.id, status="cancelled")
    reconcile(connection, pulls.require(connection, ref))
    supersede_reports(connection, ref)
    return ledger


def reopen(connection: Connection, ref: PullRef, finding_id: str, by: str) -> Ledger:
    """Undo a settlement. No earlier verdict stands, and a new review derives the next one."""
    ledger = _reopened(pulls.ledger(connection, ref), finding_id, by)
    pulls.save_ledger(connection, ref, ledger)
    record = pulls.require(connection, ref)
    for review in reviews.history(connection, ref):
        # Of any head, since a push may bring that one back.
        if review.spec.current:
            reviews.update_spec(connection, review, outdated=True)
        # A review that was stopped while posting hands its ledger to the next.
        if result := reviews.unpublished(connection, review.id):
            reviews.update(connection, review.id, ledger=_reopened(result[1], finding_id, by))
    reconcile(connection, record, ReviewRequest(by=by, maintainer=True))
    return ledger


def _reopened(ledger: Ledger, finding_id: str, by: str) -> Ledger:
    evidence = phrase("report/evidence.md", "reopened", by=by)
    return ledger.reopen(finding_id, by, evidence)


def end(
    connection: Connection, review: Review, status: str, problem: Problem | None, **values: object
) -> None:
    ended = {"status": status, "problem": problem, "finished_at": time.time()}
    reviews.update(connection, review.id, **ended, **values)
    counters.count_review(connection, review.id)


def _answer_requester(connection: Connection, review: Review, problem: Problem | None) -> None:
    """Whoever asked for the review gets an answer, even when there is no report."""
    if review.spec.asked_by:
        words = phrase("replies.md", "not_reviewed", head=review.spec.head, problem=problem)
        upsert_comment(connection, review.ref, _topic(review), words)


def _topic(review: Review) -> str:
    return f"unreviewed-{review.spec.head}"
