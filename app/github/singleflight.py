"""Callers who want the same thing at the same time share one call."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from app.stall import paused

T = TypeVar("T")


class SingleFlight(Generic[T]):
    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[T]] = {}

    async def share(self, key: Hashable, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Cancelling one caller leaves the call running for the others."""
        if key not in self._running:
            self._running[key] = asyncio.create_task(call())
            self._running[key].add_done_callback(lambda _: self._finish(key))
        # Another job's call may be waiting for a rate limit, which is not a stall of this one.
        with paused():
            return await asyncio.shield(self._running[key])

    def _finish(self, key: Hashable) -> None:
        task = self._running.pop(key)
        if not task.cancelled():
            task.exception()  # Or asyncio logs it as never retrieved, if every caller has left.
