"""The transactions that settle or reopen a finding between reviews."""

from sqlalchemy import Connection

from app.pulls.jobs import supersede_reports
from app.pulls.reconcile import reconcile, void_verdicts
from app.store import pulls, reviews
from app.store.records import PullRef, ReviewRequest
from reviewers.ledger import FixLocation, Ledger, State, with_settlements
from templates import phrase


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


def reopen(connection: Connection, ref: PullRef, finding_id: str, by: str, at: float) -> Ledger:
    """Undo a settlement. No earlier verdict stands, and a new review derives the next one."""
    evidence = phrase("report/evidence.md", "reopened", by=by)

    def reopened(ledger: Ledger) -> Ledger:
        return ledger.reopen(finding_id, by, evidence).uphold(finding_id, by, at)

    ledger = reopened(pulls.ledger(connection, ref))
    pulls.save_ledger(connection, ref, ledger)
    void_verdicts(connection, ref, reopened)
    record = pulls.require(connection, ref)
    reconcile(connection, record, ReviewRequest(by=by, maintainer=True))
    return ledger


def uphold(connection: Connection, ref: PullRef, finding_id: str, by: str, at: float) -> None:
    """Reopen what is not settled. Only the report's copy of the ledger has to change."""
    pulls.save_ledger(connection, ref, pulls.ledger(connection, ref).uphold(finding_id, by, at))
    supersede_reports(connection, ref)
