"""One attempt at one job: running it, stopping it, and classifying how it ended."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable

from app import logs, stall
from app.github.errors import GitHubError
from app.jobs.job import Job, LeaseLostError, Outcome, RetryLater, backoff
from app.settings import Settings
from app.store.outage import is_outage
from reviewers.types.problems import Problem, ReviewError
from templates.filters import duration

log = logging.getLogger(__name__)

Handler = Callable[[Job], Awaitable[object]]
RELEASED = Outcome("released")
CLEAN_UP_SECONDS = 5.0
_WATCH_SECONDS = 0.25
_MIN_SHORT_JOB_STALL = 60
_MAX_POSTPONEMENT = 60
_CHILD_FAILED = ("GIT_FAILED", "ANALYZER_FAILED")
_SIGNAL_SECONDS = 0.25
_DOUBTED_REFUSALS = 2


class Attempt:
    def __init__(self, job: Job, settings: Settings) -> None:
        self.job, self._settings = job, settings
        self.clock = stall.StallClock()
        self._task: asyncio.Task[Outcome] | None = None
        self._stopped: Outcome | None = None
        self._stopped_at = 0.0

    def stop(self, why: str, outcome: Outcome = RELEASED) -> None:
        if self._stopped is None and not (self._task and self._task.done()):
            level = logging.WARNING if outcome.problem else logging.INFO
            log.log(level, "stopping the job: %s", why, extra=self.job.log_fields)
            self._stopped, self._stopped_at = outcome, time.monotonic()
            if self._task:
                self._task.cancel()

    async def run(
        self, handler: Handler, retry_in: float | None, lease_valid: Callable[[], bool]
    ) -> Outcome:
        """`retry_in` is the backoff that follows a temporary failure, or None on the last try."""
        if self._stopped:
            return self._stopped
        self.clock.tick()
        work = self._work(handler, retry_in)
        task = self._task = asyncio.create_task(work, context=contextvars.Context())
        limit = self._settings.stall_timeout
        if self.job.queue != "reviews":
            limit = max(limit, _MIN_SHORT_JOB_STALL)
        while not (await asyncio.wait([task], timeout=_WATCH_SECONDS))[0]:
            if self._stopped and time.monotonic() - self._stopped_at > CLEAN_UP_SECONDS:
                # Its slot goes to another job. Without a lease it can store and publish nothing.
                log.error("abandoning an attempt that will not stop", extra=self.job.log_fields)
                _keep_cancelling(task)
                return self._stopped
            if not lease_valid():
                self.stop("this worker cannot reach the database")
            elif self.clock.idle_seconds > limit:
                problem = Problem(code="STALLED", detail=duration(limit))
                self.stop("it makes no progress", Outcome("failed", None, problem, retry_in))
        if not task.cancelled() and task.exception() is None:
            return task.result()
        return self._stopped or Outcome("failed", None, Problem(code="INTERNAL_ERROR"), retry_in)

    def postponed(self, problem: Problem | None = None) -> Outcome:
        delay = backoff(self._settings.retry_delay, self.job.attempt, _MAX_POSTPONEMENT)
        return Outcome("postponed", None, problem, delay)

    async def _work(self, handler: Handler, retry_in: float | None) -> Outcome:
        stall.current.set(self.clock)
        logs.bind(**self.job.log_fields)
        started = time.monotonic()
        try:
            result = await handler(self.job)
        except Exception as error:
            outcome = self._stopped or self._classify(error, retry_in)
            if outcome.problem and outcome.problem.code in _CHILD_FAILED and not self._stopped:
                # A SIGTERM sent to every process may reach a child first. Ours is on its way.
                await asyncio.sleep(_SIGNAL_SECONDS)
            return outcome
        level = logging.DEBUG if self.job.queue == "chores" else logging.INFO
        log.log(level, "job done", extra={"seconds": round(time.monotonic() - started, 3)})
        return Outcome("done", result)

    def _classify(self, error: Exception, retry_in: float | None) -> Outcome:
        if isinstance(error, LeaseLostError):
            return RELEASED
        if isinstance(error, RetryLater):
            log.info("job postponed: %s", error)
            return self.postponed()
        if is_outage(error):
            log.warning("job postponed: storage is unavailable: %s", error)
            return self.postponed(Problem(code="STORAGE_FAILED"))
        if isinstance(error, ReviewError):
            problem, temporary = error.problem, error.problem.transient
        elif isinstance(error, GitHubError):
            problem = Problem(code="GITHUB_FAILED", detail=str(error))
            # A refusal that repeats is final, so the operator sees it before every try is used.
            confirmed = problem == self.job.problem and self.job.failures >= _DOUBTED_REFUSALS
            temporary = error.transient or (error.doubtful and not confirmed)
        else:
            log.exception("job failed")
            problem = Problem(code="INTERNAL_ERROR", detail=type(error).__name__)
            return Outcome("failed", None, problem, retry_in)
        log.warning("job failed: %s", error)
        return Outcome("failed", None, problem, retry_in if temporary else None)


def _keep_cancelling(task: asyncio.Task[Outcome]) -> None:
    if task.cancel():
        asyncio.get_running_loop().call_later(_WATCH_SECONDS, _keep_cancelling, task)
