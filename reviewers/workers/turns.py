"""Who uses the processor next: installations take turns, and so do the reviews of each."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager

from reviewers.workers.budget import Budget

_USABLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# A small container often sees every core of its host, and has no memory for as many workers.
CORES = min(_USABLE or 1, 8)


class Turns:
    """One review may fill every core. Another does not wait for it, but starts beside it.

    Only `most` turns run at once, and one installation can take no more than half of them.
    """

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self.most = 2 * (cores + 1)
        self._lock = threading.Lock()
        self._running: list[Budget] = []
        # Both levels are in the order of their next turn.
        self._waiting: dict[int, dict[Budget, deque[Future[None]]]] = {}

    @asynccontextmanager
    async def take(self, budget: Budget, *, urgent: bool = False) -> AsyncIterator[None]:
        """An urgent turn comes before its own review's other turns."""
        turn = Future[None]()
        with self._lock:
            line = self._waiting.setdefault(budget.owner, {}).setdefault(budget, deque())
            line.insert(0 if urgent else len(line), turn)
            self._admit()
        try:
            if not turn.done():
                await asyncio.wrap_future(turn)
            yield
        finally:
            with self._lock:
                if not turn.cancel():
                    self._running.remove(budget)
                    self._admit()

    def _admit(self) -> None:
        while budget := self._next():
            reviews = self._waiting.pop(budget.owner)
            turns = reviews.pop(budget)
            turn = turns.popleft()
            if turns:
                reviews[budget] = turns
            if reviews:
                self._waiting[budget.owner] = reviews
            if turn.set_running_or_notify_cancel():
                self._running.append(budget)
                turn.set_result(None)

    def _next(self) -> Budget | None:
        if len(self._running) >= self.most:
            return None
        owners = [budget.owner for budget in self._running]
        for owner in sorted(self._waiting, key=owners.count):
            if owners.count(owner) <= self._cores:
                for budget in self._waiting[owner]:
                    if budget not in self._running:
                        return budget
        if self._waiting and len(self._running) < self._cores:
            return next(iter(self._waiting[min(self._waiting, key=owners.count)]))
        return None
