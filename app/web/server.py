"""The web application, and listening for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from app.runtime import Runtime
from app.settings import SettingsError
from app.web import health, metrics, pages, sweep, webhook
from app.web.guesses import Guesses
from app.web.keys import GUESSES, RUNTIME

# With the worker's own wait, this fits in the 30 seconds that Heroku gives after SIGTERM.
_SHUTDOWN_SECONDS = 3


def create_app(runtime: Runtime) -> web.Application:
    application = web.Application(client_max_size=webhook.MAX_BYTES + 1)
    application[RUNTIME] = runtime
    application[GUESSES] = Guesses()
    for routes in (webhook.routes, health.routes, sweep.routes, metrics.routes):
        application.add_routes(routes)
    pages.install(application)
    return application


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
