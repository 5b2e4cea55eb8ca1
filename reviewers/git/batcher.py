"""Serving many concurrent requests with few runs of one slow operation."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass
class _Batch(Generic[_Item, _Result]):
    task: asyncio.Task[_Result] = field(init=False)
    requests: list[_Item] = field(default_factory=list)
    waiting: int = 0


class Batcher(Generic[_Item, _Result]):
    """Runs one batch at a time. Requests that arrive meanwhile make up the next.

    A running batch could give a stale result, so a caller joins it only by choice.
    """

    def __init__(self, run: Callable[[list[_Item]], Awaitable[_Result]]) -> None:
        self._run = run
        self._lock = asyncio.Lock()
        self._next: _Batch[_Item, _Result] | None = None
        self._running: _Batch[_Item, _Result] | None = None

    async def join(
        self, request: _Item, accepts: Callable[[list[_Item]], bool] | None = None
    ) -> _Result:
        """`accepts` is given the running batch's requests, and says whether to share its result."""
        running = self._running
        if (
            running
            and running.waiting
            and not running.task.done()
            and accepts
            and accepts(running.requests)
        ):
            return await self._wait_for(running)
        batch = self._next
        if batch is None:
            batch = self._next = _Batch()
            batch.task = asyncio.create_task(self._run_batch(batch))
        batch.requests.append(request)
        return await self._wait_for(batch)

    async def _wait_for(self, batch: _Batch[_Item, _Result]) -> _Result:
        batch.waiting += 1
        try:
            return await asyncio.shield(batch.task)
        finally:
            batch.waiting -= 1
            if not batch.waiting and not batch.task.done():
                self._close(batch)
                batch.task.cancel()
                await asyncio.wait([batch.task])

    async def _run_batch(self, batch: _Batch[_Item, _Result]) -> _Result:
        async with self._lock:
            self._close(batch)
            self._running = batch
            return await self._run(batch.requests)

    def _close(self, batch: _Batch[_Item, _Result]) -> None:
        if self._next is batch:
            self._next = None
