"""Running as a server or a worker until told to stop."""

import asyncio
import logging
import os
import signal
import sys
import threading
from contextlib import AsyncExitStack

from app import heap, logs
from app.credentials import Credentials, find_credentials
from app.heroku import require_persistent_storage
from app.runtime import Runtime
from app.settings import Settings, SettingsError
from app.web.server import listening
from app.web.setup.session import print_link

log = logging.getLogger(__name__)

# By default, Docker kills a process ten seconds after SIGTERM.
_STOP_SECONDS = 9


async def run(settings: Settings, *, web: bool, reviews: bool) -> None:
    logs.configure(settings.log_level)
    require_persistent_storage(settings)
    # The database's threads need the interpreter back after every statement.
    sys.setswitchinterval(0.0002)
    credentials = _require_credentials(settings, web=web)
    stop = asyncio.Event()
    runtime = Runtime(settings, reviews=reviews)

    def on_signal() -> None:
        stop.set()
        # In a thread, since the wait for the database's threads outlasts the event loop.
        deadline = threading.Timer(_STOP_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()
        # At once: the same signal may have ended a job's child process, which is no failure.
        if runtime.worker:
            runtime.worker.halt()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(runtime)
        if credentials:
            await runtime.connect(credentials)
        if web:
            port = await stack.enter_async_context(listening(runtime))
            log.info("listening on port %d", port, extra={"port": port})
            if credentials is None:
                print_link(runtime, port)
        log.info("started", extra={"model": settings.model or "none", "reviews": reviews})
        if runtime.services:
            runtime.services.warm_up.start().add_done_callback(lambda _: heap.collect_sooner())
        await stop.wait()
        log.info("stopping")


def _exit_now() -> None:
    log.warning("exiting without a clean stop; unfinished jobs will be recovered")
    os._exit(0)


def _require_credentials(settings: Settings, *, web: bool) -> Credentials | None:
    """A server may start with none, and offer set-up."""
    credentials = find_credentials(settings)
    if credentials is None:
        if not web:
            raise SettingsError("ALLY_APP_ID and ALLY_PRIVATE_KEY must be set for a worker.")
    elif web and not (credentials.webhook_secret or credentials.applied_to(settings).poll):
        raise SettingsError("ALLY_WEBHOOK_SECRET must be set: unsigned webhooks are not accepted.")
    return credentials
