"""Bare copies of repositories, kept apart by installation and evicted when least recently used."""

import asyncio
import hashlib
import math
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache

from reviewers.git import disk
from reviewers.git.conflicts import Conflict, find_conflict
from reviewers.git.damage import Inspector
from reviewers.git.fetcher import Fetcher
from reviewers.git.process import Git, GitError
from reviewers.git.remote import Remote
from reviewers.git.repository import Repository
from reviewers.git.shallow import Depth
from reviewers.git.word_index import WordIndex

__all__ = ["GitCache", "Mirror", "Remote"]

# Up to this size, fetching everything is quicker than a second round trip for the blobs.
SMALL_KB = 20 * 1024
_TEMP_SECONDS = 60
_INDEXES_BYTES = 16 * 1024 * 1024
_SHA = re.compile(r"[0-9a-f]{40}")
_NO_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^/|[/.]$|^$")


class Mirror:
    """One user's view of a cached repository."""

    def __init__(
        self,
        git_dir: Path,
        fetcher: Fetcher,
        remote: Remote,
        progress: Callable[[], None] | None,
        words: WordIndex,
    ) -> None:
        self._fetcher = fetcher
        self._remote = remote
        self._progress = progress
        self.repository = Repository(
            git_dir,
            backfill=self._backfill if fetcher.partial else None,
            deepen=self._deepen if fetcher.depth else None,
            words=words,
        )

    async def fetch(
        self,
        *,
        branches: Iterable[str] = (),
        pull: int | None = None,
        commits: Iterable[str] = (),
        optional: Iterable[str] = (),
        since: float = math.inf,
    ) -> dict[str, str]:
        """Fetch these in one round trip, and return each branch's tip.

        The server must have `branches` and `commits`. It may have lost the `optional` commits. A
        fetch that is running, or has just ended, is shared if it covers the same refs and began
        after the time `since`.

        A shallow copy takes more trips, until it has all that relates the branches and `commits`.
        """
        refs = {branch: _local_ref(branch) for branch in branches}
        required = {_checked(sha) for sha in commits}
        asked = required | {_checked(sha) for sha in optional}
        missing = await self._absent(asked)
        if self._fetcher.may_lack_parents:
            missing = asked
        wants = [f"+refs/heads/{branch}:{ref}" for branch, ref in refs.items()] + sorted(missing)
        if pull is not None and (missing or not required):
            wants.append(f"+refs/pull/{pull:d}/head:refs/pull/{pull:d}")
        with self._reporting_progress():
            not_found = await self._fetcher.history(self._remote, wants, since) if wants else ()
        if gone := [branch for branch in refs if f"refs/heads/{branch}" in not_found]:
            raise GitError(f"the server has no branch {gone[0]}")
        if lost := await self._absent(required & missing):
            raise GitError(f"the server has no commit {min(lost)}")
        tips = await self.repository.require(*refs.values()) if refs else []
        if related := required.union(tips):
            await self.repository.deepen_for(*related)
        return dict(zip(refs, tips, strict=True))

    async def conflicts(self, base: str, head: str, by_rebase: bool = False) -> Conflict | None:
        return await find_conflict(self.repository, base, head, by_rebase=by_rebase)

    async def _absent(self, commits: set[str]) -> set[str]:
        return commits - (await self.repository.resolve_all(commits)).keys()

    async def _backfill(self, blobs: Collection[str]) -> None:
        with self._reporting_progress():
            await self._fetcher.contents(self._remote, blobs)

    async def _deepen(self, whole: bool) -> None:
        with self._reporting_progress():
            await self._fetcher.deepen(self._remote, whole)

    @contextmanager
    def _reporting_progress(self) -> Iterator[None]:
        if self._progress:
            self._fetcher.listeners.append(self._progress)
        try:
            yield
        finally:
            if self._progress:
                self._fetcher.listeners.remove(self._progress)


