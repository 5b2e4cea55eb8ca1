"""One run of one job, and how its ending is understood."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable

from app import logs
from app.github.errors import GitHubError
from app.jobs import stall
from app.jobs.job import Job, LaterError, LeaseLostError
from app.jobs.outcomes import Outcome
from app.store.outage import is_outage
from reviewers.problems import Problem, ReviewError

log = logging.getLogger(__name__)

CLEAN_UP_SECONDS = 5.0
_CHILD_FAILED = ("GIT_FAILED", "ANALYZER_FAILED")
_SIGNAL_SECONDS = 0.25


class Attempt:
    def __init__(self, job: Job, run: Callable[[Job], Awaitable[object]]) -> None:
        self.job = job
        self.clock = stall.StallClock()
        self._stopped: Outcome | None = None
        self._stopped_at = 0.0
        self.task = asyncio.create_task(self._run(run), name=f"job-{job.id}")

    def stop(self, outcome: Outcome, why: str) -> None:
        if self._stopped is None and not self.task.done():
            level = logging.WARNING if outcome.problem else logging.INFO
            log.log(level, "stopping the job: %s", why, extra=self.job.log_fields)
            self._stopped, self._stopped_at = outcome, time.monotonic()
            self.task.cancel()

    @property
    def defiant(self) -> bool:
        """It was told to stop, has had time to clean up, and is still going."""
        return bool(self._stopped) and time.monotonic() - self._stopped_at > CLEAN_UP_SECONDS

    @property
    def outcome(self) -> Outcome:
        task = self.task
        if task.done() and not task.cancelled() and task.exception() is None:
            return task.result()
        return self._stopped or Outcome("failed", problem=Problem(code="INTERNAL_ERROR"))

    async def _run(self, run: Callable[[Job], Awaitable[object]]) -> Outcome:
        stall.current.set(self.clock)
        logs.bind(**self.job.log_fields)
        started = time.monotonic()
        try:
            result = await run(self.job)
            # A result that cannot be stored must fail here, where it harms no other job.
            json.dumps(result, allow_nan=False)
        except Exception as error:
            outcome = self._stopped or _understand(error)
            if outcome.problem and outcome.problem.code in _CHILD_FAILED and not self._stopped:
                # A SIGTERM sent to every process may reach a child first. Ours is on its way.
                await asyncio.sleep(_SIGNAL_SECONDS)
            return outcome
        level = logging.DEBUG if self.job.queue == "chores" else logging.INFO
        log.log(level, "job done", extra={"seconds": round(time.monotonic() - started, 3)})
        return Outcome("done", result=result)


def _understand(error: Exception) -> Outcome:
    if isinstance(error, LeaseLostError):
        return Outcome("released")
    if isinstance(error, LaterError):
        log.info("job postponed: %s", error)
        return Outcome("postponed")
    if is_outage(error):
        log.warning("job postponed: storage is unavailable: %s", error)
        return Outcome("postponed", problem=Problem(code="STORAGE_FAILED"))
    if isinstance(error, ReviewError):
        log.warning("job failed: %s", error)
        return Outcome("failed", problem=error.problem, lasting=not error.problem.passing)
    if isinstance(error, GitHubError):
        log.warning("job failed: %s", error)
        problem = Problem(code="GITHUB_FAILED", detail=str(error))
        return Outcome("failed", problem=problem, lasting=not error.passing)
    log.exception("job failed")
    return Outcome("failed", problem=Problem(code="INTERNAL_ERROR", detail=type(error).__name__))
