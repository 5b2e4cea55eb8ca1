"""The live queue, and retrying or cancelling what is in it."""

import logging
import time
from contextlib import suppress
from itertools import chain
from typing import Any, Literal

from aiohttp import web
from sqlalchemy import Connection

from app.admin import operations
from app.days import DAY
from app.jobs import listing, queue
from app.jobs.job import State
from app.pulls.jobs import REVIEW_JOB
from app.pulls.reconcile import load_status
from app.registry import JOB_TYPES
from app.settings import Settings
from app.store import dashboard, pulls
from app.store.records import PullRef
from app.store.reviews import Review
from app.web import RUNTIME
from app.web.browser import ID, page, redirect
from templates import FOLDER

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 5
_FAILURE_DAYS = 7
_PERIODIC = {name for name, kind in JOB_TYPES.items() if kind.every}
_MAX_ROWS: dict[State, int] = {"running": 100, "waiting": 50}
_MAX_FAILURES = 20

routes = web.RouteTableDef()


@routes.get("/queue")
async def show(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    found = await runtime.database.read(_read, runtime.settings)
    refresh = None if "paused" in request.query else _REFRESH_SECONDS
    response = await page("queue", refresh=refresh, did=request.query.get("did"), **found)
    response.headers["Content-Security-Policy"] += "; script-src 'self'; connect-src 'self'"
    return response


@routes.get("/queue.js")
async def script(request: web.Request) -> web.StreamResponse:
    headers = {"Content-Type": "text/javascript", "Cache-Control": "no-cache"}
    return web.FileResponse(FOLDER / "pages" / "queue.js", headers=headers)


def _read(connection: Connection, settings: Settings) -> dict[str, Any]:
    listed: dict[str, list[listing.JobSummary]] = {
        state: listing.list_jobs(connection, states=[state], limit=limit)
        for state, limit in _MAX_ROWS.items()
    }
    own = listing.list_jobs(connection, states=["waiting"], installation_id=0)
    scheduled = [job for job in own if job.kind in _PERIODIC]
    listed["waiting"] = [job for job in listed["waiting"] if job.kind not in _PERIODIC]
    failures = listing.list_failures(
        connection, time.time() - _FAILURE_DAYS * DAY, _MAX_FAILURES + 1
    )
    listed["failed"] = failures[:_MAX_FAILURES]
    counts = {it: queue.count(connection, states=[it]) for it in ("running", "waiting")}
    counts["waiting"] -= len(scheduled)
    ref_of = {
        job.id: PullRef(job.installation_id, job.repository_id, job.number)
        for job in chain(*listed.values())
    }
    known = dashboard.pulls_at(connection, ref_of.values())
    reviews = {it.job_id: it for it in dashboard.reviews_of_jobs(connection, ref_of)}
    return {
        "jobs": listed,
        "scheduled": sorted(scheduled, key=lambda job: job.due_at),
        "counts": counts,
        "failure_days": _FAILURE_DAYS,
        "more_failures": len(failures) > _MAX_FAILURES,
        "pulls": {job_id: known.get(ref) for job_id, ref in ref_of.items()},
        "reviews": reviews,
        "remedies": {
            job.id: _remedy(connection, job, reviews.get(job.id), settings)
            for job in listed["failed"]
        },
    }


def _remedy(
    connection: Connection, job: listing.JobSummary, review: Review | None, settings: Settings
) -> Literal["retry", "other", "obsolete"]:
    """`other`: it still matters, but its pull request needs something other than a retry."""
    if review is None:
        return "obsolete" if job.kind == REVIEW_JOB else "retry"
    if operations.retry_would_help(connection, review, settings):
        return "retry"
    record = pulls.get(connection, review.ref)
    return "other" if record and load_status(connection, record).review == review else "obsolete"


@routes.post(f"/jobs/{{job:{ID}}}/{{action:retry|cancel}}")
async def act(request: web.Request) -> web.Response:
    action, job_id = request.match_info["action"], int(request.match_info["job"])
    work = operations.retry if action == "retry" else operations.cancel
    # A browser shows only the answer to the second of two clicks.
    with suppress(operations.AlreadyDoneError):
        await request.app[RUNTIME].database.write(work, job_id)
        log.info("an operator asked to %s a job", action, extra={"job": job_id})
        return redirect(f"/queue?did={action}")
    return redirect(f"/queue?did={action}-before")
