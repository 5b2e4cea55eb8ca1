"""Staying under GitHub's limits, and waiting when one is hit all the same."""

import asyncio
import random
import time
from collections import deque
from dataclasses import dataclass

from app.stall import paused


@dataclass(frozen=True)
class Limits:
    """For one installation."""

    concurrent: int = 40
    per_minute: int | None = 78
    """Comments and reviews made in any minute. GitHub allows 80. None: no limit."""
    per_hour: int | None = 490
    """GitHub allows 500."""
    attempts: int = 4
    """For a call that gets a 5xx or no answer."""
    backoff: float = 0.5
    """Seconds before the first repeat. It doubles."""
    timeout: float = 30
    cache_bytes: int = 32 * 1024**2

    async def back_off(self, failures: int) -> None:
        with paused():
            await asyncio.sleep(self.backoff * 2 ** (failures - 1) * random.uniform(0.5, 1.5))


class Hold:
    """A rate limit that one request has met, and that all the others wait out with it."""

    def __init__(self) -> None:
        self._until = 0.0

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.monotonic())

    def extend(self, seconds: float) -> None:
        self._until = max(self._until, time.monotonic() + seconds)

    async def wait(self) -> None:
        while seconds := self.seconds_left:
            with paused():
                await asyncio.sleep(seconds)


class Pacer:
    """Lets writes through in order, at once, until a sliding window is full."""

    def __init__(self, most_by_seconds: dict[float, int | None]) -> None:
        self._windows = {seconds: most for seconds, most in most_by_seconds.items() if most}
        self._sent: deque[float] = deque(maxlen=max(self._windows.values(), default=0))
        self._line = asyncio.Lock()

    def _seconds_until_room(self) -> float:
        openings = (
            self._sent[-most] + seconds - time.monotonic()
            for seconds, most in self._windows.items()
            if len(self._sent) >= most
        )
        return max(openings, default=0)

    async def wait(self) -> None:
        with paused():
            async with self._line:
                if (seconds := self._seconds_until_room()) > 0:
                    await asyncio.sleep(seconds)
                self._sent.append(time.monotonic())
