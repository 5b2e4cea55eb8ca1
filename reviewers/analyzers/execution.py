"""Runs analysis off the event loop, with bounded concurrency, and caches its results."""

import asyncio
import os
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from tempfile import TemporaryDirectory
from typing import TypeVar

from reviewers.analyzers import cache
from reviewers.analyzers.analyzer import AnalyzerError, Diagnostic, Scan, Side, Source
from reviewers.priority import lower_priority
from reviewers.tasks import batched
from reviewers.workers import Task, in_workers
from reviewers.workers.budget import current
from reviewers.workers.turns import CORES, Turns

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
V = TypeVar("V")
Check = Callable[[Source], Iterable[Diagnostic]]
"""A module's function, since it runs in a worker."""

TOOL_SECONDS = 120.0
_BATCH_SIZE = 16

# Because of the GIL, more threads for one review would gain nothing and starve the event loop.
_THREAD_TURNS = Turns(1)
_THREADS = ThreadPoolExecutor(_THREAD_TURNS.most, "analyzer")
_TOOL_TURNS = Turns(max(2, CORES))
_TOOL_THREADS = ThreadPoolExecutor(_TOOL_TURNS.most, "analyzer-tool")
TOOL_INPUT_TURNS = Turns(max(2, CORES))
"""Limits how many reviews hold a tool's input files in memory at once."""


async def compute(work: Callable[[], T]) -> T:
    """In this process, so only for work that is quick and linear. The rest is for workers."""
    async with _THREAD_TURNS.take(current()):
        return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


async def compute_each(work: Callable[[Source], T], sources: Sequence[Source]) -> list[T]:
    """In batches, so that a large change does not delay others and can be cancelled."""
    done: list[T] = []
    for batch in batched(sources, _BATCH_SIZE):
        done += await compute(partial(list, map(work, batch)))
    return done


async def check_each(check: Check, sources: Sequence[Source]) -> list[list[Diagnostic]]:
    return await in_workers(Task(source.path, _listed, check, source) for source in sources)


def _listed(check: Check, source: Source) -> list[Diagnostic]:
    return list(check(source))


def file_by_file(check: Check) -> Scan:
    async def scan(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
        return list(chain(*await check_each(check, sources)))

    return cached_by_blob(scan)


def cached_by_blob(scan: Scan) -> Scan:
    """For a scan whose result for a file depends on that file alone."""

    async def cached(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
        keys = {source.path: (scan, source.path, source.blob) for source in sources}
        return await scan_unknown(side, sources, keys, partial(scan, side))

    return cached


async def scan_unknown(
    side: Side,
    sources: Sequence[Source],
    keys: Mapping[str, Hashable],
    scan: Callable[[Sequence[Source]], Awaitable[list[Diagnostic]]],
) -> list[Diagnostic]:
    """`keys`, by path, must cover all that a file's result depends on, its path included."""

    async def scan_each(unknown: Sequence[Source]) -> list[list[Diagnostic]]:
        by_path = defaultdict(list)
        for diagnostic in await scan(unknown):
            by_path[diagnostic.path].append(diagnostic)
        return [by_path[source.path] for source in unknown]

    return list(chain(*await _once(side, {keys[it.path]: it for it in sources}, scan_each)))


async def once_in_workers(side: Side, tasks: Mapping[K, Task[T]]) -> list[T]:
    """Each task's result. Its key must cover all that the result depends on."""
    return await _once(side, tasks, in_workers)


async def _once(
    side: Side, inputs: Mapping[K, V], work: Callable[[list[V]], Awaitable[list[T]]]
) -> list[T]:
    """Each input's result. `work` is given only those whose key is not in the cache."""
    results = cache.known(side, inputs)
    if unknown := [key for key in inputs if key not in results]:
        for key, result in zip(unknown, await work([inputs[it] for it in unknown]), strict=True):
            results[key] = result
            cache.put(side, key, result)
    return [results[key] for key in inputs]


async def run_tool(command: Sequence[str], files: Mapping[str, str]) -> bytes:
    """Runs a program in a temporary folder with only `files`. Their names must be trusted."""
    cancelled = threading.Event()
    try:
        loop = asyncio.get_running_loop()
        async with _TOOL_TURNS.take(current()):
            return await loop.run_in_executor(_TOOL_THREADS, _run, command, files, cancelled)
    finally:
        cancelled.set()


def _run(command: Sequence[str], files: Mapping[str, str], cancelled: threading.Event) -> bytes:
    with TemporaryDirectory(prefix="ally-") as folder:
        _write(folder, files)
        with subprocess.Popen(
            command,
            cwd=folder,
            env={"RAYON_NUM_THREADS": str(CORES)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            lower_priority(process.pid)
            output = _wait(process, cancelled)
    if process.returncode:
        raise AnalyzerError(f"exited with status {process.returncode}")
    return output


def _write(folder: str, files: Mapping[str, str]) -> None:
    """Uses few system calls, since this thread must reacquire the GIL after each."""
    for above in {os.path.dirname(name) for name in files} - {""}:
        os.makedirs(os.path.join(folder, above), exist_ok=True)
    for name, text in files.items():
        descriptor = os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            data = memoryview(text.encode())
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)


def _wait(process: subprocess.Popen[bytes], cancelled: threading.Event) -> bytes:
    deadline = time.monotonic() + TOOL_SECONDS
    while not cancelled.is_set() and time.monotonic() < deadline:
        try:
            return process.communicate(timeout=0.25)[0]
        except subprocess.TimeoutExpired:
            continue
    process.kill()
    raise AnalyzerError(f"did not finish in {TOOL_SECONDS:g} seconds")
