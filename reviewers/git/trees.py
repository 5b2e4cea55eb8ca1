"""Walking a commit's folders, reading only those on the way."""

import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from reviewers.git.objects import Object, Objects
from reviewers.git.process import GitError
from reviewers.git.text import decode_path


class Folder(NamedTuple):
    """Object ids by name. Symlinks and submodules are neither files nor folders."""

    files: dict[str, str]
    folders: dict[str, str]


def parse_tree(tree: Object) -> Folder:
    folder = Folder({}, {})
    entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(tree.id) // 2), re.DOTALL)
    for mode, name, raw_id in entry.findall(tree.data):
        if name in (b".", b"..") or b"/" in name:
            continue
        if mode.startswith(b"100"):
            folder.files[decode_path(name)] = raw_id.hex()
        elif mode.endswith(b"40000"):
            folder.folders[decode_path(name)] = raw_id.hex()
    return folder


def is_safe(path: str) -> bool:
    """Whether the path stays inside any folder that it is joined to."""
    return not {"", ".", ".."}.intersection(path.split("/"))


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


class Trees:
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
        self._folders.update(await self._objects.read(unread, sys.maxsize, parse_tree))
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
