"""The overview: the plots, and each installation's gate."""

import logging
import time
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from app.admin import operations
from app.jobs import listing
from app.settings import MAX_CONCURRENCY
from app.store import dashboard
from app.web import browser
from app.web.browser import page, redirect
from app.web.dashboard import trends
from app.web.dashboard.query import ID
from app.web.keys import RUNTIME

log = logging.getLogger(__name__)

_BUSIEST = 20

routes = web.RouteTableDef()


async def show(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    settings, most = runtime.settings, None if request.query.get("gates") == "all" else _BUSIEST
    found = await runtime.database.read(_read, settings.concurrency, most)
    models = settings.models()
    return await page(
        "overview",
        model=models.default if models else None,
        most_slots=MAX_CONCURRENCY,
        did=request.query.get("did"),
        **found,
    )


def _read(connection: Connection, fallback: int, most: int | None) -> dict[str, Any]:
    shared, *own = listing.list_gates(connection, fallback)
    own.sort(key=lambda gate: (-gate.running - gate.waiting, gate.source != "installation"))
    return {
        "trends": trends.read(connection, time.time()),
        "shared": shared,
        "gates": own[:most],
        "installations": len(own),
        "owners": dashboard.owners(connection, (gate.installation_id for gate in own[:most])),
    }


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
