"""POST /sweep, for an outside scheduler."""

from aiohttp import web

from app.store import locks
from app.sweep.requests import ended, join_sweep, why_failed
from app.web.admin import require_bearer
from app.web.keys import RUNTIME

routes = web.RouteTableDef()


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
