"""Letting everyone who waits for a slow job share its next run."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Ask = TypeVar("Ask")
Answer = TypeVar("Answer")


@dataclass
class _Batch(Generic[Ask, Answer]):
    task: asyncio.Task[Answer] = field(init=False)
    asks: list[Ask] = field(default_factory=list)
    waiting: int = 0


class Batches(Generic[Ask, Answer]):
    """One run at a time. A run that has begun could give a stale answer, so it is not joined
    unless the caller accepts it."""

    def __init__(self, run: Callable[[list[Ask]], Awaitable[Answer]]) -> None:
        self._run = run
        self._turn = asyncio.Lock()
        self._next: _Batch[Ask, Answer] | None = None
        self._begun: _Batch[Ask, Answer] | None = None

    async def join(self, ask: Ask, accepts: Callable[[list[Ask]], bool] | None = None) -> Answer:
        """`accepts` is given the asks of the run under way, and says whether it answers this."""
        begun = self._begun
        if begun and begun.waiting and not begun.task.done() and accepts and accepts(begun.asks):
            return await self._wait_for(begun)
        batch = self._next
        if batch is None:
            batch = self._next = _Batch()
            batch.task = asyncio.create_task(self._take_turn(batch))
        batch.asks.append(ask)
        return await self._wait_for(batch)

    async def _wait_for(self, batch: _Batch[Ask, Answer]) -> Answer:
        batch.waiting += 1
        try:
            return await asyncio.shield(batch.task)
        finally:
            batch.waiting -= 1
            if not batch.waiting and not batch.task.done():
                self._close(batch)
                batch.task.cancel()
                await asyncio.wait([batch.task])

    async def _take_turn(self, batch: _Batch[Ask, Answer]) -> Answer:
        async with self._turn:
            self._close(batch)
            self._begun = batch
            return await self._run(batch.asks)

    def _close(self, batch: _Batch[Ask, Answer]) -> None:
        if self._next is batch:
            self._next = None
