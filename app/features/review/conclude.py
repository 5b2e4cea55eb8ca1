"""The transactions that end a review."""

import time

from sqlalchemy import Connection

from app.features.review.rendering import chief_problem
from app.pulls.comments import upsert_comment
from app.pulls.jobs import REVIEW, look_for_unconfirmed_posts, refresh_check, supersede_reports
from app.store import counters, metrics, pulls, reviews
from app.store.records import Post
from app.store.reviews import Review
from app.store.spending import drop_memos
from reviewers.ledger import Ledger, with_settlements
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
    # It may have been upheld after the report's copy of the ledger was made.
    upheld = any(it.upheld_at for it in ledger.entries)
    if others or retargeted or upheld or record.threads or report != shown:
        supersede_reports(connection, ref)


def fail(connection: Connection, review: Review, problem: Problem) -> None:
    end(connection, review, "failed", problem)
    if review.posting:
        look_for_unconfirmed_posts(connection, review.ref)
    _answer_requester(connection, review, problem)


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
