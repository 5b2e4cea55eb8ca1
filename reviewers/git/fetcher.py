"""The one writer of a cached repository. Whoever waits meanwhile shares its next fetch."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reviewers.git import disk, packs
from reviewers.git.batches import Batches
from reviewers.git.process import Git, GitError
from reviewers.git.remote import BLOBS_ONLY, PROMISOR, Remote

_POLL_SECONDS = 0.01
_LACKED = re.compile(r"(?:couldn't find remote ref|not our ref|unadvertised object) ([^\s;]+)")
_DAMAGED = re.compile(
    r"bad object|is corrupt|reference broken|not a git repository|did not send all necessary"
    r"|unresolved delta|bad config line"
)


class _Ask(NamedTuple):
    remote: Remote
    wants: Collection[str]
    at: float = 0


class Fetcher:
    def __init__(self, git_dir: Path, *, small: bool) -> None:
        self.partial = disk.is_partial(git_dir)
        self.users = 0
        self.listeners: list[Callable[[], None]] = []
        """Everyone who is waiting, whether for this fetch or the next."""
        self._git = replace(Git.sealed(git_dir), progress=self._advance)
        self._lock = git_dir / "objects"
        self._unfinished = git_dir / "ally-writing"
        # The old protocol takes a request fewer, but lists every ref that the server has.
        self._config = {"protocol.version": "0" if small else "2"}
        self._history = Batches(self._fetch_history)
        self._contents = Batches(self._fetch_contents)
        self._last_blobs: set[str] = set()

    async def history(self, remote: Remote, refspecs: Collection[str], since: float) -> set[str]:
        """Fetch what the server has of these, and return the refs and SHAs that it lacks."""

        def answers(asks: list[_Ask]) -> bool:
            brought = {want for ask in asks for want in ask.wants}
            return asks[-1].at >= since and brought.issuperset(refspecs)

        return await self._history.join(_Ask(remote, refspecs, time.time()), answers)

    async def contents(self, remote: Remote, blobs: Collection[str]) -> None:
        await self._contents.join(_Ask(remote, blobs))

    async def _fetch_history(self, asks: list[_Ask]) -> set[str]:
        wants = {want.removeprefix("+").split(":")[0]: want for ask in asks for want in ask.wants}
        config = self._config | (PROMISOR if self.partial else {})
        lacked = set()
        async with self._writing():
            while wants:
                try:
                    await asks[-1].remote.fetch(self._git, wants.values(), config)
                    break
                except GitError as error:
                    # One deleted branch must not fail the others that share its fetch.
                    named = wants.keys() & set(_LACKED.findall(error.problem.detail))
                    if not named:
                        raise
                    lacked |= named
                    wants = {name: want for name, want in wants.items() if name not in named}
        return lacked

    async def _fetch_contents(self, asks: list[_Ask]) -> None:
        if blobs := {blob for ask in asks for blob in ask.wants} - self._last_blobs:
            async with self._writing():
                await asks[-1].remote.fetch(self._git, blobs, BLOBS_ONLY)
            self._last_blobs = blobs

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        try:
            descriptor = await self._wait_for_lock()
            try:
                if self._unfinished.exists():
                    await asyncio.to_thread(disk.clear_debris, self._git.folder)
                self._unfinished.touch()
                await packs.tidy(self._git, partial=self.partial)
                yield
                self._unfinished.unlink()
            finally:
                os.close(descriptor)
        except GitError as error:
            if _DAMAGED.search(error.problem.detail):
                # The next attempt starts afresh.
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
            elif time.monotonic() - moved > 2 * self._git.patience:
                raise GitError("another worker's fetch of this repository has stalled")
        return descriptor

    def _advance(self) -> None:
        with suppress(OSError):
            os.utime(self._lock)
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()
