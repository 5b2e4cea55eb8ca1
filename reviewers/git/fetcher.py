"""The one writer of a cached repository. Whoever waits meanwhile shares its next fetch."""

import asyncio
import base64
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import urlsplit

from reviewers.git import disk
from reviewers.git.process import Git, GitError

FETCH_OPTIONS = (
    *("--stdin", "--progress", "--no-tags", "--no-write-fetch-head"),
    *("--no-auto-maintenance", "--no-write-commit-graph", "--no-recurse-submodules"),
)
# Named only while fetching. A git that knew of it otherwise would fetch blobs one at a time.
PROMISOR = {"remote.origin.promisor": "true", "remote.origin.partialCloneFilter": "blob:none"}
BLOBS_ONLY = {**PROMISOR, "fetch.negotiationAlgorithm": "noop", "protocol.version": "2"}


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    token: Callable[[], Awaitable[str | None]] | None = None
    """Called before every fetch, so that a long review outlives any one token."""

    async def fetch(self, git: Git, wants: Collection[str], config: Mapping[str, str]) -> None:
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or "@" in address.netloc:
            raise GitError("a clone URL must be http or https, with no credentials in it")
        env = {"GIT_ALLOW_PROTOCOL": address.scheme}
        secrets = []
        if token := self.token and await self.token():
            secrets = [base64.b64encode(f"x-access-token:{token}".encode()).decode(), token]
            env |= {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": f"http.{self.url}.extraHeader",
                "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secrets[0]}",
            }
        fixed = {
            "remote.origin.url": self.url,
            "http.followRedirects": "false",
            # Ends a fetch whose parent was killed, should its server fall silent too.
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "600",
            # A pack appears whole or not at all, so a commit that is here has all its history.
            "fetch.unpackLimit": "1",
        }
        stdin = "".join(f"{want}\n" for want in wants).encode()
        try:
            await git.using({**fixed, **config}, env).run(
                "fetch", *FETCH_OPTIONS, "origin", stdin=stdin
            )
        except GitError as error:
            raise GitError(_publishable(error.problem.detail, git, secrets)) from None


def _publishable(detail: str, git: Git, secrets: Collection[str]) -> str:
    if "could not read Username" in detail:
        return "git fetch: the server refused the credentials"
    for secret in secrets:
        detail = detail.replace(secret, "***")
    return detail.replace(str(git.folder), "the cache")


Ask = TypeVar("Ask")
Answer = TypeVar("Answer")


@dataclass
class _Batch(Generic[Ask, Answer]):
    task: asyncio.Task[Answer] = field(init=False)
    asks: list[Ask] = field(default_factory=list)
    waiting: int = 0


class Batches(Generic[Ask, Answer]):
    """One run at a time. A run that has begun could give a stale answer, so it is not joined
    unless the caller accepts it."""

    def __init__(self, run: Callable[[list[Ask]], Awaitable[Answer]]) -> None:
        self._run = run
        self._turn = asyncio.Lock()
        self._next: _Batch[Ask, Answer] | None = None
        self._begun: _Batch[Ask, Answer] | None = None

    async def join(self, ask: Ask, accepts: Callable[[list[Ask]], bool] | None = None) -> Answer:
        """`accepts` is given the asks of the run under way, and says whether it answers this."""
        begun = self._begun
        if begun and begun.waiting and not begun.task.done() and accepts and accepts(begun.asks):
            return await self._wait_for(begun)
        batch = self._next
        if batch is None:
            batch = self._next = _Batch()
            batch.task = asyncio.create_task(self._take_turn(batch))
        batch.asks.append(ask)
        return await self._wait_for(batch)

    async def _wait_for(self, batch: _Batch[Ask, Answer]) -> Answer:
        batch.waiting += 1
        try:
            return await asyncio.shield(batch.task)
        finally:
            batch.waiting -= 1
            if not batch.waiting and not batch.task.done():
                self._close(batch)
                batch.task.cancel()
                await asyncio.wait([batch.task])

    async def _take_turn(self, batch: _Batch[Ask, Answer]) -> Answer:
        async with self._turn:
            self._close(batch)
            self._begun = batch
            return await self._run(batch.asks)

    def _close(self, batch: _Batch[Ask, Answer]) -> None:
        if self._next is batch:
            self._next = None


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
        self._git = replace(Git.isolated(git_dir), progress=self._advance)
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
                await disk.tidy(self._git, partial=self.partial)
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
            elif time.monotonic() - moved > 2 * self._git.stall_seconds:
                raise GitError("another worker's fetch of this repository has stalled")
        return descriptor

    def _advance(self) -> None:
        with suppress(OSError):
            os.utime(self._lock)
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()
