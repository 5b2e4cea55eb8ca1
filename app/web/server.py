"""The web application: its routes, the guards around its pages, and listening."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from app.admin.operations import RefusedError
from app.runtime import Runtime
from app.settings import SettingsError
from app.store.outage import is_outage
from app.web import RUNTIME, browser, endpoints, webhook
from app.web.auth import GUESSES, GuessLimiter
from app.web.browser import Handler
from app.web.dashboard import notes, overview, pulls, queue, reviews, session, spend
from app.web.dashboard.checklist import CHECKLIST, Checklist
from app.web.setup import pages as setup

log = logging.getLogger(__name__)

_DASHBOARD = [
    *overview.routes,
    *pulls.routes,
    *queue.routes,
    *spend.routes,
    *reviews.routes,
    *notes.routes,
    web.post("/sign-out", session.sign_out),
]

# Leaves the worker time to hand its jobs back, within the process's limit for stopping.
_SHUTDOWN_SECONDS = 3


@asynccontextmanager
async def listening(runtime: Runtime) -> AsyncIterator[int]:
    """Gives the port, which the system chooses when PORT is 0."""
    host, port = runtime.settings.host, runtime.settings.port
    runner = web.AppRunner(create_app(runtime), access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            reason = f"Cannot listen on ALLY_HOST {host} and PORT {port}: {error.strerror}."
            raise SettingsError(reason) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def create_app(runtime: Runtime) -> web.Application:
    application = web.Application(client_max_size=webhook.MAX_BYTES + 1)
    application[RUNTIME] = runtime
    application[GUESSES] = GuessLimiter()
    application[setup.CONVERTING] = asyncio.Lock()
    application[CHECKLIST] = Checklist(runtime)
    application.on_cleanup.append(application[CHECKLIST].forget)
    application.add_routes([*webhook.routes, *endpoints.routes, web.get("/style.css", _stylesheet)])
    _add_pages(application)
    return application


def _add_pages(application: web.Application) -> None:
    for route in (web.get("/", _home), *setup.routes, *session.routes, *_DASHBOARD):
        assert isinstance(route, web.RouteDef)
        handler: Handler = route.handler
        if route in _DASHBOARD:
            handler = session.operators_only(handler)
        guarded = browser.own_forms_only(_with_error_pages(handler))
        application.add_routes([web.route(route.method, route.path, guarded, **route.kwargs)])


async def _home(request: web.Request) -> web.StreamResponse:
    if request.app[RUNTIME].credentials is None:
        return await setup.welcome(request)
    return await session.operators_only(overview.show)(request)


async def _stylesheet(request: web.Request) -> web.Response:
    """Pages link to it by its version, so it can be cached for ever."""
    text, version = browser.stylesheet()
    keep = "max-age=31536000, immutable" if request.query.get("v") == version else "no-cache"
    return web.Response(
        body=text, content_type="text/css", charset="utf-8", headers={"Cache-Control": keep}
    )


def _with_error_pages(handler: Handler) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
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

    return handle
