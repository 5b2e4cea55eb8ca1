"""Reading a repository's objects and trees, through one long-lived `git cat-file`."""

import asyncio
import re
import sys
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import NamedTuple, TypeVar

from reviewers.git.process import SMALL_CACHES, Child, Git, GitError
from reviewers.git.text import decode_path

Backfill = Callable[[Collection[str]], Awaitable[None]]
"""Fetches blobs that a partial clone lacks."""

T = TypeVar("T")


class Object(NamedTuple):
    id: str
    kind: str
    size: int
    data: bytes
    """As much of its beginning as was asked for."""


class Folder(NamedTuple):
    """Object ids by name. Symlinks and submodules are neither files nor folders."""

    files: dict[str, str]
    folders: dict[str, str]
    symlinks: dict[str, str]


class Objects:
    def __init__(self, git: Git, backfill: Backfill | None) -> None:
        self._git = git
        self._backfill = backfill
        self._lock = asyncio.Lock()
        self._child: Child | None = None
        self._buffer = bytearray()

    async def find(self, names: Iterable[str]) -> dict[str, Object]:
        """The objects that exist locally, without their contents."""
        return await self._query("info", names, 0, lambda found: found)

    async def ensure(self, ids: Iterable[str]) -> None:
        """In a partial clone, fetch whichever are missing in one round trip."""
        if self._backfill:
            wanted = set(ids)
            if missing := wanted - (await self.find(wanted)).keys():
                await self._backfill(missing)

    async def read(
        self, ids: Iterable[str], limit: int, keep: Callable[[Object], T]
    ) -> dict[str, T]:
        """`keep` applied to each object. No more than `limit` bytes of one are held in memory."""
        wanted = dict.fromkeys(ids)
        found = await self._query("contents", wanted, limit, keep)
        if self._backfill and (missing := wanted.keys() - found.keys()):
            await self._backfill(missing)
            found |= await self._query("contents", missing, limit, keep)
        if missing := wanted.keys() - found.keys():
            raise self._git.failure(f"the repository lacks object {min(missing)}")
        return found

    async def reopen(self, git: Git) -> None:
        async with self._lock:
            await self.close()
            self._git = git

    async def close(self) -> None:
        child, self._child = self._child, None
        self._buffer.clear()
        if child:
            await child.stop()

    async def _query(
        self, verb: str, names: Iterable[str], limit: int, keep: Callable[[Object], T]
    ) -> dict[str, T]:
        asked = [name for name in names if name and name.isprintable()]
        found: dict[str, T] = {}
        if not asked:
            return found
        async with self._lock:
            if self._child is None:
                command = ["cat-file", "--batch-command", "--buffer"]
                self._child = await self._git.using(SMALL_CACHES).start(command, with_stdin=True)
            try:
                self._child.send(("".join(f"{verb} {n}\n" for n in asked) + "flush\n").encode())
                for name in asked:
                    if answer := await self._read_reply(limit if verb == "contents" else None):
                        found[name] = keep(answer)
            except BaseException:
                # Unread replies would go to the next caller.
                await self.close()
                raise
        return found

    async def _read_reply(self, limit: int | None) -> Object | None:
        while (end := self._buffer.find(b"\n")) < 0:
            await self._fill()
        header = self._buffer[:end].decode().split(" ")
        del self._buffer[: end + 1]
        if not header[-1].isdigit():
            return None
        size = int(header[2])
        data = b"" if limit is None else await self._take(min(size, limit), of=size + 1)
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


class Trees:
    """Walks a commit's folders, reading only those on the way to a path."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._folders: dict[str, Folder] = {}
        self._roots: dict[str, str] = {}

    async def root(self, commit: str) -> str:
        if commit in self._roots:
            return self._roots[commit]
        peeled, tree = f"{commit}^{{commit}}", f"{commit}^{{tree}}"
        found = await self._objects.find([peeled, tree])
        if tree not in found:
            raise GitError(f"the repository has no commit {commit}")
        if peeled in found:
            self._roots[found[peeled].id] = found[tree].id
        return found[tree].id

    async def read(self, ids: Iterable[str]) -> dict[str, Folder]:
        wanted = set(ids)
        unread = [tree for tree in wanted if tree not in self._folders]
        self._folders.update(await self._objects.read(unread, sys.maxsize, _parse_tree))
        return {tree: self._folders[tree] for tree in wanted}

    async def locate(self, commit: str, folders: Iterable[str]) -> dict[str, str]:
        """The tree id of each folder that exists, and of those above it. The root is ""."""
        levels: dict[int, set[str]] = {}
        for folder in set(folders):
            while folder:
                levels.setdefault(folder.count("/"), set()).add(folder)
                folder = parent(folder)
        found = {"": await self.root(commit)}
        for depth in sorted(levels):
            reachable = [folder for folder in levels[depth] if parent(folder) in found]
            read = await self.read(found[parent(folder)] for folder in reachable)
            for folder in reachable:
                above, _, name = folder.rpartition("/")
                if tree := read[found[above]].folders.get(name):
                    found[folder] = tree
        return found

    async def lookup(self, commit: str, paths: Iterable[str]) -> dict[str, str]:
        safe = [path for path in paths if is_safe(path)]
        trees = await self.locate(commit, map(parent, safe))
        read = await self.read(trees.values())
        found = {}
        for path in safe:
            above, _, name = path.rpartition("/")
            if above in trees and (blob := read[trees[above]].files.get(name)):
                found[path] = blob
        return found


def _parse_tree(tree: Object) -> Folder:
    folder = Folder({}, {}, {})
    entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(tree.id) // 2), re.DOTALL)
    for mode, name, raw_id in entry.findall(tree.data):
        if name in (b".", b"..") or b"/" in name:
            continue
        if mode.startswith(b"100"):
            folder.files[decode_path(name)] = raw_id.hex()
        elif mode.endswith(b"40000"):
            folder.folders[decode_path(name)] = raw_id.hex()
        elif mode.startswith(b"120"):
            folder.symlinks[decode_path(name)] = raw_id.hex()
    return folder


def is_safe(path: str) -> bool:
    """Whether the path stays inside any folder that it is joined to."""
    return not {"", ".", ".."}.intersection(path.split("/"))


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parent(path: str) -> str:
    return path.rpartition("/")[0]
