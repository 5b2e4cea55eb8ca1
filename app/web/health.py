"""GET /healthz says that the process is up, and GET /readyz that it can take deliveries."""

from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from app.store import facts
from app.web.keys import RUNTIME

routes = web.RouteTableDef()


@routes.get("/healthz")
async def alive(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    if runtime.worker is None:
        return web.json_response({"status": "no App is set up"}, status=503)
    try:
        await runtime.database.append(facts.prove_writable)
    except (SQLAlchemyError, OSError):
        return web.json_response({"status": "the database cannot be written"}, status=503)
    return web.json_response({"status": "ok"})
