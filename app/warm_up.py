"""Loading the model's libraries, which takes a second and must not stop the event loop."""

import asyncio
import contextvars
import logging
from functools import cached_property
from importlib import import_module

from app import stall
from reviewers import llm
from reviewers.types.settings import Models

log = logging.getLogger(__name__)


class WarmUp:
    """Starts when it is first wanted, so an Action run that needs no model never pays for it."""

    def __init__(self, models: Models | None = None) -> None:
        self._models = models

    def start(self) -> asyncio.Task[None]:
        return self._loading

    async def wait(self) -> None:
        with stall.paused():
            await asyncio.shield(self._loading)

    @cached_property
    def _loading(self) -> asyncio.Task[None]:
        return asyncio.create_task(asyncio.to_thread(self._load), context=contextvars.Context())

    def _load(self) -> None:
        if self._models:
            import_module("reviewers.lenses")
            try:
                llm.warm_up(self._models)
            except ValueError as error:
                log.error("ALLY_MODEL cannot be used, so reviews will be incomplete: %s", error)
