"""Fetching into a cached repository: one fetch at a time, shared by all who wait for it."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reviewers.git import disk
from reviewers.git.batcher import Batcher
from reviewers.git.process import Git, GitError
from reviewers.git.remote import Remote
from reviewers.git.shallow import WHOLE, Depth, is_shallow

# Set only while fetching. Otherwise other commands would fetch missing blobs one at a time.
_PROMISOR = {"remote.origin.promisor": "true", "remote.origin.partialCloneFilter": "blob:none"}
_BLOBS_ONLY = {**_PROMISOR, "fetch.negotiationAlgorithm": "noop", "protocol.version": "2"}

_POLL_SECONDS = 0.01
# For this long after it ends, a fetch is shared as if it were still running.
_RECENT_SECONDS = 0.5
_MISSING = re.compile(r"(?:couldn't find remote ref|not our ref|unadvertised object) ([^\s;]+)")
_DAMAGED = re.compile(
    r"bad object|is corrupt|reference broken|not a git repository|did not send all necessary"
    r"|unresolved delta|bad config line"
)


class _FetchRequest(NamedTuple):
    remote: Remote
    wants: Collection[str]
    at: float = 0


class _Fetched(NamedTuple):
    requests: list[_FetchRequest]
    not_found: set[str]
    ended: float


class Fetcher:
    def __init__(self, git_dir: Path, *, small: bool, depth: Depth | None = None) -> None:
        self.depth = depth
        """None to fetch all history."""
        self.partial = disk.is_partial(git_dir)
        self.users = 0
        self.listeners: list[Callable[[], None]] = []
        """Everyone who is waiting, whether for this fetch or the next."""
        self._git = replace(Git.isolated(git_dir), progress=self._record_progress)
        self._lock = git_dir / "objects"
        self._unfinished = git_dir / "ally-writing"
        # The old protocol takes a request fewer, but lists every ref that the server has.
        self._config = {"protocol.version": "0" if small else "2"}
        self._history = Batcher(self._fetch_history)
        self._contents = Batcher(self._fetch_contents)
        self._last_history: _Fetched | None = None
        self._last_blobs: set[str] = set()

    async def history(self, remote: Remote, refspecs: Collection[str], since: float) -> set[str]:
        """Fetch what the server has of these, and return the refs and SHAs that it lacks."""

        def answers(requests: list[_FetchRequest]) -> bool:
            brought = {want for request in requests for want in request.wants}
            return requests[-1].at >= since and brought.issuperset(refspecs)

        last = self._last_history
        if last and time.monotonic() - last.ended < _RECENT_SECONDS and answers(last.requests):
            return last.not_found
        return await self._history.join(_FetchRequest(remote, refspecs, time.time()), answers)

    async def deepen(self, remote: Remote, whole: bool) -> None:
        assert self.depth
        if self.depth.fetched == WHOLE and is_shallow(self._git):
            raise GitError("the server did not send the whole history")
        self.depth.increase(whole=whole)
        await self._history.join(_FetchRequest(remote, (), time.time()))

    @property
    def may_lack_parents(self) -> bool:
        """A shallow fetch stores its commits before it records where they are cut."""
        return self.depth is not None and self._unfinished.exists()

    async def contents(self, remote: Remote, blobs: Collection[str]) -> None:
        await self._contents.join(_FetchRequest(remote, blobs))

    async def _fetch_history(self, requests: list[_FetchRequest]) -> set[str]:
        wants = {
            want.removeprefix("+").split(":")[0]: want
            for request in requests
            for want in request.wants
        }
        config = self._config | (_PROMISOR if self.partial else {})
        self._last_history, not_found = None, set()
        async with self._writing():
            depth, options = self.depth.wanted if self.depth else WHOLE, []
            if self.depth and (depth < WHOLE or is_shallow(self._git)):
                wants |= {tip: tip for tip in self.depth.tips}
                options = [f"--depth={depth}"]
            while wants:
                try:
                    await requests[-1].remote.fetch(self._git, wants.values(), config, *options)
                    break
                except GitError as error:
                    # One deleted branch must not fail the others that share its fetch.
                    named = wants.keys() & set(_MISSING.findall(error.problem.detail))
                    if not named:
                        raise
                    not_found |= named
                    wants = {name: want for name, want in wants.items() if name not in named}
            if self.depth:
                refs = await self._git.run("for-each-ref", "--format=%(objectname)")
                self.depth.tips.update(refs.decode().split(), wants.keys() & wants.values())
                self.depth.fetched = depth
        self._last_history = _Fetched(requests, not_found, time.monotonic())
        return not_found

    async def _fetch_contents(self, requests: list[_FetchRequest]) -> None:
        if blobs := {blob for request in requests for blob in request.wants} - self._last_blobs:
            async with self._writing():
                await requests[-1].remote.fetch(self._git, blobs, _BLOBS_ONLY)
            self._last_blobs = blobs

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        try:
            descriptor = await self._wait_for_lock()
            try:
                if self._unfinished.exists():
                    await asyncio.to_thread(disk.remove_leftovers, self._git.folder)
                self._unfinished.touch()
                await disk.repack(self._git, partial=self.partial)
                yield
                self._unfinished.unlink()
            finally:
                os.close(descriptor)
        except GitError as error:
            if _DAMAGED.search(error.problem.detail):
                # The next attempt starts with an empty repository.
                await asyncio.to_thread(disk.discard, self._git.folder)
            raise
        except OSError as error:
            raise GitError(f"the git cache cannot be written: {error.strerror}") from error

    async def _wait_for_lock(self) -> int:
        """Another process may be fetching. It shows its progress by touching the lock."""
        touched, moved = self._lock.stat().st_mtime_ns, time.monotonic()
        while (descriptor := disk.try_lock(self._lock)) is None:
            await asyncio.sleep(_POLL_SECONDS)
            if (now := self._lock.stat().st_mtime_ns) != touched:
                touched, moved = now, time.monotonic()
                self._notify()
            elif time.monotonic() - moved > 2 * self._git.stall_seconds:
                raise GitError("another worker's fetch of this repository has stalled")
        return descriptor

    def _record_progress(self) -> None:
        with suppress(OSError):
            os.utime(self._lock)
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()
