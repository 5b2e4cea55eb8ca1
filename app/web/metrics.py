"""GET /metrics, for Prometheus."""

from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from app.web.admin import require_bearer
from app.web.keys import RUNTIME

routes = web.RouteTableDef()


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
