"""Work begun early for a job that is likely to follow. Nothing depends on its outcome."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

# The job has taken the work over by then, unless it waits at its gate.
_HANDOVER_SECONDS = 0.5


class HeadStarts:
    def __init__(self, most: int = 0) -> None:
        self._most = most
        self._running: set[asyncio.Task[None]] = set()

    @contextmanager
    def beside(self, work: Callable[[], Awaitable[object]]) -> Iterator[Callable[[], None]]:
        """Run `work` beside the block, if there is room. Gives the call that lets it go on."""
        if len(self._running) >= self._most:
            yield lambda: None
            return
        task = asyncio.create_task(_attempt(work), context=contextvars.Context())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        seconds = 0.0

        def go_on() -> None:
            nonlocal seconds
            seconds = _HANDOVER_SECONDS

        try:
            yield go_on
        finally:
            asyncio.get_running_loop().call_later(seconds, task.cancel)

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


async def _attempt(work: Callable[[], Awaitable[object]]) -> None:
    try:
        await work()
    except Exception as error:
        log.debug("a head start failed: %s", error)
