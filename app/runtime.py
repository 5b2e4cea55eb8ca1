"""One process's long-lived parts: the database, the connection to GitHub and the worker."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Self

import aiohttp

from app import heap
from app.credentials import Credentials
from app.features.installations.janitor import Janitor
from app.github.app import GitHubApp
from app.jobs.job import Job, JobType
from app.jobs.worker import Worker
from app.registry import JOB_TYPES
from app.services import GitHub, Prefetcher, Services
from app.settings import Settings
from app.store import locks
from app.store.database import Database
from app.store.outage import unless_outage
from app.store.schema import migrate
from app.sweep.job import start_polling
from app.warm_up import WarmUp
from reviewers import workers
from reviewers.git.cache import GitCache

_MAX_PREFETCHES = 4


class Runtime:
    """Until `connect` is called, as before set-up, it has a database and runs nothing."""

    def __init__(self, settings: Settings, *, reviews: bool = True, shallow: bool = False) -> None:
        self.settings = self._given = settings
        max_bytes = int(settings.git_cache_gb * 1024**3)
        self.cache = GitCache(settings.data_dir / "git", max_bytes, shallow=shallow)
        self.credentials: Credentials | None = None
        self.app: GitHubApp | None = None
        self.services: Services | None = None
        self.worker: Worker | None = None
        self._reviews = reviews
        self._janitor: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        # A write can outlive its cancelled job, and asyncio then logs its failure.
        logging.getLogger("asyncio").addFilter(unless_outage)
        self.database = Database(self.settings)
        await self.database.write(migrate)
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._stop_work()
        await self.session.close()
        await asyncio.to_thread(self.database.close)

    async def disconnect(self) -> None:
        """Back to the state before set-up."""
        await self._stop_work()
        self.credentials = self.app = self.services = self.worker = self._janitor = None
        self.settings = self._given

    async def _stop_work(self) -> None:
        if self._janitor:
            self._janitor.cancel()
        if self.worker:
            await self.worker.stop()
        if self.services:
            await self.services.prefetcher.stop()

    async def connect(self, credentials: Credentials) -> None:
        self.settings = credentials.applied_to(self.settings)
        self.app = GitHubApp(
            self.session, self.settings.github_api_url, credentials.app_id, credentials.private_key
        )
        await self.work_as(self.app, started_at=int(time.time()))
        assert self.services
        # Only now, since imports hold the GIL and would slow the rest of the start.
        self.services.warm_up.start()
        if self.settings.poll:
            await self.database.write_under(locks.NO_INSTALLATION, start_polling)
        self._janitor = asyncio.create_task(Janitor(self.services).run())
        self.credentials = credentials

    async def work_as(
        self, github: GitHub, job_types: Mapping[str, JobType] = JOB_TYPES, started_at: int = 0
    ) -> None:
        settings = self.settings
        if self._reviews:
            workers.warm_up()
        warm_up = WarmUp(settings.models())
        prefetcher = Prefetcher(_MAX_PREFETCHES if self._reviews else 0)
        services = Services(
            settings, self.database, github, self.cache, warm_up, prefetcher, started_at=started_at
        )
        self.services = services

        async def run(job: Job) -> object:
            if job.queue != "reviews":
                return await job_types[job.type].run(services, job)
            with heap.releasing_meanwhile():
                result = await job_types[job.type].run(services, job)
            await asyncio.to_thread(heap.release_unused)
            return result

        worker = Worker(self.database, settings, job_types, run, reviews=self._reviews)
        await worker.start()
        self.worker = worker
