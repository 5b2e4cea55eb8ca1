"""The routes that a browser visits, each behind its guards."""

import asyncio
import logging

from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from app.admin.operations import RefusedError
from app.store.outage import is_outage
from app.web import browser
from app.web.browser import Handler
from app.web.dashboard import listing, notes, overview, queue, review, session
from app.web.keys import RUNTIME
from app.web.setup import pages as setup

log = logging.getLogger(__name__)

DASHBOARD = [
    *overview.routes,
    *queue.routes,
    *listing.routes,
    *review.routes,
    *notes.routes,
    web.post("/sign-out", session.sign_out),
]


def install(application: web.Application) -> None:
    application[setup.CONVERTING] = asyncio.Lock()
    application.router.add_get("/style.css", _stylesheet)
    for route in (web.get("/", _home), *setup.routes, *session.routes, *DASHBOARD):
        assert isinstance(route, web.RouteDef)
        handler: Handler = route.handler
        if route in DASHBOARD:
            handler = session.operators_only(handler)
        guarded = browser.own_forms_only(_explaining(handler))
        application.add_routes([web.route(route.method, route.path, guarded, **route.kwargs)])


async def _home(request: web.Request) -> web.StreamResponse:
    if request.app[RUNTIME].credentials is None:
        return await setup.welcome(request)
    return await session.operators_only(overview.show)(request)


async def _stylesheet(request: web.Request) -> web.Response:
    """Pages link to it by its version, so it can be kept for good."""
    text, version = browser.stylesheet()
    keep = "max-age=31536000, immutable" if request.query.get("v") == version else "no-cache"
    return web.Response(
        body=text, content_type="text/css", charset="utf-8", headers={"Cache-Control": keep}
    )


def _explaining(handler: Handler) -> Handler:
    async def explained(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except RefusedError as error:
            back = "/queue" if request.path.startswith("/jobs/") else "/#gates"
            return await browser.page("refused", status=409, reason=str(error), back=back)
        except SQLAlchemyError as error:
            if not is_outage(error):
                raise
            log.error("a page could not use the database: %s", error)
            return await browser.refusal(503, "storage")

    return explained
