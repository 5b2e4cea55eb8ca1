"""What the models cost in a day, a week or a month: as a page, and as CSV."""

import asyncio
import csv
import io
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from aiohttp import web
from sqlalchemy import Connection

from app.days import day_of
from app.store import costs, dashboard, metrics
from app.store.costs import UNKNOWN_MODEL, UNKNOWN_REPOSITORY, Total
from app.web import RUNTIME
from app.web.browser import page, refusal
from app.web.dashboard.axes import Axis
from app.web.dashboard.breakdown import COUNTED, Breakdown, estimated
from app.web.dashboard.periods import LENGTHS, Length, Period, date_of
from templates import phrase

_MAX_ROWS = 40
_YEARS = range(1971, 9999)
_HEADINGS = ("date", "repository", "model", "for", "requests", "tokens", "cost_dollars")
_ESTIMATES = ("estimated_tokens", "estimated_dollars")
# A spreadsheet takes `=1+1` or `-x/y` for a formula, and `1/2` or `may/2` for a date.
_NOT_TEXT = re.compile(r"[^a-z]|[a-z]{3,9}[-/ ][-/ 0-9]+$", re.IGNORECASE)

routes = web.RouteTableDef()


@dataclass(frozen=True, slots=True)
class Filter:
    length: Length
    day: date
    repository: str

    @property
    def period(self) -> Period:
        return Period.around(self.length, self.day)

    def repository_ids(self, connection: Connection) -> list[int] | None:
        return (
            dashboard.repositories_named(connection, self.repository) if self.repository else None
        )


class Day(NamedTuple):
    start: date
    dollars: float
    tokens: int


@routes.get("/spend")
async def show(request: web.Request) -> web.Response:
    if (wanted := _filter(request.query)) is None:
        return await refusal(400, "no_period")
    found = await request.app[RUNTIME].database.read(_read, wanted)
    return await page("spend", wanted=wanted, lengths=LENGTHS, today=_today(), **found)


@routes.get("/spend.csv")
async def download(request: web.Request) -> web.Response:
    if (wanted := _filter(request.query)) is None:
        return await refusal(400, "no_period")
    totals, names = await request.app[RUNTIME].database.read(_read_in_full, wanted)
    name = f"ally-spend-{wanted.period.first}-{wanted.period.length}.csv"
    return web.Response(
        body=await asyncio.to_thread(as_csv, totals, names),
        content_type="text/csv",
        charset="utf-8",
        headers={
            "Content-Disposition": f'attachment; filename="{name}"',
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        },
    )


def _today() -> date:
    return date_of(day_of(time.time()))


def _filter(query: Mapping[str, str]) -> Filter | None:
    typed = {it: query.get(it, "").strip() for it in ("period", "date", "repository")}
    length = next((it for it in LENGTHS if it == (typed["period"].lower() or "month")), None)
    with suppress(ValueError):
        day = date.fromisoformat(typed["date"]) if typed["date"] else _today()
        if length and day.year in _YEARS:
            return Filter(length, day, typed["repository"])
    return None


def _read(connection: Connection, wanted: Filter) -> dict[str, Any]:
    days, ids = wanted.period.days, wanted.repository_ids(connection)
    by_day = costs.totals(connection, days, ids, "day")
    rest = [*costs.unattributed(connection, days, by_day)] if ids is None else []
    by_day += rest
    by_source = costs.totals(connection, days, ids, "repository_id", "model")
    by_source += (it._replace(key=(UNKNOWN_REPOSITORY, UNKNOWN_MODEL)) for it in rest)
    breakdown = Breakdown(by_day)
    sources = breakdown.largest(by_source, lambda key: key[:1], _MAX_ROWS)
    models_of = defaultdict(set)
    for (repository_id, model), kind, _ in by_source:
        if kind in COUNTED:
            models_of[repository_id].add(model)
    daily = {row.key[0]: row for row in breakdown.by_key(by_day) if row.key}
    plotted = [
        Day(date_of(it), *((daily[it].dollars, daily[it].tokens) if it in daily else (0, 0)))
        for it in days
    ]
    return {
        "matches": ids,
        "total": breakdown.total,
        "digits": breakdown.digits,
        "sources": sources,
        "models_of": models_of,
        "models": breakdown.largest(by_source, lambda key: key[1:], _MAX_ROWS),
        "daily": {date_of(day): row for day, row in daily.items()},
        "plotted": plotted,
        "axis": Axis.for_spending(plotted),
        "names": _names(connection, (it.key[0] for it in sources if it.key)),
        "estimated": estimated(by_day),
        "unsettled": costs.unsettled(connection, days, ids),
        "lenses": metrics.lens_outcomes_in(connection, days, ids),
    }


def _read_in_full(connection: Connection, wanted: Filter) -> tuple[list[Total], dict[int, str]]:
    days, ids = wanted.period.days, wanted.repository_ids(connection)
    totals = costs.totals(connection, days, ids, "day", "repository_id", "model")
    if ids is None:
        rest = costs.unattributed(connection, days, [it._replace(key=it.key[:1]) for it in totals])
        totals += (it._replace(key=(*it.key, UNKNOWN_REPOSITORY, UNKNOWN_MODEL)) for it in rest)
    return totals, _names(connection, (it.key[1] for it in totals))


def _names(connection: Connection, ids: Iterable[int]) -> dict[int, str]:
    return {key: it.full_name for key, it in dashboard.repositories_by_id(connection, ids).items()}


def as_csv(totals: Iterable[Total], names: Mapping[int, str]) -> bytes:
    """With a byte order mark, without which Excel does not read UTF-8."""
    no_repository, no_model = (
        phrase("pages/parts.html", f"unknown_{it}") for it in ("repository", "model")
    )
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow((*_HEADINGS, *_ESTIMATES))
    for (day, repository_id, model), kind, amount in sorted(totals):
        about = (names.get(repository_id, no_repository), model or no_model, kind)
        # A small float would be written with an exponent.
        used, nothing = (amount.tokens, Decimal(f"{amount.dollars:.6f}")), (0, 0)
        figures = (*nothing, *used) if kind == "estimated" else (*used, *nothing)
        writer.writerow((date_of(day), *map(_as_text, about), amount.requests, *figures))
    return text.getvalue().encode("utf-8-sig")


def _as_text(name: str) -> str:
    return f"'{name}" if _NOT_TEXT.match(name) else name
