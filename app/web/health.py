"""GET /healthz says that the process is up, and GET /readyz that it can take deliveries."""

from functools import partial

from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from app.github.singleflight import SingleFlight
from app.store import kv
from app.store.outage import disk_is_full
from app.web.keys import RUNTIME

routes = web.RouteTableDef()
# Anyone may ask, so those who ask together share one probe, and cannot crowd out deliveries.
_probes: SingleFlight[None] = SingleFlight()


@routes.get("/healthz")
async def alive(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    if runtime.worker is None:
        return _not_ready("no App is set up")
    try:
        if disk_is_full(runtime.settings.data_dir):
            return _not_ready("the disk is full")
        await _probes.share(runtime, partial(runtime.database.append, kv.prove_writable))
    except (SQLAlchemyError, OSError):
        return _not_ready("the database cannot be written")
    return web.json_response({"status": "ok"})


def _not_ready(reason: str) -> web.Response:
    return web.json_response({"status": reason}, status=503)
