"""A process's worker: it admits jobs through the gate, and runs each as a workflow.

A job gives up its slot while it backs off, so a workflow that goes on, after a backoff or a
recovery, asks the gate again. If it is not that job's turn, the workflow ends, and the job's next
admission starts another with the tries that are left.
"""

import asyncio
import contextvars
import logging
import secrets
import socket
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.jobs import engine, gate, queue
from app.jobs.attempt import CLEAN_UP_SECONDS, RELEASED, Attempt, Handler
from app.jobs.job import Job, JobType, Outcome, Queue, backoff
from app.jobs.liveness import Liveness
from app.settings import Settings
from app.store import data_folder, locks
from app.store.counters import Counts
from app.store.database import Database
from app.store.outage import is_outage
from reviewers.types.problems import Problem
from templates.filters import duration

log = logging.getLogger(__name__)
T = TypeVar("T")

# How soon a change made by another process is noticed. This process's own are noticed at once.
_POLL_SECONDS = 0.25
# A write soon unlocks its installation. A frozen process does not, so these polls are limited.
_LOCKED_POLL_SECONDS, _LOCKED_POLLS = 0.02, 25
_TICK_SECONDS = 1
# How long a dead worker's job waits for its workflow, which DBOS may never have stored.
_RECOVERY_SECONDS = 5
# Jobs other than reviews are short, so their limits only keep one installation from taking over.
SHORT_JOB_CAPACITY, SHORT_JOB_SLOTS = 128, 32
# Jobs that wait for a rate limit do not count against the capacity, up to this many in all.
_MAX_SHORT_JOBS = 2048
# A review's start changes its check. If the job that writes it is still waiting, one write will do.
_ADMISSION_ORDER: tuple[Queue, ...] = ("deliveries", "reviews", "chores")


@dataclass(eq=False)
class _Run:
    """A job's workflow, as it runs in this process."""

    workflow_id: str
    job: Job | None = None
    """As last stored, for as long as the workflow owns it."""
    attempt: Attempt | None = None
    """Set while it has a slot."""


