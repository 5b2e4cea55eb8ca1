"""Where analysis runs: off the event loop, in bounded numbers, and once for each blob."""

import asyncio
import os
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from tempfile import TemporaryDirectory
from typing import TypeVar

from cachetools import LRUCache

from reviewers.analyzers.analyzer import AnalyzerError, Diagnostic, Scan, Side, Source

T = TypeVar("T")

TOOL_SECONDS = 120.0
_FILES_A_TURN = 16

# One thread is all that the interpreter can use; more would only starve the event loop.
_THINKER = ThreadPoolExecutor(1, "analyzer")
_TOOLS_AT_ONCE = max(2, os.cpu_count() or 2)
_TOOLS = ThreadPoolExecutor(_TOOLS_AT_ONCE, "analyzer-tool")
_RESULTS: LRUCache[Hashable, list[Diagnostic]] = LRUCache(
    50_000, lambda diagnostics: 1 + len(diagnostics)
)


async def compute(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THINKER, work)


async def compute_each(work: Callable[[Source], T], sources: Sequence[Source]) -> list[T]:
    """In turns, so that a large change neither holds up others nor outlives its cancellation."""
    done: list[T] = []
    for start in range(0, len(sources), _FILES_A_TURN):
        done += await compute(partial(list, map(work, sources[start : start + _FILES_A_TURN])))
    return done


def file_by_file(check: Callable[[Source], Iterable[Diagnostic]]) -> Scan:
    async def scan(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
        found = await compute_each(lambda source: list(check(source)), sources)
        return [diagnostic for diagnostics in found for diagnostic in diagnostics]

    return cached_by_blob(scan)


def cached_by_blob(scan: Scan) -> Scan:
    """For a scan whose result for a file depends on that file alone."""

    async def cached(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
        known = {source.path: recall(side, (scan, source.path, source.blob)) for source in sources}
        unknown = [source for source in sources if known[source.path] is None]
        fresh = defaultdict(list)
        for diagnostic in await scan(side, unknown) if unknown else ():
            fresh[diagnostic.path].append(diagnostic)
        for source in unknown:
            known[source.path] = fresh[source.path]
            remember(side, (scan, source.path, source.blob), fresh[source.path])
        return [diagnostic for diagnostics in known.values() for diagnostic in diagnostics or ()]

    return cached


def recall(side: Side, key: Hashable) -> list[Diagnostic] | None:
    return _RESULTS.get((side.repo.git.folder, key))


def remember(side: Side, key: Hashable, diagnostics: list[Diagnostic]) -> None:
    if len(diagnostics) < _RESULTS.maxsize:
        _RESULTS[side.repo.git.folder, key] = diagnostics


@lru_cache(maxsize=8)
def room_for_copies(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """Hold it while a tool's files are in memory, or a burst would keep every review's there."""
    return asyncio.Semaphore(2 * _TOOLS_AT_ONCE)


async def run_tool(command: Sequence[str], files: Mapping[str, str]) -> bytes:
    """The output of a program run in a new folder that holds only `files`, under our own names."""
    cancelled = threading.Event()
    try:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(_TOOLS, _run, command, files, cancelled)
    finally:
        cancelled.set()


def _run(command: Sequence[str], files: Mapping[str, str], cancelled: threading.Event) -> bytes:
    with TemporaryDirectory(prefix="ally-") as folder:
        _write(folder, files)
        with subprocess.Popen(
            command,
            cwd=folder,
            env={"RAYON_NUM_THREADS": "2"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            output = _wait(process, cancelled)
    if process.returncode:
        raise AnalyzerError(f"exited with status {process.returncode}")
    return output


def _write(folder: str, files: Mapping[str, str]) -> None:
    """In few system calls, since after each this thread waits its turn for the interpreter."""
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
