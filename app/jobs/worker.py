"""The loop that starts, watches and stops this process's jobs."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Connection

from app.jobs import rounds
from app.jobs.attempt import CLEAN_UP_SECONDS, Attempt
from app.jobs.dispatch import Dispatcher, Lease
from app.jobs.gate import Opening, is_suspect
from app.jobs.heartbeat import Heartbeat
from app.jobs.job import Job, Kind, Queue
from app.jobs.outcomes import Outcome
from app.jobs.presence import Presence
from app.settings import Settings
from app.store.database import Database
from app.store.outage import disk_is_full, is_outage
from reviewers.problems import Problem
from templates.filters import duration

log = logging.getLogger(__name__)
T = TypeVar("T")

# How soon a change made by another process is noticed. This process's own wake the loop at once.
_POLL_SECONDS = 0.25
_ROUND_SECONDS = 1
# Deliveries and chores are short, so their limits only keep one installation from taking over.
LIGHT_CAPACITY, LIGHT_SLOTS = 128, 32
# Those that wait out a rate limit leave their room to others, up to this many in all.
_LIGHT_WITH_WAITERS = 2048
_LIGHT_STALL_SECONDS = 60
_RELEASED = Outcome("released")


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
        self.capacity = settings.worker_capacity if reviews else 0
        self._database = database
        self._settings = settings
        self._run = run
        self._dispatcher = Dispatcher(self.id, kinds, settings)
        self._heartbeat = Heartbeat(database, settings, self.id, self.capacity)
        self._attempts: dict[Lease, Attempt] = {}
        self._abandoned: set[asyncio.Task[Outcome]] = set()
        self._ended: list[tuple[Job, Outcome]] = []
        self._news = asyncio.Event()
        self._halted = False
        self._next_round = 0.0

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._database.on_news = lambda: loop.call_soon_threadsafe(self._news.set)
        self._presence = Presence(self._settings.data_dir / "workers", self.id)
        await self._heartbeat.beat()
        self._news.set()
        self._dispatching = loop.create_task(self._dispatch())
        self._beating = loop.create_task(self._heartbeat.keep_beating())
        self._watching = loop.create_task(self._watch())

    def halt(self) -> None:
        """Start nothing more and stop what runs, at no cost to any job."""
        self._halted = True
        self._news.set()
        for attempt in self._attempts.values():
            attempt.stop(_RELEASED, "the process is stopping")

    async def stop(self) -> None:
        """Hand every unfinished job back, for another worker or the next start."""
        self.halt()
        tasks = [self._dispatching, *(attempt.task for attempt in self._attempts.values())]
        await asyncio.wait(tasks, timeout=CLEAN_UP_SECONDS)
        for task in (*tasks, self._beating, self._watching):
            task.cancel()
        self._database.on_news = lambda: None
        try:
            async with asyncio.timeout(2 * CLEAN_UP_SECONDS):
                # A beat still under way would put the worker's row back.
                await self._database.beat(lambda _: None)
                await self._write(lambda c, dispatcher: dispatcher.leave(c, list(self._ended)))
            self._presence.forget([self.id])
        except Exception as error:
            log.warning("could not hand jobs back; they resume when the lease ends: %r", error)
        self._presence.close()

    async def _dispatch(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._news.wait()
            if self._halted:
                return
            try:
                await self._take_turn()
                if time.monotonic() >= self._next_round:
                    await self._make_round()
            except Exception as error:
                if not is_outage(error):
                    log.exception("could not dispatch jobs")
                await asyncio.sleep(_ROUND_SECONDS)

    async def _take_turn(self) -> None:
        wanted = self._news.is_set() or bool(self._ended)
        self._news.clear()
        if not wanted:
            wanted, held = await self._database.read(self._dispatcher.peek, self._openings())
            self._keep_only(held)
        if wanted:
            ended, openings = list(self._ended), self._openings()
            admitted, held = await self._write(lambda c, it: it.turn(c, ended, openings))
            del self._ended[: len(ended)]
            self._keep_only(held)
            for job in () if self._halted else admitted:
                self._begin(job)

    async def _make_round(self) -> None:
        self._next_round = time.monotonic() + _ROUND_SECONDS
        own = {job_id for job_id, _ in self._attempts} | {job.id for job, _ in self._ended}
        departed, heart = self._presence.departed(), self._heartbeat

        def outlook() -> rounds.Outlook:
            return rounds.Outlook(own, departed, heart.steady, heart.since_outage)

        if await self._database.read(rounds.look, self._dispatcher, outlook()):
            await self._write(lambda c, dispatcher: rounds.act(c, dispatcher, outlook()))
            self._news.set()
        self._presence.forget(departed)

    async def _write(self, work: Callable[[Connection, Dispatcher], T]) -> T:
        try:
            return await self._database.write(work, self._dispatcher)
        except Exception as error:
            if is_outage(error):
                raise
        return await self._database.write(work, replace(self._dispatcher, careful=True))

    async def _watch(self) -> None:
        """Apart from the dispatch loop, so that it acts even while the database hangs."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for lease, attempt in list(self._attempts.items()):
                limit = self._settings.stall_timeout
                if attempt.job.queue != "reviews":
                    limit = max(limit, _LIGHT_STALL_SECONDS)
                if attempt.defiant:
                    self._abandon(lease, attempt)
                elif not self._heartbeat.in_touch:
                    attempt.stop(_RELEASED, "this worker has lost touch with the database")
                elif attempt.clock.idle_seconds > limit:
                    problem = Problem(code="STALLED", detail=duration(limit))
                    attempt.stop(Outcome("failed", problem=problem), "it makes no progress")
            for task in self._abandoned:
                task.cancel()

    def _abandon(self, lease: Lease, attempt: Attempt) -> None:
        """Its slot goes to another job. Without a lease it can store and publish nothing."""
        log.error("abandoning an attempt that will not stop", extra=attempt.job.log_fields)
        self._abandoned.add(attempt.task)
        attempt.task.add_done_callback(self._abandoned.discard)
        self._finish(lease)

    def _openings(self) -> list[Opening]:
        if not self._heartbeat.in_touch:
            return []
        return [self._opening(queue) for queue in ("deliveries", "reviews", "chores")]

    def _opening(self, queue: Queue) -> Opening:
        own = [attempt for attempt in self._attempts.values() if attempt.job.queue == queue]
        if queue == "reviews":
            free = 0 if disk_is_full(self._settings.data_dir) else self.capacity - len(own)
            slots = self._settings.concurrency
        else:
            active = sum(not attempt.clock.pauses for attempt in own)
            free, slots = min(LIGHT_CAPACITY - active, _LIGHT_WITH_WAITERS - len(own)), LIGHT_SLOTS
        has_suspect = any(is_suspect(attempt.job) for attempt in own)
        return Opening(queue, free, slots, tuple(self._dispatcher.kinds), has_suspect)

    def _keep_only(self, held: set[Lease]) -> None:
        for lease, attempt in self._attempts.items():
            if lease not in held:
                attempt.stop(_RELEASED, "it was cancelled, or given to another worker")

    def _begin(self, job: Job) -> None:
        lease = (job.id, job.attempt)
        attempt = self._attempts[lease] = Attempt(job, self._run)
        attempt.task.add_done_callback(lambda _: self._finish(lease))

    def _finish(self, lease: Lease) -> None:
        if attempt := self._attempts.pop(lease, None):
            self._ended.append((attempt.job, attempt.outcome))
            self._news.set()
