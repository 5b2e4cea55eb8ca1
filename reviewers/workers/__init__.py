"""Runs work on a pull request's files in processes that can be killed.

Some short texts keep a parser busy for minutes, in native code that holds the GIL and cannot be
interrupted. So nothing that an author wrote is parsed in the process that serves everyone.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar

from reviewers.tasks import run_all
from reviewers.types.host import Progress
from reviewers.types.problems import Code, ReviewError
from reviewers.workers.budget import Budget, current
from reviewers.workers.pool import POOL, Call, StoppedError
from reviewers.workers.turns import CORES, Turns

P = ParamSpec("P")
T = TypeVar("T")

WORKER_CODES = ("ANALYSIS_LIMIT", "ANALYZER_FAILED")

_BATCH_SIZE = 16
_REQUIRED: Any = object()
_TURNS = Turns(CORES)
_THREADS = ThreadPoolExecutor(_TURNS.most, "worker")


class Task(Generic[T]):
    """A call of a module's function, on behalf of the file at `path`. It is sent by pickle."""

    def __init__(self, path: str, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> None:
        self.path = path
        self.work: Callable[[], T] = partial(work, *args, **kwargs)
        self.crashed = False


class FileError(ReviewError):
    """One file passed a limit, or keeps crashing its worker. Work on other files can go on."""

    def __init__(self, path: str, code: Code, detail: str) -> None:
        super().__init__(code, detail)
        self.path = path


async def in_worker(task: Task[T], otherwise: T = _REQUIRED) -> T:
    return (await in_workers([task], otherwise))[0]


async def in_workers(tasks: Iterable[Task[T]], otherwise: T = _REQUIRED) -> list[T]:
    """Each task's result, or a ReviewError if one passes a limit or keeps crashing.

    `otherwise` then stands for the result instead. It is for context, never for a check.
    """
    budget, pending = current(), deque(enumerate(tasks))
    results = [otherwise] * len(pending)
    size = min(_BATCH_SIZE, -(-len(pending) // CORES))

    async def run_batches() -> None:
        while pending and not budget.exceeded:
            # The model waits for its context, and the checks can run while it answers.
            async with _TURNS.take(budget, urgent=otherwise is not _REQUIRED):
                batch = [pending.popleft() for _ in range(min(size, len(pending)))]
                try:
                    done = await _run([task for _, task in batch], budget)
                except StoppedError as stopped:
                    done, culprit = [], batch[stopped.index][1]
                    if error := _failure(culprit, stopped, budget):
                        if otherwise is _REQUIRED:
                            raise error from None
                        del batch[stopped.index]
            for (index, _), result in zip(batch, done, strict=False):
                results[index] = result
            pending.extendleft(reversed(batch[len(done) :]))
            budget.host.progress(Progress("pulse"))

    await run_all(run_batches() for _ in range(min(CORES, len(pending))))
    if pending and budget.exceeded and otherwise is _REQUIRED:
        raise ReviewError(budget.exceeded.code, budget.exceeded.detail)
    return results


async def _run(tasks: list[Task[T]], budget: Budget) -> list[T]:
    """The results of the first tasks: as many as fit in one turn."""
    if budget.exceeded or not tasks:
        return []
    call = Call([task.work for task in tasks], budget.seconds_for_a_file)
    try:
        done = await asyncio.get_running_loop().run_in_executor(_THREADS, call.run)
    except asyncio.CancelledError:
        call.cancel()
        raise
    except StoppedError as stopped:
        budget.charge(tasks[stopped.index].path, stopped.seconds)
        raise
    for task, (_, seconds) in zip(tasks, done, strict=False):
        budget.charge(task.path, seconds)
    return [result for result, _ in done]


def _failure(task: Task[T], stopped: StoppedError, budget: Budget) -> FileError | None:
    """None after a first crash, which may be no fault of the file's."""
    if stopped.cause != "crash":
        return FileError(task.path, "ANALYSIS_LIMIT", budget.file_limit(task.path, stopped.cause))
    if task.crashed:
        return FileError(
            task.path, "ANALYZER_FAILED", f"a worker process died twice on {task.path}"
        )
    task.crashed = True
    return None


def warm_up() -> None:
    """Returns at once. The workers' code then loads while this process does something else."""
    POOL.start()
