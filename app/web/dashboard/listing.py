"""The list of reviews: newest first, filtered, a page at a time."""

from collections.abc import Mapping
from typing import Any, get_args

from aiohttp import web
from sqlalchemy import ColumnElement, Connection, false, select

from app.store import reviews
from app.store.reviews import Status
from app.store.tables import reviews as table
from app.web.browser import page
from app.web.dashboard import places
from app.web.dashboard.query import whole_number
from app.web.dashboard.review import spent
from app.web.keys import RUNTIME
from reviewers.types.report import Verdict

PAGE = 25
# A verdict is `overridden` on the check alone: the review keeps what it found.
_VERDICTS = [it for it in get_args(Verdict) if it != "overridden"]
_STATUSES = [it for it in get_args(Status) if it != "done"]
_MAX_NUMBER = 2**31 - 1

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
    """Pages are marked by id, so the last is as quick as the first and new reviews shift none."""
    matching = select(table.c.id).where(*_conditions(connection, filters)).limit(PAGE + 1)
    if after is not None:
        matching = matching.where(table.c.id > after).order_by(table.c.id)
    else:
        matching = matching.order_by(table.c.id.desc())
        matching = matching if before is None else matching.where(table.c.id < before)
    ids = list(connection.scalars(matching))
    more = len(ids) > PAGE
    shown = sorted(reviews.find(connection, table.c.id.in_(ids[:PAGE])), key=lambda it: -it.id)
    return {
        "reviews": shown,
        "reports": {it.id: reviews.report(connection, it.id) for it in shown},
        "spent": {it.id: spent(connection, it) for it in shown},
        "pulls": places.pulls_at(connection, (it.ref for it in shown)),
        "newer": more if after is not None else before is not None,
        "older": more or after is not None,
    }


def _conditions(connection: Connection, filters: Mapping[str, str]) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if name := filters.get("repository"):
        conditions.append(table.c.repository_id.in_(places.named(connection, name)))
    if typed := filters.get("number"):
        number = whole_number(typed.removeprefix("#"))
        conditions.append(table.c.number == number if number and number <= _MAX_NUMBER else false())
    if outcome := filters.get("outcome"):
        column = table.c.verdict if outcome in _VERDICTS else table.c.status
        conditions.append(column == outcome if outcome in _VERDICTS + _STATUSES else false())
    return conditions
