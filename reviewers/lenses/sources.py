"""The two commits as a model may see them. Every read of the repository goes through here."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from cachetools import LRUCache

from reviewers.git.repository import Matches, Repository
from reviewers.git.text import split_lines
from reviewers.source.scope import is_ignored, scope
from reviewers.source.syntax import Definition, definitions_of
from reviewers.types.change import Change, FileChange
from reviewers.types.settings import ReviewRules

_PATH = re.compile(r"[\w.@+~/-]{1,500}")
_KEPT_BYTES = 8 * 1024 * 1024


class Sources:
    def __init__(self, repo: Repository, change: Change, rules: ReviewRules) -> None:
        self._repo = repo
        self._rules = rules
        self._texts = LRUCache[tuple[str, str], str | None](_KEPT_BYTES, sys.getsizeof)
        self._definitions: dict[str, list[Definition]] = {}
        self.change = change
        self.base, self.head = change.base, change.head
        self.identity = json.dumps([self.base, self.head, rules.ignore])
        self.changed = {file.path: file for file in self.visible(change.files)}

    @cached_property
    def in_scope(self) -> list[FileChange]:
        return self.visible(scope(self.change, self._rules).files)

    def is_visible(self, path: str) -> bool:
        return not is_ignored(self._rules, path)

    def names_ignored(self, text: str) -> bool:
        """Whether the text has an ignored path, from the root or below some other folder."""
        words = {word.rstrip(".") for word in _PATH.findall(text.replace("\\", "/"))}
        paths = (word.split("/") for word in words if "/" in word or "." in word)
        ends = ("/".join(parts[at:]) for parts in paths for at in range(len(parts)) if parts[at])
        return not all(map(self.is_visible, ends))

    def visible(self, files: Iterable[FileChange]) -> list[FileChange]:
        return [
            file
            if file.old_path == file.path or self.is_visible(file.old_path)
            else _without_origin(file)
            for file in files
            if self.is_visible(file.path)
        ]

    def resolve_path(self, given: str) -> str:
        """The path that a model means. One that leaves the repository stays as it is."""
        if given in self.changed:
            return given
        given = given.strip().removeprefix("./")
        for prefix in ("a/", "b/", "/"):
            if given.removeprefix(prefix) in self.changed:
                return given.removeprefix(prefix)
        if given.startswith('"'):
            return next((path for path in self.changed if json.dumps(path) == given), given)
        return given

    async def texts(self, commit: str, paths: Iterable[str]) -> dict[str, str]:
        """Of those paths that are text files or changed links, and not ignored."""
        wanted = [path for path in paths if self.is_visible(path)]
        known = {it: self._texts[commit, it] for it in wanted if (commit, it) in self._texts}
        if missing := [path for path in wanted if path not in known]:
            found = await self._repo.texts(commit, missing)
            for path in missing:
                known[path] = found.get(path, self._shown(commit, path))
                with suppress(ValueError):  # It is larger than the cache.
                    self._texts[commit, path] = known[path]
        return {path: text for path in wanted if (text := known[path]) is not None}

    def _shown(self, commit: str, path: str) -> str | None:
        """The text of a link, or of a binary that a link brings into scope, for quoting."""
        file = self.changed.get(path)
        if commit != self.head or not (
            file and file.hunks and (file.new_link or file.enters_scope)
        ):
            return None
        return "".join(f"{line.text}\n" for line in file.hunks[0].lines if line.mark == "+")

    async def text(self, path: str, commit: str | None = None) -> str | None:
        return (await self.texts(commit or self.head, [path])).get(path)

    async def lines(self, path: str, commit: str | None = None) -> list[str]:
        return split_lines(await self.text(path, commit) or "")

    async def definitions(self, paths: Sequence[str]) -> dict[str, list[Definition]]:
        texts = await self.texts(self.head, (p for p in paths if p not in self._definitions))
        await self.definitions_in(texts)
        return {path: self._definitions.get(path, []) for path in paths}

    async def definitions_in(self, texts: Mapping[str, str]) -> dict[str, list[Definition]]:
        """For a caller that has read these files at the head."""
        new = {path: text for path, text in texts.items() if path not in self._definitions}
        self._definitions |= await definitions_of(new)
        return {path: self._definitions[path] for path in texts}

    async def existing(self, paths: Iterable[str]) -> set[str]:
        """Those that are files at the head. Reads none of them."""
        return set(filter(self.is_visible, await self._repo.lookup(self.head, paths)))

    async def files_under(self, commit: str, folders: Collection[str]) -> dict[str, list[str]]:
        """All the files below each of the folders that exist."""
        return {
            folder: sorted(filter(self.is_visible, await self._repo.files(commit, folder)))
            for folder in await self._repo.folders(commit, folders)
        }

    async def folder(self, commit: str, path: str) -> list[str]:
        """Paths directly inside a folder. Those of folders end in a slash."""
        prefix = "" if path in ("", ".", "/") else f"{path.rstrip('/')}/"
        files, folders = await self._repo.folder(commit, prefix)
        paths = [f"{prefix}{name}/" for name in folders] + [prefix + name for name in files]
        return sorted(filter(self.is_visible, paths))

    async def search(
        self, commit: str, needles: Sequence[str], limit: int, under: str = "", word: bool = False
    ) -> Matches:
        found = await self._repo.grep(commit, needles, under=under, word=word, limit=limit)
        visible = set(filter(self.is_visible, {match.path for match in found}))
        allowed = Matches(match for match in found if match.path in visible)
        allowed.partial = found.partial or len(found) >= limit
        return allowed


def _without_origin(file: FileChange) -> FileChange:
    """A file that came from an ignored path, without that name or its removed lines."""
    hunks = tuple(
        replace(hunk, lines=tuple(line for line in hunk.lines if line.mark != "-"))
        for hunk in file.hunks
    )
    return replace(file, old_path=file.path, hunks=hunks)