class GitCache:
    def __init__(self, folder: Path, max_bytes: int, *, shallow: bool = False) -> None:
        """`shallow` fetches only the history that is needed, for a folder that is used once."""
        self._shallow = shallow
        self._depths = defaultdict[Path, Depth](Depth)
        self._folder = folder.absolute()
        self._max_bytes = max_bytes
        self._fetchers: dict[tuple[Path, int], Fetcher] = {}
        self._inspector = Inspector()
        self._indexes = LRUCache[Path, WordIndex](_INDEXES_BYTES, lambda index: index.size)

    @asynccontextmanager
    async def open(
        self,
        installation_id: int,
        repository_id: int,
        remote: Remote,
        *,
        progress: Callable[[], None] | None = None,
        size_kb: int | None = None,
    ) -> AsyncIterator[Mirror]:
        """A repository that is large, or of unknown size, is cached without blobs.

        `size_kb` is GitHub's figure, which is 0 until it is first measured.
        """
        git_dir = self._path(installation_id, repository_id)
        small = size_kb is not None and 0 < size_kb <= SMALL_KB
        descriptor = await _lock_shared(git_dir, partial=not small)
        # The inode tells a repository from one that was discarded at the same path.
        key = git_dir, os.fstat(descriptor).st_ino
        if key not in self._fetchers:
            depth = self._depths[git_dir] if self._shallow else None
            self._fetchers[key] = Fetcher(git_dir, small=small, depth=depth)
        fetcher = self._fetchers[key]
        fetcher.users += 1
        words = self._indexes.setdefault(git_dir, WordIndex())
        try:
            mirror = Mirror(git_dir, fetcher, remote, progress, words)
            async with (
                self._healing(mirror.repository.git, descriptor, progress),
                mirror.repository,
            ):
                yield mirror
        finally:
            fetcher.users -= 1
            if not fetcher.users:
                del self._fetchers[key]
            with suppress(OSError):
                os.utime(descriptor)
            os.close(descriptor)
            self._indexes[git_dir] = words  # At its new size.

    @asynccontextmanager
    async def _healing(
        self, git: Git, descriptor: int, progress: Callable[[], None] | None
    ) -> AsyncIterator[None]:
        """After git has failed, discard a damaged copy, so that the next attempt fetches anew."""
        git = replace(git, progress=progress or git.progress)
        try:
            yield
        except Exception as error:
            if git.failures or isinstance(error, GitError):
                await self._discard_if_damaged(git, descriptor)
            raise
        if git.failures:
            await self._discard_if_damaged(git, descriptor)

    async def _discard_if_damaged(self, git: Git, descriptor: int) -> None:
        with suppress(OSError):
            damaged = await self._inspector.is_damaged(git)
            # Another user may have replaced it already.
            if damaged and os.path.samestat(os.fstat(descriptor), os.stat(git.folder)):
                await asyncio.to_thread(disk.discard, git.folder)

    def remove(self, installation_id: int, repository_id: int | None = None) -> None:
        """Delete the code now, even during a review: Ally no longer has access to it."""
        disk.discard(self._path(installation_id, repository_id))

    async def evict(self) -> int:
        """Get under the size cap, keeping what is in use. Returns how many were deleted."""
        return await asyncio.to_thread(self._evict)

    def _evict(self) -> int:
        for temp in (
            *self._folder.glob(f"{disk.TEMP_PREFIX}*"),
            *self._folder.glob(f"*/{disk.TEMP_PREFIX}*"),
        ):
            with suppress(FileNotFoundError):
                if time.time() - temp.stat().st_mtime > _TEMP_SECONDS:
                    shutil.rmtree(temp, ignore_errors=True)
        found = []
        for git_dir in self._folder.glob("[0-9]*/*.git"):
            with suppress(FileNotFoundError):
                found.append((git_dir.stat().st_mtime_ns, disk.size(git_dir), git_dir))
        excess = sum(size for _, size, _ in found) - self._max_bytes
        evicted = 0
        for _, size, git_dir in sorted(found):
            if excess > 0 and _discard_unless_locked(git_dir):
                excess -= size
                evicted += 1
        return evicted

    def _path(self, installation_id: int, repository_id: int | None) -> Path:
        folder = self._folder / f"{installation_id:d}"
        return folder if repository_id is None else folder / f"{repository_id:d}.git"


async def _lock_shared(git_dir: Path, *, partial: bool) -> int:
    """Create the repository if it is missing, and lock it against eviction."""
    try:
        while True:
            try:
                if (descriptor := disk.try_lock(git_dir, shared=True)) is not None:
                    return descriptor
                await asyncio.sleep(0.01)
            except FileNotFoundError:
                disk.create(git_dir, partial=partial)
    except OSError as error:
        raise GitError(f"the git cache cannot be written: {error.strerror}") from error


def _discard_unless_locked(git_dir: Path) -> bool:
    with suppress(FileNotFoundError):
        if (descriptor := disk.try_lock(git_dir)) is not None:
            try:
                disk.discard(git_dir)
            finally:
                os.close(descriptor)
            return True
    return False


def _local_ref(branch: str) -> str:
    """Hashed, because a branch `a/b` cannot be stored beside what is left of a deleted `a`."""
    if _NO_BRANCH.search(branch):
        raise GitError(f"{branch!r} is not a branch name")
    return f"refs/branches/{hashlib.sha256(branch.encode()).hexdigest()[:32]}"


def _checked(sha: str) -> str:
    if not _SHA.fullmatch(sha):
        raise GitError(f"{sha!r} is not a full commit SHA")
    return sha
