"""The list of reviews: newest first, filtered, a page at a time."""

from collections.abc import Mapping
from typing import Any, get_args

from aiohttp import web
from sqlalchemy import Connection

from app.store import dashboard, reviews
from app.store.reviews import Status
from app.web.browser import page
from app.web.dashboard.query import whole_number
from app.web.keys import RUNTIME
from reviewers.types.report import Verdict

PAGE = 25
# A verdict is `overridden` on the check alone: the review keeps what it found.
_VERDICTS = [it for it in get_args(Verdict) if it != "overridden"]
_STATUSES = [it for it in get_args(Status) if it != "done"]

routes = web.RouteTableDef()


@routes.get("/reviews")
async def show(request: web.Request) -> web.Response:
    typed = {it: request.query.get(it, "").strip() for it in ("repository", "number", "outcome")}
    filters = {name: value for name, value in typed.items() if value}
    before, after = (whole_number(request.query.get(it, "")) for it in ("before", "after"))
    found = await request.app[RUNTIME].database.read(_read, filters, before, after)
    return await page("reviews", filters=filters, outcomes=_VERDICTS + _STATUSES, **found)


def _read(
    connection: Connection, filters: Mapping[str, str], before: int | None, after: int | None
) -> dict[str, Any]:
    wanted: dict[str, Any] = {"repository": filters.get("repository")}
    # A malformed number or an unknown outcome matches no review.
    if "number" in filters:
        wanted["number"] = whole_number(filters["number"].removeprefix("#")) or 0
    if (outcome := filters.get("outcome")) in _VERDICTS:
        wanted["verdict"] = outcome
    elif outcome:
        wanted["status"] = outcome if outcome in _STATUSES else "unknown"
    shown, more = dashboard.review_page(connection, PAGE, before=before, after=after, **wanted)
    return {
        "reviews": shown,
        "reports": {it.id: reviews.report(connection, it.id) for it in shown},
        "spent": {it.id: dashboard.spent(connection, it) for it in shown},
        "pulls": dashboard.pulls_at(connection, (it.ref for it in shown)),
        "newer": more if after is not None else before is not None,
        "older": more or after is not None,
    }
