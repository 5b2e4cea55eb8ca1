"""One sweep: what it works with, and what it has done."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from app import stall
from app.github.errors import GitHubError
from app.github.models import Identity, Json, Repository
from app.github.repository import RepositoryApi
from app.jobs.job import Job, LeaseLostError
from app.services import Services
from app.store import locks
from app.store.database import P, Work
from app.store.records import PullRef
from reviewers.types.problems import ReviewError
from templates.filters import duration

log = logging.getLogger(__name__)

Action = Literal[
    "queued",
    "retried",
    "refreshed",
    "repaired",
    "adopted",
    "dormant",
    "reminded",
    "conflicts",
    "resolved",
    "recovered",
    "heard",
    "groups",
]
_AT_ONCE = 8
# Work that takes longer gives up its turn and goes on, so that it holds nothing up.
_TURN_SECONDS = 2
_STUCK_SECONDS = 45


@dataclass
class Sweep:
    services: Services
    job: Job | None
    """None in a dry run."""
    identity: Identity
    polling: bool
    repositories: int = 0
    pulls: int = 0
    done: defaultdict[Action, set[str]] = field(default_factory=lambda: defaultdict(set))
    failures: list[str] = field(default_factory=list)
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))

    @property
    def counts(self) -> Json:
        actions = {action: len(self.done[action]) for action in get_args(Action)}
        seen = {"repositories": self.repositories, "pulls": self.pulls}
        return seen | actions | {"failed": len(self.failures), "failures": sorted(self.failures)}

    async def write(self, work: Work[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Locks everything, so it is for a rare change that spans installations."""
        await self.write_under(locks.EVERYTHING, work, *args, **kwargs)

    async def write_under(
        self, lock: locks.Lock, work: Work[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Every change that a sweep makes passes here, to GitHub too: those are queued as jobs."""
        if self.job:
            await self.services.commit_under(lock, self.job, work, *args, **kwargs)

    async def apart(self, name: str, work: Callable[[], Awaitable[object]]) -> str | None:
        """Run one part under a deadline of its own. If it fails, note and return the reason."""
        clock, limit = stall.StallClock(), min(self.services.settings.stall_timeout, _STUCK_SECONDS)
        async with self._turns:
            clock.tick()
            task = asyncio.create_task(_reason_for_failing(work, clock))
            await _wait(task, min(_TURN_SECONDS, limit))
        # Unlike a job's, this clock runs through a rate limit: the next sweep can try again.
        while not task.done() and (left := clock.progressed_at + limit - time.monotonic()) > 0:
            await _wait(task, left)
        reason = f"stuck for {duration(limit)}" if task.cancel() else task.result()
        if reason:
            self.failures.append(f"{name}: {reason}")
        return reason


async def _wait(task: asyncio.Task[Any], seconds: float) -> None:
    try:
        await asyncio.wait([task], timeout=seconds)
    except asyncio.CancelledError:
        task.cancel()
        raise


async def _reason_for_failing(
    work: Callable[[], Awaitable[object]], clock: stall.StallClock
) -> str | None:
    stall.current.set(clock)
    try:
        await work()
    except LeaseLostError:
        raise
    except (GitHubError, ReviewError) as error:
        return str(error)
    except Exception as error:
        log.exception("part of the sweep failed")
        return type(error).__name__
    return None


@dataclass(frozen=True, slots=True)
class Visit:
    """A sweep at one repository."""

    sweep: Sweep
    installation_id: int
    repository: Repository

    @property
    def services(self) -> Services:
        return self.sweep.services

    @property
    def api(self) -> RepositoryApi:
        return self.services.api(self.installation_id, self.repository)

    async def write(self, work: Work[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        lock = locks.of(self.installation_id, self.repository.id)
        await self.sweep.write_under(lock, work, *args, **kwargs)

    def ref(self, number: int) -> PullRef:
        return PullRef(self.installation_id, self.repository.id, number)

    def note(self, action: Action, number: int, detail: str = "") -> None:
        self.sweep.done[action].add(f"{self.repository.full_name}#{number} {detail}".strip())
