"""What follows a merge: the repository remembers it, and a head that nobody read is reviewed."""

from sqlalchemy import Connection

from app.jobs import queue
from app.pulls.decide import NewReview, Retry, decide_after_merge, is_cleared
from app.pulls.status import PullState
from app.store import kv, merged, notes, pulls, reviews
from app.store.records import PullRef
from app.store.reviews import Review
from reviewers.ledger.merged import MergedChange

# Stored with each job, so it must outlive a release.
CHECK_MERGE_JOB = "check-merge"


def has_memory(connection: Connection) -> bool:
    """The Action's database ends with its run."""
    return not kv.recall(connection, notes.NO_HOME)


def follow_merge(
    connection: Connection, state: PullState, retry: Retry | None, now: float
) -> NewReview | None:
    """Gives the review to start, if any."""
    ref, pull = state.record.ref, state.record.pull
    if not (pull.merge_commit and has_memory(connection)):
        return None
    if first := merged.get(connection, ref) is None:
        change = MergedChange(
            number=pull.number, head=pull.head_sha, base=pull.base_sha, commit=pull.merge_commit
        )
        merged.add(connection, ref, _with_clearance(connection, state, change))
        queue.enqueue_once(connection, CHECK_MERGE_JOB, ref)
    remember_findings(connection, ref)
    earlier = review_after_merge(connection, ref)
    new = decide_after_merge(state, earlier, retry, now) if first or earlier else None
    if new:
        merged.update(connection, ref, unread=True)
    return new


def review_after_merge(connection: Connection, ref: PullRef) -> Review | None:
    """The latest."""
    history = reviews.history(connection, ref)
    return next((it for it in reversed(history) if it.spec.after_merge), None)


def remember_findings(connection: Connection, ref: PullRef) -> None:
    """They can still be found, or settled, after the merge."""
    change, ledger = merged.get(connection, ref), pulls.ledger(connection, ref)
    # A record that expired and was made again has no ledger.
    if change and ledger.head:
        change = change.with_findings_of(ledger)
        merged.update(connection, ref, change=change)
        still_open = (it.finding for it in change.entries if it.state == "open")
        paths = {place.path for finding in still_open for place in finding.places}
        merged.mark_uncleared(connection, ref.repository_id, paths)


def _with_clearance(connection: Connection, state: PullState, change: MergedChange) -> MergedChange:
    review, ledger = state.review, pulls.ledger(connection, state.record.ref)
    report = reviews.report(connection, review.id) if review and is_cleared(state) else None
    if report and report.change_key and ledger.head == change.head:
        return change.cleared_as(report, ledger)
    return change
