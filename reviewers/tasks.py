"""Work in batches, and concurrent work that leaves nothing running when a part of it fails."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

_A = TypeVar("_A")
_B = TypeVar("_B")


def batched(items: Sequence[_A], size: int) -> Iterator[Sequence[_A]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises the first task's error itself, not an ExceptionGroup."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def run_all(work: Iterable[Coroutine[Any, Any, _A]]) -> list[_A]:
    async with task_group() as group:
        tasks = [group.create_task(each) for each in work]
    return [task.result() for task in tasks]


async def run_both(
    first: Coroutine[Any, Any, _A], second: Coroutine[Any, Any, _B]
) -> tuple[_A, _B]:
    async with task_group() as group:
        tasks = group.create_task(first), group.create_task(second)
    return tasks[0].result(), tasks[1].result()
