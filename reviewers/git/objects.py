"""A repository's objects, through one long-lived `git cat-file`."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import NamedTuple, TypeVar

from reviewers.git.process import Child, Git, GitError

Backfill = Callable[[Collection[str]], Awaitable[None]]
"""Fetches blobs that a partial clone lacks."""

T = TypeVar("T")


class Object(NamedTuple):
    id: str
    kind: str
    size: int
    data: bytes
    """As much of its beginning as was asked for."""


class Objects:
    def __init__(self, git: Git, backfill: Backfill | None) -> None:
        self._git = git
        self._backfill = backfill
        self._turn = asyncio.Lock()
        self._child: Child | None = None
        self._buffer = bytearray()

    async def find(self, names: Iterable[str]) -> dict[str, Object]:
        """Those that are here, without their contents."""
        return await self._ask("info", names, 0, lambda found: found)

    async def ensure(self, ids: Iterable[str]) -> None:
        """In a partial clone, fetch whichever are missing in one round trip."""
        if self._backfill:
            wanted = set(ids)
            if missing := wanted - (await self.find(wanted)).keys():
                await self._backfill(missing)

    async def read(
        self, ids: Iterable[str], most: int, keep: Callable[[Object], T]
    ) -> dict[str, T]:
        """What `keep` makes of each object. No more than `most` bytes of one are ever held."""
        wanted = dict.fromkeys(ids)
        found = await self._ask("contents", wanted, most, keep)
        if self._backfill and (missing := wanted.keys() - found.keys()):
            await self._backfill(missing)
            found |= await self._ask("contents", missing, most, keep)
        if missing := wanted.keys() - found.keys():
            raise GitError(f"the repository lacks object {min(missing)}")
        return found

    async def reopen(self, git: Git) -> None:
        async with self._turn:
            await self.close()
            self._git = git

    async def close(self) -> None:
        child, self._child = self._child, None
        self._buffer.clear()
        if child:
            await child.stop()

    async def _ask(
        self, verb: str, names: Iterable[str], most: int, keep: Callable[[Object], T]
    ) -> dict[str, T]:
        asked = [name for name in names if name and name.isprintable()]
        found: dict[str, T] = {}
        if not asked:
            return found
        async with self._turn:
            if self._child is None:
                command = ["cat-file", "--batch-command", "--buffer"]
                self._child = await self._git.start(command, listens=True)
            try:
                self._child.send(("".join(f"{verb} {n}\n" for n in asked) + "flush\n").encode())
                for name in asked:
                    if answer := await self._answer(most if verb == "contents" else None):
                        found[name] = keep(answer)
            except BaseException:
                # Answers that were not read would go to the next caller.
                await self.close()
                raise
        return found

    async def _answer(self, most: int | None) -> Object | None:
        while (end := self._buffer.find(b"\n")) < 0:
            await self._fill()
        header = self._buffer[:end].decode().split(" ")
        del self._buffer[: end + 1]
        if not header[-1].isdigit():
            return None
        size = int(header[2])
        data = b"" if most is None else await self._take(min(size, most), of=size + 1)
        return Object(header[0], header[1], size, data)

    async def _take(self, count: int, of: int) -> bytes:
        while len(self._buffer) < count:
            await self._fill()
        data = bytes(self._buffer[:count])
        while len(self._buffer) < of:
            of -= len(self._buffer)
            self._buffer.clear()
            await self._fill()
        del self._buffer[:of]
        return data

    async def _fill(self) -> None:
        if self._child is None:
            raise GitError("the repository was closed")
        child = self._child
        chunk = await child.read()
        if not chunk:
            await child.finish(ok=())
        self._buffer += chunk
