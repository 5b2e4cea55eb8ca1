"""What maintainers asked Ally to remember, and forgetting it."""

import logging
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from app.store import dashboard, notes
from app.web import RUNTIME
from app.web.browser import ID, page, redirect, whole_number

log = logging.getLogger(__name__)

_REPOSITORIES_A_PAGE = 10

routes = web.RouteTableDef()


@routes.get("/notes")
async def show(request: web.Request) -> web.Response:
    name = request.query.get("repository", "").strip()
    after = whole_number(request.query.get("after", "")) or 0
    found = await request.app[RUNTIME].database.read(_read, name, after)
    return await page("notes", name=name, after=after, did=request.query.get("did"), **found)


def _read(connection: Connection, name: str, after: int) -> dict[str, Any]:
    ids = dashboard.repositories_with_notes(connection, name, after, _REPOSITORIES_A_PAGE + 1)
    shown = ids[:_REPOSITORIES_A_PAGE]
    return {
        "notes": {it: notes.of_repository(connection, it) for it in shown},
        "repositories": dashboard.repositories_by_id(connection, shown),
        "more_after": shown[-1] if ids != shown else None,
    }


@routes.post(f"/notes/{{repository:{ID}}}/{{note:{ID}}}/forget")
async def forget(request: web.Request) -> web.Response:
    repository_id, note_id = (int(request.match_info[it]) for it in ("repository", "note"))
    found = await request.app[RUNTIME].database.write(notes.forget, repository_id, note_id)
    if found:
        log.info("a note was forgotten", extra={"repository_id": repository_id, "note": note_id})
    view = {it: request.query[it] for it in ("repository", "after") if it in request.query}
    back = request.rel_url.with_path("/notes").with_query(view | {"did": "forget"})
    return redirect(str(back))
