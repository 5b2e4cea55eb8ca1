"""Reserves before each request and settles after it, for requests that run side by side."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from reviewers.types.host import Meter, Settle
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage


class Purse:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()
        self._in_flight = 0
        self.spent = Usage()

    @asynccontextmanager
    async def spending(self, most: Usage, used: Callable[[], Usage]) -> AsyncIterator[None]:
        settle = await self._reserve(most)
        try:
            yield
        finally:
            await asyncio.shield(self._settle(settle, used()))

    async def _reserve(self, most: Usage) -> Settle:
        """A cap is hit only if it still refuses once the others have given back their surplus."""
        async with self._turn:
            while True:
                self._settled.clear()
                others = self._in_flight
                try:
                    settle = await self._meter.reserve(most)
                except ReviewError:
                    if not others:
                        raise
                    await self._settled.wait()
                else:
                    self._in_flight += 1
                    return settle

    async def _settle(self, settle: Settle, used: Usage) -> None:
        self.spent += used
        try:
            await settle(used)
        finally:
            self._in_flight -= 1
            self._settled.set()
