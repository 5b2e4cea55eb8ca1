"""The overview: time to review, spend, findings fixed against dismissed, and each gate."""

import logging
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from app.admin import operations
from app.days import day_of, start_of
from app.jobs import listing
from app.settings import MAX_CONCURRENCY
from app.store import dashboard, metrics
from app.store.metrics import Outcomes
from app.web import RUNTIME, browser
from app.web.browser import ID, page, redirect
from app.web.dashboard.axes import Axis
from app.web.dashboard.checklist import CHECKLIST

log = logging.getLogger(__name__)

DAYS = 30
_ROUND_SECONDS = (2, 4, 10, 20, 40, 60, 80, 120, 240, 360, 600, 1200, 2400, 7200, 14_400, 43_200)

_BUSIEST = 20

routes = web.RouteTableDef()


@dataclass(frozen=True, slots=True)
class Figures:
    """Of one day, or of all the days together."""

    start: datetime
    reviews: int
    median: float
    slow: float
    """Nine in ten reviews took no longer."""
    dollars: float
    tokens: int


@dataclass(frozen=True, slots=True)
class Trends:
    days: list[Figures]
    total: Figures
    lenses: list[Outcomes]

    @property
    def every_lens(self) -> Outcomes:
        return Outcomes(
            "", sum(it.fixed for it in self.lenses), sum(it.dismissed for it in self.lenses)
        )

    @property
    def spending_axis(self) -> Axis:
        return Axis.for_spending(self.days)

    @property
    def top_seconds(self) -> float:
        most = max(day.slow for day in self.days)
        return next((top for top in _ROUND_SECONDS if top >= most), most)


async def show(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    settings, most = runtime.settings, None if request.query.get("gates") == "all" else _BUSIEST
    found = await runtime.database.read(_read, settings.concurrency, most)
    models = settings.models()
    return await page(
        "overview",
        model=models.default if models else None,
        checked=await request.app[CHECKLIST].read(),
        max_slots=MAX_CONCURRENCY,
        did=request.query.get("did"),
        **found,
    )


@routes.post(f"/gates/{{installation:{ID}}}")
async def change_limit(request: web.Request) -> web.Response:
    database, form = request.app[RUNTIME].database, await browser.form(request)
    installation_id = int(request.match_info["installation"])
    limit = None if "reset" in form else operations.parse_limit(form.get("limit", ""))
    if limit is None:
        await database.write(operations.reset_limit, installation_id)
    else:
        await database.write(operations.set_limit, limit, installation_id)
    log.info("a limit was changed", extra={"installation_id": installation_id, "limit": limit})
    return redirect("/?did=limit#gates")


def _read(connection: Connection, fallback: int, most: int | None) -> dict[str, Any]:
    shared, *own = listing.list_gates(connection, fallback)
    own.sort(key=lambda gate: (-gate.running - gate.waiting, gate.source != "installation"))
    return {
        "trends": read_trends(connection, time.time()),
        "shared": shared,
        "gates": own[:most],
        "installations": len(own),
        "owners": dashboard.owners(connection, (gate.installation_id for gate in own[:most])),
    }


def read_trends(connection: Connection, now: float) -> Trends:
    first = day_of(now) - DAYS + 1
    times = metrics.read(connection, "seconds", first)
    spend = metrics.read(connection, "spend", first)
    days = [_figures(it, times.get(it, {}), spend.get(it, {})) for it in range(first, first + DAYS)]
    total = _figures(first, _sum(times), _sum(spend))
    return Trends(days, total, metrics.lens_outcomes(connection))


def _sum(days: Mapping[int, Mapping[str, float]]) -> Mapping[str, float]:
    total: Counter[str] = Counter()
    for amounts in days.values():
        total.update(amounts)
    return total


def _figures(day: int, times: Mapping[str, float], spend: Mapping[str, float]) -> Figures:
    counts = sorted((float(seconds), count) for seconds, count in times.items())
    reviews = sum(times.values())

    def quantile(share: float) -> float:
        running = zip(counts, accumulate(count for _, count in counts), strict=True)
        return next((seconds for (seconds, _), seen in running if seen >= share * reviews), 0)

    return Figures(
        start=datetime.fromtimestamp(start_of(day), UTC),
        reviews=int(reviews),
        median=quantile(0.5),
        slow=quantile(0.9),
        dollars=spend.get("dollars", 0),
        tokens=int(spend.get("tokens", 0)),
    )
