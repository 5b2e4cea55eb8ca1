"""One review: what ran, what it cost, what it found and what it dropped."""

from typing import Any, NamedTuple

from aiohttp import web
from sqlalchemy import Connection, bindparam, func, select

from app.jobs import queue
from app.store import pulls, reviews, tables
from app.store.reviews import Review
from app.store.tables import spend
from app.web.browser import page, refusal
from app.web.dashboard.query import ID
from app.web.dashboard.timeline import lay_out
from app.web.keys import RUNTIME
from reviewers.ledger import Ledger
from reviewers.types.findings import Finding
from reviewers.types.report import Report

_SPENT = select(func.count(), func.sum(spend.c.tokens), func.sum(spend.c.dollars)).where(
    spend.c.repository_id == bindparam("repository_id"),
    spend.c.number == bindparam("number"),
    spend.c.purpose == bindparam("purpose"),
)

routes = web.RouteTableDef()


class Spent(NamedTuple):
    requests: int
    tokens: int
    dollars: float


def spent(connection: Connection, review: Review) -> Spent:
    """Over every attempt, where its report knows only of the last."""
    scope = review.ref._asdict() | {"purpose": review.spec.key}
    requests, tokens, dollars = connection.execute(_SPENT, scope).one()
    return Spent(requests, int(tokens or 0), dollars or 0)


def is_moot(connection: Connection, review: Review) -> bool:
    """Its pull request has closed or has a later review, so a retry is not offered."""
    record, latest = pulls.get(connection, review.ref), reviews.latest(connection, review.ref)
    return not (record and record.pull.open) or bool(latest and latest.id > review.id)


@routes.get(f"/reviews/{{review:{ID}}}")
async def show(request: web.Request) -> web.Response:
    found = await request.app[RUNTIME].database.read(_read, int(request.match_info["review"]))
    return await page("review", **found) if found else await refusal(404, "no_review")


def _read(connection: Connection, review_id: int) -> dict[str, Any] | None:
    review = reviews.get(connection, review_id)
    record = review and pulls.get(connection, review.ref)
    if not review or not record:
        return None
    events = select(tables.reviews.c.timeline).where(tables.reviews.c.id == review_id)
    report, ledger = reviews.report(connection, review_id), pulls.ledger(connection, review.ref)
    override = record.override
    return {
        "review": review,
        "pull": record.pull,
        "override": override if override and override.head == review.spec.head else None,
        "report": report,
        "findings": _first_made(report, ledger) if report else [],
        "moot": is_moot(connection, review),
        "job": queue.get(connection, review.job_id),
        "spent": spent(connection, review),
        "timeline": lay_out(connection.scalar(events) or ()),
        "entries": {entry.id: entry for entry in ledger.entries},
        "history": reviews.history(connection, review.ref),
    }


def _first_made(report: Report, ledger: Ledger) -> list[Finding]:
    """A stored report loses the findings that people wave away, but the ledger keeps them."""
    waived = (it.finding for it in ledger.entries if it.waived and it.first_head == report.head)
    return list({it.id: it for it in (*report.findings, *waived)}.values())
