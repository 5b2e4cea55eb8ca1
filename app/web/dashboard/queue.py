"""The live queue, and retrying or cancelling what is in it."""

import logging
from itertools import chain
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from app.admin import operations
from app.jobs import listing, queue
from app.jobs.job import State
from app.registry import JOB_TYPES
from app.store import dashboard
from app.store.records import PullRef
from app.web import RUNTIME
from app.web.browser import ID, page, redirect

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 5
_PERIODIC = {name for name, kind in JOB_TYPES.items() if kind.every}
_MAX_ROWS: dict[State, int] = {"running": 100, "waiting": 50, "failed": 20}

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
    listed: dict[str, list[listing.JobSummary]] = {
        state: listing.list_jobs(connection, states=[state], limit=limit)
        for state, limit in _MAX_ROWS.items()
    }
    own = listing.list_jobs(connection, states=["waiting"], installation_id=0)
    scheduled = [job for job in own if job.kind in _PERIODIC]
    listed["waiting"] = [job for job in listed["waiting"] if job.kind not in _PERIODIC]
    counts = {it: queue.count(connection, states=[it]) for it in ("running", "waiting")}
    counts["waiting"] -= len(scheduled)
    ref_of = {
        job.id: PullRef(job.installation_id, job.repository_id, job.number)
        for job in chain(*listed.values())
    }
    pulls = dashboard.pulls_at(connection, ref_of.values())
    found = dashboard.reviews_of_jobs(connection, ref_of)
    return {
        "jobs": listed,
        "scheduled": sorted(scheduled, key=lambda job: job.due_at),
        "counts": counts,
        "pulls": {job_id: pulls.get(ref) for job_id, ref in ref_of.items()},
        "reviews": {it.job_id: it.id for it in found},
        "obsolete": {
            it.job_id for it in found if not it.pending and operations.why_not_retry(connection, it)
        },
    }


@routes.post(f"/jobs/{{job:{ID}}}/{{action:retry|cancel}}")
async def act(request: web.Request) -> web.Response:
    action, job_id = request.match_info["action"], int(request.match_info["job"])
    work = operations.retry if action == "retry" else operations.cancel
    await request.app[RUNTIME].database.write(work, job_id)
    log.info("an operator asked to %s a job", action, extra={"job": job_id})
    return redirect(f"/queue?did={action}")
