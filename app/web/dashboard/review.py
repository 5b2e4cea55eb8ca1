"""One review: what ran, what it cost, what it found and what it dropped."""

from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from app.admin.operations import why_not_retry
from app.jobs import queue
from app.pulls.reconcile import load_status
from app.store import dashboard, pulls, reviews
from app.web.browser import page, refusal
from app.web.dashboard.query import ID
from app.web.dashboard.timeline import lay_out
from app.web.keys import RUNTIME
from reviewers.ledger import Ledger
from reviewers.types.findings import Finding
from reviewers.types.report import Report

routes = web.RouteTableDef()


@routes.get(f"/reviews/{{review:{ID}}}")
async def show(request: web.Request) -> web.Response:
    found = await request.app[RUNTIME].database.read(_read, int(request.match_info["review"]))
    return await page("review", **found) if found else await refusal(404, "no_review")


def _read(connection: Connection, review_id: int) -> dict[str, Any] | None:
    review = reviews.get(connection, review_id)
    record = review and pulls.get(connection, review.ref)
    if not review or not record:
        return None
    report, ledger = reviews.report(connection, review_id), pulls.ledger(connection, review.ref)
    override = load_status(connection, record).override
    return {
        "review": review,
        "pull": record.pull,
        "override": override if override and override.head == review.spec.head else None,
        "report": report,
        "findings": _first_made(report, ledger) if report else [],
        "retryable": review.problem and not why_not_retry(connection, review),
        "job": queue.get(connection, review.job_id),
        "spent": dashboard.spent(connection, review),
        "timeline": lay_out(dashboard.timeline(connection, review_id)),
        "entries": {entry.id: entry for entry in ledger.entries},
        "history": reviews.history(connection, review.ref),
    }


def _first_made(report: Report, ledger: Ledger) -> list[Finding]:
    """A stored report loses the findings that people wave away, but the ledger keeps them."""
    waived = (it.finding for it in ledger.entries if it.waived and it.first_head == report.head)
    return list({it.id: it for it in (*report.findings, *waived)}.values())
