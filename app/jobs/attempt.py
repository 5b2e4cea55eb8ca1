"""One run of one job, and how its ending is understood."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from sqlalchemy.exc import OperationalError

from app import logs
from app.github.errors import GitHubError
from app.jobs import stall
from app.jobs.job import Job, LeaseLostError
from app.jobs.outcomes import Outcome
from reviewers.problems import Problem, ReviewError

log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, job: Job, run: Callable[[Job], Awaitable[object]]) -> None:
        self.job = job
        self.clock = stall.StallClock()
        self._stopped: Outcome | None = None
        self.task = asyncio.create_task(self._run(run), name=f"job-{job.id}")

    def stop(self, outcome: Outcome) -> None:
        if self._stopped is None:
            self._stopped = outcome
            self.task.cancel()

    @property
    def outcome(self) -> Outcome:
        if self.task.cancelled():
            return self._stopped or Outcome("failed", problem=Problem(code="INTERNAL_ERROR"))
        return self.task.result()

    async def _run(self, run: Callable[[Job], Awaitable[object]]) -> Outcome:
        stall.current.set(self.clock)
        logs.bind(job=self.job.id, kind=self.job.kind, attempt=self.job.attempt)
        logs.bind(**{name: value for name, value in self.job.place._asdict().items() if value})
        try:
            return Outcome("done", result=await run(self.job))
        except Exception as error:
            return self._stopped or _understand(error)


def _understand(error: Exception) -> Outcome:
    if isinstance(error, LeaseLostError):
        return Outcome("released")
    if isinstance(error, ReviewError):
        log.warning("job failed: %s", error)
        return Outcome("failed", problem=error.problem, lasting=not error.problem.passing)
    if isinstance(error, GitHubError):
        log.warning("job failed: %s", error)
        problem = Problem(code="GITHUB_FAILED", detail=str(error))
        return Outcome("failed", problem=problem, lasting=not error.passing)
    if isinstance(error, OperationalError | OSError):
        log.warning("job failed: storage is unavailable: %s", error)
        return Outcome("failed", problem=Problem(code="STORAGE_FAILED"))
    log.exception("job failed")
    return Outcome("failed", problem=Problem(code="INTERNAL_ERROR", detail=type(error).__name__))
