"""One review: what ran, what it cost, what it found and what it dropped."""

from typing import Any, NamedTuple

from aiohttp import web
from sqlalchemy import Connection, bindparam, func, select

from app.dashboard.query import ID
from app.dashboard.timeline import lay_out
from app.jobs import queue
from app.store import pulls, reviews, tables
from app.store.reviews import Review
from app.store.tables import spend
from app.web.browser import page, refusal
from app.web.keys import RUNTIME
from reviewers.report import Report

_SPENT = select(func.count(), func.sum(spend.c.tokens), func.sum(spend.c.dollars)).where(
    spend.c.repository_id == bindparam("repository_id"),
    spend.c.number == bindparam("number"),
    spend.c.purpose == bindparam("purpose"),
)

routes = web.RouteTableDef()


class Spent(NamedTuple):
    requests: int = 0
    tokens: int = 0
    dollars: float = 0


def spent(connection: Connection, review: Review, report: Report | None) -> Spent:
    """The meter saw every attempt. Once its rows are pruned, the report knows of the last."""
    scope = review.place._asdict() | {"purpose": review.order.key}
    requests, tokens, dollars = connection.execute(_SPENT, scope).one()
    if requests:
        return Spent(requests, int(tokens), dollars)
    if report:
        return Spent(report.usage.requests, report.usage.tokens, report.usage.cost or 0)
    return Spent()


@routes.get(f"/reviews/{{review:{ID}}}")
async def show(request: web.Request) -> web.Response:
    found = await request.app[RUNTIME].database.read(_read, int(request.match_info["review"]))
    return await page("review", **found) if found else await refusal(404, "no_review")


def _read(connection: Connection, review_id: int) -> dict[str, Any] | None:
    review = reviews.get(connection, review_id)
    record = review and pulls.get(connection, review.place)
    if not review or not record:
        return None
    report = reviews.report(connection, review_id)
    events = select(tables.reviews.c.timeline).where(tables.reviews.c.id == review_id)
    override = record.override
    return {
        "review": review,
        "pull": record.pull,
        "override": override if override and override.head == review.order.head else None,
        "report": report,
        "job": queue.get(connection, review.job_id),
        "spent": spent(connection, review, report),
        "timeline": lay_out(connection.scalar(events) or ()),
        "entries": {entry.id: entry for entry in pulls.ledger(connection, review.place).entries},
        "history": reviews.history(connection, review.place),
    }
