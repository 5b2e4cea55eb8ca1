"""What a job has to work with."""

import asyncio
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from sqlalchemy import Connection

from app import stall
from app.config.default_branch import DefaultBranches
from app.config.load import RepoConfig
from app.github.addresses import on_same_server
from app.github.client import Client
from app.github.models import Identity, Repository
from app.github.repository import RepositoryApi
from app.jobs.job import Job, LeaseLostError
from app.jobs.liveness import SAFE_FRACTION_OF_LEASE
from app.jobs.queue import require_lease
from app.settings import Settings
from app.store import locks, repositories
from app.store.database import Database, P, Work
from app.store.records import PullRef
from app.warm_up import WarmUp
from reviewers.git.cache import GitCache, Mirror, Remote
from reviewers.types.problems import ReviewError

log = logging.getLogger(__name__)
T = TypeVar("T")

# The next job has taken a prefetch over by then, unless it waits for a slot.
_HANDOVER_SECONDS = 0.5


class GitHub(Protocol):
    """The App, or a workflow's token standing in for it."""

    def installation(self, installation_id: int) -> Client: ...
    async def identity(self) -> Identity: ...


class Prefetcher:
    """Starts a fetch early, for a job that is likely to follow. Nothing depends on its outcome."""

    def __init__(self, limit: int = 0) -> None:
        self._limit = limit
        self._running: set[asyncio.Task[None]] = set()

    @contextmanager
    def beside(self, fetch: Callable[[], Awaitable[object]]) -> Iterator[Callable[[], None]]:
        """Run `fetch` during the block. Call the yielded function to keep it for the next job."""
        if len(self._running) >= self._limit:
            yield lambda: None
            return
        task = asyncio.create_task(self._try(fetch), context=contextvars.Context())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        seconds = 0.0

        def keep() -> None:
            nonlocal seconds
            seconds = _HANDOVER_SECONDS

        try:
            yield keep
        finally:
            asyncio.get_running_loop().call_later(seconds, task.cancel)

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _try(self, fetch: Callable[[], Awaitable[object]]) -> None:
        try:
            await fetch()
        except Exception as error:
            log.debug("a prefetch failed: %s", error)


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    github: GitHub
    cache: GitCache
    warm_up: WarmUp = field(default_factory=WarmUp)
    prefetcher: Prefetcher = field(default_factory=Prefetcher)
    default_branches: DefaultBranches = field(default_factory=DefaultBranches)
    keeps_commits: bool = True
    """False where the git cache starts empty each time, so no fetch is a small one."""
    started_at: int = 0
    """The database may have been replaced by an older backup before then. 0 in the Action."""

    def api(self, installation_id: int, repository: Repository) -> RepositoryApi:
        return RepositoryApi(self.github.installation(installation_id), repository)

    async def repo_config(self, api: RepositoryApi, since: float | None = None) -> RepoConfig:
        """As GitHub has it now, or at some moment after `since`."""
        config, stored = await asyncio.gather(
            self.default_branches.of(api, since).settings(),
            self.database.read(repositories.config_of, api.repository.id),
        )
        if set(stored.files) <= set(config.files):
            return config
        # One 404 can be false, and the defaults may allow more than the missing file did.
        self.default_branches.forget(api)
        return await self.default_branches.of(api).settings()

    def mirror(
        self, installation_id: int, repository: Repository
    ) -> AbstractAsyncContextManager[Mirror]:
        if not on_same_server(repository.clone_url, self.settings.github_api_url):
            raise ReviewError("GIT_FAILED", "the clone URL is not on ALLY_GITHUB_API_URL's server")
        remote = Remote(repository.clone_url, self.github.installation(installation_id).token)
        # The fetch may be another job's task, so the clock is taken from this one now.
        clock = stall.own_clock()
        return self.cache.open(
            installation_id, repository.id, remote, progress=clock.tick, size_kb=repository.size_kb
        )

    async def commit(self, job: Job, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A transaction in the job's installation, only while this attempt still holds the job."""
        lock = locks.of(job.installation_id, job.repository_id)
        return await self.commit_under(lock, job, work, *args, **kwargs)

    async def commit_under(
        self, lock: locks.Lock, job: Job, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """The same for a job that works in other installations than its own."""

        def fenced(connection: Connection) -> T:
            require_lease(connection, job)
            return work(connection, *args, **kwargs)

        result = await self.database.write_under(lock, fenced)
        stall.progressed()
        return result

    async def check_lease(self, job: Job) -> float:
        """Gives a monotonic deadline: a process that freezes past it may have lost the job."""
        held_until = time.monotonic() + self.settings.lease * SAFE_FRACTION_OF_LEASE
        await self.database.read(require_lease, job)
        return held_until

    @asynccontextmanager
    async def if_interrupted(
        self, ref: PullRef, repair: Callable[[Connection], object]
    ) -> AsyncIterator[None]:
        """GitHub has no fencing: a write may land although its job was stopped or replaced."""
        try:
            yield
        except (asyncio.CancelledError, LeaseLostError):
            await asyncio.shield(self.database.write_at(ref, repair))
            raise
