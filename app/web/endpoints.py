"""Endpoints for programs: health probes, Prometheus metrics, and a sweep on request."""

from functools import partial

from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from app.github.singleflight import SingleFlight
from app.store import data_folder, kv, locks
from app.sweep.job import ended, join_sweep, why_failed
from app.web import RUNTIME
from app.web.auth import require_bearer

# /readyz is public, so concurrent requests share one probe and cannot crowd out deliveries.
_probes: SingleFlight[None] = SingleFlight()

routes = web.RouteTableDef()


@routes.get("/healthz")
async def alive(request: web.Request) -> web.Response:
    """The process is up."""
    return web.json_response({"status": "ok"})


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    """It can accept deliveries."""
    runtime = request.app[RUNTIME]
    if runtime.worker is None:
        return _not_ready("no App is set up")
    if trouble := data_folder.restore(runtime.settings, runtime.database):
        return _not_ready(trouble)
    try:
        await _probes.share(runtime, partial(runtime.database.append, kv.prove_writable))
    except (SQLAlchemyError, OSError):
        return _not_ready("the database cannot be written")
    return web.json_response({"status": "ok"})


@routes.get("/metrics")
async def scrape(request: web.Request) -> web.Response:
    require_bearer(request)
    # Loaded on first use: many servers are never scraped.
    from app.admin.metrics import exposition

    runtime = request.app[RUNTIME]
    try:
        body = await runtime.database.read(exposition, runtime.settings.concurrency)
    except SQLAlchemyError:
        raise web.HTTPServiceUnavailable(text="The database cannot be read.") from None
    return web.Response(
        body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    )


@routes.post("/sweep")
async def sweep(request: web.Request) -> web.Response:
    require_bearer(request)
    runtime = request.app[RUNTIME]
    if runtime.worker is None:
        return web.json_response({"error": "No GitHub App has been set up."}, status=503)
    job_id = await runtime.database.write_under(locks.NO_INSTALLATION, join_sweep)
    while (job := await ended(runtime.database, job_id)) is None:
        pass
    if job.state != "done":
        return web.json_response({"error": why_failed(job)}, status=502)
    return web.json_response(job.result)


def _not_ready(reason: str) -> web.Response:
    return web.json_response({"status": reason}, status=503)
