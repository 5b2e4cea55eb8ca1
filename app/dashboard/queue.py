"""The live queue, and retrying or cancelling what is in it."""

import logging
from typing import Any

from aiohttp import web
from sqlalchemy import Connection, func, select

from app.dashboard import places
from app.dashboard.query import ID
from app.jobs.job import Place, State
from app.jobs.queue import UNFINISHED
from app.operate import jobs
from app.store import tables
from app.web.browser import page, redirect
from app.web.keys import RUNTIME

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 5
_MOST: dict[State, int] = {"running": 100, "waiting": 50, "failed": 20}

routes = web.RouteTableDef()


@routes.get("/queue")
async def show(request: web.Request) -> web.Response:
    found = await request.app[RUNTIME].database.read(_read)
    refresh = None if "paused" in request.query else _REFRESH_SECONDS
    response = await page("queue", refresh=refresh, did=request.query.get("did"), **found)
    if refresh:
        response.headers["Refresh"] = f"{refresh}; url=/queue"
    return response


def _read(connection: Connection) -> dict[str, Any]:
    listed = {
        state: jobs.list_jobs(connection, states=[state], limit=most)
        for state, most in _MOST.items()
    }
    place_of = {
        job.id: Place(job.installation_id, job.repository_id, job.number)
        for some in listed.values()
        for job in some
    }
    pulls = places.pulls_at(connection, place_of.values())
    reviews = select(tables.reviews.c.job_id, tables.reviews.c.id)
    counts = select(tables.jobs.c.state, func.count()).where(UNFINISHED)
    return {
        "jobs": listed,
        "counts": dict(connection.execute(counts.group_by(tables.jobs.c.state)).all()),
        "pulls": {job_id: pulls.get(place) for job_id, place in place_of.items()},
        "reviews": dict(
            connection.execute(reviews.where(tables.reviews.c.job_id.in_(place_of))).all()
        ),
    }


@routes.post(f"/jobs/{{job:{ID}}}/{{action:retry|cancel}}")
async def act(request: web.Request) -> web.Response:
    action, job_id = request.match_info["action"], int(request.match_info["job"])
    work = jobs.retry if action == "retry" else jobs.cancel
    await request.app[RUNTIME].database.write(work, job_id)
    log.info("an operator asked to %s a job", action, extra={"job": job_id})
    return redirect(f"/queue?did={action}")