class Worker:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        job_types: Mapping[str, JobType],
        run: Handler,
        *,
        reviews: bool = True,
    ) -> None:
        self.id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.capacity = settings.worker_capacity if reviews else 0
        self._database, self._settings, self._job_types, self._handler = (
            database,
            settings,
            job_types,
            run,
        )
        self._runs: set[_Run] = set()
        self._starting: dict[str, _Run] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._orphaned_at: dict[object, float] = {}
        self._admitting, self._wake = asyncio.Lock(), asyncio.Event()
        self._halted = False
        self._times_joined = 0

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._liveness = Liveness(self._database, self._settings, self.id, self.capacity)
        await engine.launch(self, self._database, self._settings)
        try:
            await self._liveness.beat()
            await self._register_schedule()
        except BaseException:
            await self._close()
            raise
        self._database.on_notify = lambda: loop.call_soon_threadsafe(self._wake.set)
        self._wake.set()
        self._beating = loop.create_task(self._liveness.keep_beating())
        self._spawn(self._keep_admitting())
        self._spawn(self._keep_ticking())

    def halt(self) -> None:
        """Start nothing more and stop what runs, at no cost to any job."""
        self._halted = True
        for attempt in self._attempts():
            attempt.stop("the process is stopping")

    async def stop(self) -> None:
        """Hand every unfinished job back, for another worker or the next start."""
        if self._beating.done():
            return
        self.halt()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CLEAN_UP_SECONDS), self._admitting:
                    while self._attempts():  # noqa: ASYNC110 (it happens once, and briefly)
                        await asyncio.sleep(0.005)
            for task in (*self._tasks, self._beating):
                task.cancel()
            async with asyncio.timeout(2 * CLEAN_UP_SECONDS):
                for job in await self._database.read(queue.find, worker_id=self.id):
                    await self._end(job, RELEASED)
                await engine.sign_off(self.id)
                await self._liveness.forget({self.id})
        except Exception as error:
            log.warning("could not hand jobs back; they resume when the lease ends: %r", error)
        finally:
            await self._close()

    async def _close(self) -> None:
        self._database.on_notify = lambda: None
        self._liveness.close()
        await engine.shut_down()

    # Admission

    async def _keep_admitting(self) -> None:
        misses = 0
        while True:
            wait = _LOCKED_POLL_SECONDS if 0 < misses <= _LOCKED_POLLS else _POLL_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._wake.wait()
            self._wake.clear()
            try:
                misses = 0 if await self._poll() else misses + 1
            except Exception as error:
                _report(error, "could not admit jobs")
                await asyncio.sleep(_TICK_SECONDS)

    async def _poll(self) -> bool:
        """Stop the jobs that lost their lease, and admit others. False if a lock prevented that."""
        owned = {run: run.job for run in self._runs if run.job}
        openings = [self._opening(name) for name in _ADMISSION_ORDER]

        def look(connection: Connection) -> tuple[list[Queue], set[object]]:
            ready = gate.ready_queues(connection, openings, time.time())
            return ready, queue.leases(connection, self.id) if owned else set()

        ready, leases = await self._database.read(look)
        for run, job in owned.items():
            if run.job is job and job.lease not in leases:
                run.job = None
                self._spawn(self._cancel(run, job))
        admitted = [await self._admit(name) for name in ready]
        return all(admitted)

    async def _admit(self, name: Queue, returning: _Run | None = None) -> bool:
        wanted = returning.workflow_id if returning else ""

        def admit(connection: Connection, opening: gate.Opening) -> list[Job]:
            now, counts = time.time(), Counts()
            admitted = gate.admit(connection, opening, self.id, now)
            for job in admitted:
                counts.time("wait", job.queue, seconds=now - job.due_at)
                queue.run_changed_hook(connection, job, self._job_types)
            counts.store(connection)
            return admitted

        async with self._admitting:
            opening = replace(self._opening(name), returning=wanted)
            lock = locks.REVIEW_ADMISSION if name == "reviews" else locks.OTHER_ADMISSION
            admitted = await self._database.write_under(lock, admit, opening)
            for job in admitted:
                assert job.workflow_id
                run = (
                    returning if returning and job.workflow_id == wanted else _Run(job.workflow_id)
                )
                run.job, run.attempt = job, Attempt(job, self._settings)
                if self._halted:
                    run.attempt.stop("the process is stopping")
                if run is not returning:
                    self._runs.add(run)
                    self._spawn(self._start(run, job))
        return bool(admitted)

    def _opening(self, name: Queue) -> gate.Opening:
        own = [attempt for attempt in self._attempts() if attempt.job.queue == name]
        if name == "reviews":
            trouble = data_folder.restore(self._settings, self._database)
            free = 0 if trouble else self.capacity - len(own)
            slots = self._settings.concurrency
        else:
            active = sum(not attempt.clock.pauses for attempt in own)
            free, slots = (
                min(SHORT_JOB_CAPACITY - active, _MAX_SHORT_JOBS - len(own)),
                SHORT_JOB_SLOTS,
            )
        if self._halted or not self._liveness.lease_valid or self._database.has_lost_file():
            free = 0
        isolating = any(gate.needs_isolation(attempt.job) for attempt in own)
        return gate.Opening(name, free, slots, tuple(self._job_types), isolating)

    def _attempts(self) -> list[Attempt]:
        return [run.attempt for run in self._runs if run.attempt]

    # A job's workflow

    async def _start(self, run: _Run, job: Job) -> None:
        tries = max(self._job_types[job.type].tries - job.failures, 1)
        first_delay = backoff(self._settings.retry_delay, job.failures + 1)
        self._starting[run.workflow_id] = run
        try:
            await engine.run(run.workflow_id, job.id, tries, first_delay)
        except Exception as error:
            _report(error, "a job's workflow failed")
        if self._starting.pop(run.workflow_id, None):
            await self._leave(run)

    async def execute(self, workflow_id: str, job_id: int, tries: int, first_delay: float) -> None:
        started_here = self._starting.pop(workflow_id, None)
        run = started_here or _Run(workflow_id)
        self._track(asyncio.current_task())
        try:
            if started_here or await self._take_over(run, job_id):
                await engine.retry(partial(self._step, run), tries, first_delay)
        finally:
            self._spawn(self._leave(run))

    async def _step(self, run: _Run, retry_in: float | None) -> None:
        if run.job and not run.attempt:
            waiting, run.job = run.job, None
            try:
                await asyncio.shield(self._spawn(self._admit(waiting.queue, run)))
            finally:
                run.job = run.job or waiting
        if not (attempt := run.attempt):
            return
        trying = self._spawn(self._try(run, attempt, retry_in))
        try:
            await asyncio.shield(trying)
        except asyncio.CancelledError:
            attempt.stop("its workflow was cancelled")
            await trying
            raise
        if run.job and run.job.problem:
            raise engine.RetryError(run.job.problem.code)

    async def _try(self, run: _Run, attempt: Attempt, retry_in: float | None) -> None:
        outcome = await attempt.run(self._handler, retry_in, lambda: self._liveness.lease_valid)
        run.job = None
        try:
            job = await self._store(attempt.job, outcome, retry_in)
            run.job = job if job and job.worker_id else None
        finally:
            run.attempt = None

    async def _store(self, job: Job, outcome: Outcome, retry_in: float | None) -> Job | None:
        """An outcome that cannot be stored costs a try, or the job would run again without end."""
        try:
            return await self._end(job, outcome, keep=outcome.how == "failed")
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("could not store how the job ended", extra=job.log_fields)
            problem = Problem(code="INTERNAL_ERROR", detail=type(error).__name__)
            return await self._end(job, Outcome("failed", None, problem, retry_in), keep=True)

    async def _take_over(self, run: _Run, job_id: int) -> bool:
        """For a workflow that DBOS recovered from a dead worker."""
        job = await self._database.read(queue.get, job_id)
        if self._halted or job is None or job.workflow_id != run.workflow_id:
            return False
        log.warning("recovering a job from a dead worker", extra=job.log_fields)
        self._runs.add(run)
        job = await self._end(job, Outcome("crashed"), keep=True)
        run.job = job if job and job.worker_id else None
        return run.job is not None

    async def _cancel(self, run: _Run, held: Job) -> None:
        if run.attempt:
            # DBOS would stop the step too, but only at its next poll.
            run.attempt.stop("it was cancelled, or given to another worker")
        job = await self._database.read(queue.get, held.id)
        if job is None or job.cancelling or job.workflow_id != run.workflow_id:
            await engine.cancel(run.workflow_id)

    async def _leave(self, run: _Run) -> None:
        """The workflow has ended. If its job has not, any worker may admit it again."""
        try:
            if job := (run.attempt.job if run.attempt else run.job):
                run.job = None
                outcome = run.attempt.postponed() if run.attempt and not self._halted else RELEASED
                await self._end(job, outcome)
        finally:
            self._runs.discard(run)

    async def _end(self, job: Job, outcome: Outcome, *, keep: bool = False) -> Job | None:
        """Waits out an outage, so that a finished job need not run again.

        With `keep`, a job that is to run again stays with its workflow on this worker.
        """
        owner = self.id if keep else None
        while True:
            try:
                write = self._database.write_at
                return await write(job.ref, queue.end, job, outcome, self._job_types, owner)
            except Exception as error:
                if self._halted or not is_outage(error):
                    raise
            finally:
                self._wake.set()
            await asyncio.sleep(_TICK_SECONDS)

    # Dead workers, waits past their limit, and periodic jobs

    async def _keep_ticking(self) -> None:
        while True:
            try:
                await self._recover()
                await asyncio.sleep(_TICK_SECONDS)
                await self._end_long_waits()
            except Exception as error:
                _report(error, "could not check on other workers")
                await asyncio.sleep(_TICK_SECONDS)

    async def _recover(self) -> None:
        workflow_ids = {run.workflow_id for run in self._runs}
        dead, orphans = await self._database.read(self._liveness.find_lost, workflow_ids)
        if dead:
            await engine.recover(dead)
            await self._liveness.forget(dead)
        if self._times_joined != self._liveness.times_joined:
            await self._register_schedule()
        now = time.monotonic()
        self._orphaned_at = {it.lease: self._orphaned_at.get(it.lease, now) for it in orphans}
        for job in orphans:
            if job.workflow_id is None or now - self._orphaned_at[job.lease] > _RECOVERY_SECONDS:
                log.warning("recovering a job that has no workflow", extra=job.log_fields)
                await self._end(job, RELEASED if job.worker_id == self.id else Outcome("crashed"))

    async def _end_long_waits(self) -> None:
        timeout = self._settings.gate_timeout
        if timeout and self._liveness.since_outage > timeout:
            problem = Problem(code="GATE_TIMEOUT", detail=duration(timeout))
            for job in await self._database.read(gate.overdue, time.time() - timeout):
                await self._end(job, Outcome("failed", problem=problem))

    async def _register_schedule(self) -> None:
        """Each worker has its own schedule, since their settings may differ.

        Whoever takes this worker for dead deletes it, so it is registered each time that it joins.
        """
        times_joined = self._liveness.times_joined
        every = {it.name: it.every(self._settings) for it in self._job_types.values() if it.every}
        if intervals := {name: seconds for name, seconds in every.items() if seconds}:
            # Cron cannot say every interval, so each firing queues the next runs with a delay.
            step = next((it for it in (10, 5, 2) if it <= min(intervals.values()) / 3), 1)
            delays = {name: max(seconds - step / 2, 0) for name, seconds in intervals.items()}
            await self.queue_periodic(intervals)
            await engine.schedule(self.id, step, delays)
        self._times_joined = times_joined

    async def queue_periodic(self, delays: Mapping[str, float]) -> None:
        await self._database.write_under(locks.NO_INSTALLATION, queue.schedule, delays)

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Outside any workflow's context."""
        task = asyncio.create_task(work, context=contextvars.Context())
        task.add_done_callback(_report_failure)
        self._track(task)
        return task

    def _track(self, task: asyncio.Task[Any] | None) -> None:
        if task:
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)


def _report_failure(task: asyncio.Task[Any]) -> None:
    if not task.cancelled():
        _report(task.exception(), "the worker failed")


def _report(error: BaseException | None, message: str) -> None:
    if engine.is_fault(error):
        log.error(message, exc_info=error)
