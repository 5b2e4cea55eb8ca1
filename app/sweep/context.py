"""What a sweep works with, and its count of what it has done."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar, get_args

from app import stall
from app.config.load import RepoConfig
from app.github.errors import GitHubError
from app.github.models import Identity, Json, Repository, Resource
from app.github.repository import RepositoryApi
from app.jobs.job import Job, LeaseLostError
from app.services import Services
from app.store import locks, repositories, sweeps
from app.store.database import P, Work
from app.store.records import PullRef
from reviewers.types.problems import ReviewError
from templates.filters import duration

log = logging.getLogger(__name__)

T = TypeVar("T")
Action = Literal[
    "queued",
    "retried",
    "refreshed",
    "repaired",
    "adopted",
    "dormant",
    "marked",
    "reminded",
    "conflicts",
    "resolved",
    "recovered",
    "heard",
    "groups",
]

# Small enough that no transaction keeps a delivery waiting.
WRITE_BATCH, READ_BATCH = 25, 250
_SLOTS = 8
# A part that takes longer goes on without its slot, so that it delays no other.
_SLOT_SECONDS = 2
_STUCK_SECONDS = 45


class Installation(Resource):
    id: int
    created_at: datetime
    updated_at: datetime
    suspended_at: datetime | None = None


class ListedRepository(Resource):
    repository: Repository
    pushed_at: datetime | None = None
    archived: bool = False

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {"repository": Repository.from_api(data)}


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
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_SLOTS))

    @property
    def counts(self) -> Json:
        actions = {action: len(self.done[action]) for action in get_args(Action)}
        seen = {"repositories": self.repositories, "pulls": self.pulls}
        return seen | actions | {"failed": len(self.failures), "failures": sorted(self.failures)}

    def count(self, action: Action, repository: Repository, number: int, detail: str = "") -> None:
        self.done[action].add(f"{repository.full_name}#{number} {detail}".strip())

    async def write(
        self, ref: PullRef, work: Work[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """A transaction that locks only `ref`'s installation. A dry run skips it.

        That keeps a dry run from writing to GitHub too, since such writes are queued as jobs.
        """
        if self.job:
            lock = locks.of(ref.installation_id, ref.repository_id)
            await self.services.commit_under(lock, self.job, work, *args, **kwargs)

    async def run_part(self, name: str, work: Callable[[], Awaitable[object]]) -> str | None:
        """Run `work` under a deadline of its own. If it fails, record and return the reason."""
        clock, limit = stall.StallClock(), min(self.services.settings.stall_timeout, _STUCK_SECONDS)
        async with self._slots:
            clock.tick()
            task = asyncio.create_task(_failure_of(work, clock))
            await _wait(task, min(_SLOT_SECONDS, limit))
        # Unlike a job's, this clock runs during a rate limit: the next sweep can try again.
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


async def _failure_of(work: Callable[[], Awaitable[object]], clock: stall.StallClock) -> str | None:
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
class RepoSweep:
    """The part of a sweep that concerns one repository."""

    sweep: Sweep
    installation: Installation
    repository: Repository
    pushed: str | None
    """Changes with each push. None if the last one is too recent to rely on this."""
    shared_pushed: str | None
    """The same for the owner's `.github` repository, which holds shared settings."""

    @property
    def services(self) -> Services:
        return self.sweep.services

    @property
    def api(self) -> RepositoryApi:
        return self.services.api(self.installation.id, self.repository)

    def ref(self, number: int = 0) -> PullRef:
        return PullRef(self.installation.id, self.repository.id, number)

    def count(self, action: Action, number: int, detail: str = "") -> None:
        self.sweep.count(action, self.repository, number, detail)

    async def write(self, work: Work[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        await self.sweep.write(self.ref(), work, *args, **kwargs)

    async def update_state(self, **changes: object) -> None:
        await self.write(sweeps.update, self.repository.id, **changes)

    async def update_watch(self, ref: PullRef, **changes: object) -> None:
        await self.write(sweeps.update_watch, ref, **changes)

    async def reload_config(self, stored: RepoConfig) -> RepoConfig:
        """Read the settings from GitHub, and store them in place of `stored`."""
        config = await self.services.repo_config(self.api)
        if config != stored:
            await self.write(repositories.replace_config, self.repository.id, stored, config)
        return config
