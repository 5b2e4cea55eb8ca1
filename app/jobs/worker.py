"""The loop that starts, watches and stops this process's jobs."""

import asyncio
import logging
import secrets
import socket
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from app.jobs.attempt import Attempt
from app.jobs.dispatch import Dispatcher, Lease
from app.jobs.gate import Opening
from app.jobs.job import Job, Kind
from app.jobs.outcomes import Outcome
from app.jobs.presence import Presence
from app.settings import Settings
from app.store.database import Database
from reviewers.problems import Problem
from templates.filters import duration

log = logging.getLogger(__name__)

# How soon a change made by another process is noticed. This process's own wake the loop at once.
_POLL_SECONDS = 0.25
_HEARTBEAT_SECONDS = 1
_SHUTDOWN_SECONDS = 10
# Deliveries and chores are short, so their limits only keep one installation from taking over.
_LIGHT_CAPACITY, _LIGHT_SLOTS = 128, 32
_LIGHT_STALL_SECONDS = 60


class Worker:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        kinds: Mapping[str, Kind],
        run: Callable[[Job], Awaitable[object]],
        *,
        reviews: bool = True,
    ) -> None:
        self.id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._database = database
        self._settings = settings
        self._run = run
        capacity = settings.worker_capacity if reviews else 0
        self._dispatcher = Dispatcher(self.id, kinds, settings, capacity)
        self._attempts: dict[Lease, Attempt] = {}
        self._ended: list[tuple[Job, Outcome]] = []
        self._news = asyncio.Event()
        self._stopping = False
        self._started_at = time.time()
        self._heard_at = 0.0
        self._heard_since = 0.0

    @property
    def in_touch(self) -> bool:
        """False once the database has not had a heartbeat for as long as the lease."""
        return time.monotonic() - self._heard_at < self._settings.lease

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._database.on_news = lambda: loop.call_soon_threadsafe(self._news.set)
        self._presence = Presence(self._settings.data_dir / "workers", self.id)
        await self._heartbeat()
        self._news.set()
        self._loops = [loop.create_task(self._dispatch()), loop.create_task(self._watch())]

    async def stop(self) -> None:
        """Hand every unfinished job back, for another worker or the next start."""
        self._stopping = True
        self._news.set()
        self._loops[1].cancel()
        await asyncio.wait(self._loops, timeout=_SHUTDOWN_SECONDS)
        for attempt in self._attempts.values():
            attempt.stop(Outcome("released"))
        if tasks := [attempt.task for attempt in self._attempts.values()]:
            await asyncio.wait(tasks, timeout=_SHUTDOWN_SECONDS)
        self._database.on_news = lambda: None
        try:
            await self._database.write(self._dispatcher.leave, list(self._ended))
        except Exception as error:
            log.warning("could not hand jobs back; they resume when the lease ends: %s", error)
        self._presence.close()

    async def _dispatch(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._news.wait()
            if self._stopping:
                return
            try:
                await self._step()
            except Exception as error:
                log.error("the job queue is unavailable: %s", error)
                await asyncio.sleep(_HEARTBEAT_SECONDS)

    async def _step(self) -> None:
        wanted = self._news.is_set() or bool(self._ended)
        self._news.clear()
        if time.monotonic() - self._heard_at >= min(_HEARTBEAT_SECONDS, self._settings.lease / 3):
            await self._heartbeat()
        if not wanted:
            wanted, held = await self._database.read(self._dispatcher.peek, self._openings())
            self._keep_only(held)
        if wanted:
            ended = list(self._ended)
            admitted, held = await self._database.write(
                self._dispatcher.turn, ended, self._openings()
            )
            del self._ended[: len(ended)]
            self._keep_only(held)
            for job in admitted:
                self._begin(job)

    async def _heartbeat(self) -> None:
        now = time.monotonic()
        if now - self._heard_at > self._settings.lease / 2:
            self._heard_since = now
        # After an outage every worker looks dead. Give the others time to speak first.
        judge_silence = now - self._heard_since >= self._settings.lease / 2
        departed = self._presence.departed()
        running = [job_id for job_id, _ in self._attempts] + [job.id for job, _ in self._ended]
        await self._database.write(
            self._dispatcher.heartbeat, self._started_at, running, departed, judge_silence
        )
        self._presence.forget(departed)
        self._heard_at = now

    async def _watch(self) -> None:
        """Apart from the dispatch loop, so that it acts even while the database hangs."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for attempt in self._attempts.values():
                limit = self._settings.stall_timeout
                if attempt.job.queue != "reviews":
                    limit = max(limit, _LIGHT_STALL_SECONDS)
                if not self.in_touch:
                    attempt.stop(Outcome("released"))
                elif attempt.clock.idle_seconds > limit:
                    problem = Problem(code="STALLED", detail=duration(limit))
                    attempt.stop(Outcome("failed", problem=problem))

    def _openings(self) -> list[Opening]:
        busy = Counter(attempt.job.queue for attempt in self._attempts.values())
        free_reviews = self._dispatcher.review_capacity - busy["reviews"]
        return [
            Opening("deliveries", _LIGHT_CAPACITY - busy["deliveries"], _LIGHT_SLOTS),
            Opening("reviews", free_reviews, self._settings.concurrency),
            Opening("chores", _LIGHT_CAPACITY - busy["chores"], _LIGHT_SLOTS),
        ]

    def _keep_only(self, held: set[Lease]) -> None:
        for lease, attempt in self._attempts.items():
            if lease not in held:
                attempt.stop(Outcome("released"))

    def _begin(self, job: Job) -> None:
        lease = (job.id, job.attempt)
        attempt = self._attempts[lease] = Attempt(job, self._run)

        def ended(_: object) -> None:
            del self._attempts[lease]
            self._ended.append((job, attempt.outcome))
            self._news.set()

        attempt.task.add_done_callback(ended)
