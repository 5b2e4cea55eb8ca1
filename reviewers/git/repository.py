"""Read-only access to a repository's commits."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from cachetools import LRUCache

from reviewers.git.batcher import Batcher
from reviewers.git.content import MAX_FILE_BYTES, is_binary, traits
from reviewers.git.diff import compare
from reviewers.git.objects import Backfill, Object, Objects, Trees, is_safe, join
from reviewers.git.process import Git, GitError
from reviewers.git.search import Match, Matches, Query, merged, search_all, search_nearby
from reviewers.git.shallow import has_enough, is_shallow
from reviewers.git.text import decode, decode_path
from reviewers.git.word_index import WordIndex
from reviewers.types.change import Change, FileChange
from reviewers.types.problems import ReviewError

__all__ = ["Match", "Matches", "Repository"]

_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
_KEPT_OUTPUT_BYTES = 2 * 1024 * 1024


class Repository:
    """Paths are relative to the root. Only regular files are ever read; no link is followed."""

    def __init__(
        self,
        git_dir: Path | str,
        env: Mapping[str, str] | None = None,
        *,
        backfill: Backfill | None = None,
        deepen: Callable[[bool], Awaitable[None]] | None = None,
        words: WordIndex | None = None,
    ) -> None:
        """`deepen` fetches more of a shallow history, or with True all of it."""
        self._deepen = deepen
        self._words = words or WordIndex()
        self.git = Git.isolated(Path(git_dir), env)
        self.partial = backfill is not None
        """Blobs are fetched when first read, so ask for many at once, and never for all."""
        self._objects = Objects(self.git, backfill)
        self._trees = Trees(self._objects)
        self._listings: dict[tuple[str, str], dict[str, str]] = {}
        self._histories: dict[tuple[str, ...], list[str]] = {}
        self._outputs = LRUCache[tuple[str, ...], bytes](_KEPT_OUTPUT_BYTES, sys.getsizeof)
        self._searches: dict[tuple[str, ...], Batcher[Query, dict[Query, Matches]]] = {}
        self._changed: Sequence[str] = ()
        self._scratch: TemporaryDirectory[str] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._objects.close()
        if self._scratch:
            self._scratch.cleanup()

    async def writer(self) -> Git:
        """Git whose new objects are read like any other, but go when the repository is closed."""
        if self._scratch is None:
            self._scratch = TemporaryDirectory(prefix="ally-merge-")
            self.git = self.git.using(env={_ALTERNATES: f'"{self._scratch.name}"'})
            await self._objects.reopen(self.git)
        return self.git.using(
            env={
                "GIT_OBJECT_DIRECTORY": self._scratch.name,
                "GIT_INDEX_FILE": f"{self._scratch.name}/index",
                _ALTERNATES: f'"{self.git.folder / "objects"}"',
            }
        )

    async def run_once(self, *command: str) -> bytes:
        """For a command that names only object ids, so that its output never changes."""
        if (output := self._outputs.get(command)) is None:
            output = await self.git.run(*command)
            if sys.getsizeof(output) <= _KEPT_OUTPUT_BYTES:
                self._outputs[command] = output
        return output

    async def resolve_all(self, revs: Iterable[str]) -> dict[str, str]:
        """The full SHA of each that names a commit."""
        names = {f"{rev}^{{commit}}": rev for rev in revs}
        found = await self._objects.find(names)
        return {names[name]: commit.id for name, commit in found.items()}

    async def require(self, *revs: str) -> list[str]:
        found = await self.resolve_all(revs)
        if unknown := [rev for rev in revs if rev not in found]:
            raise GitError(f"the repository has no commit {unknown[0]}")
        return [found[rev] for rev in revs]

    @property
    def shallow(self) -> bool:
        """Some history is yet to be fetched. Call a `deepen_` method before git walks it."""
        return self._deepen is not None and is_shallow(self.git)

    async def deepen_for(self, *commits: str) -> None:
        """Until git's answers about how these SHAs are related are those of the whole history."""
        while self._deepen and self.shallow and not await has_enough(self.git, commits):
            await self._deepen(False)

    async def deepen_fully(self) -> None:
        while self._deepen and self.shallow:
            await self._deepen(True)

    async def root(self, commit: str) -> str:
        """The id of the commit's tree."""
        return await self._trees.root(commit)

    async def merge_base(self, base: str, head: str) -> str:
        base, head = await self.require(base, head)
        if not (found := await self.merge_bases(base, head)):
            raise ReviewError("NO_MERGE_BASE", f"{base[:7]} and {head[:7]} share no history")
        return found[0]

    async def merge_bases(self, commit: str, *others: str) -> list[str]:
        """All the best common ancestors of a SHA and a merge of the others, newest first."""
        found = await self._history(("merge-base", "--all"), commit, *others, ok=(0, 1))
        if len(found) > 1:  # A merge goes on to the merge bases of these, and so on.
            await self.deepen_fully()
        return found

    async def change(self, base: str, head: str) -> Change:
        """What `head` changes since its merge base with `base`."""
        base, head = await self.require(base, head)
        return await self.change_from(await self.merge_base(base, head), head)

    async def change_from(self, base: str, head: str) -> Change:
        """What differs between two SHAs, whatever their history."""
        files = await self.compare(base, head)
        self._changed = [file.path for file in files]
        return Change(base, head, files)

    async def compare(self, base: str, head: str) -> tuple[FileChange, ...]:
        """As `change_from`, but searches stay near the last change."""
        return await compare(self.git, self._objects, base, head)

    async def prefetch(self, ids: Iterable[str]) -> None:
        """Bring missing blobs in one round trip, without reading them."""
        await self._objects.ensure(ids)

    async def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Contents by id. A blob over MAX_FILE_BYTES is left out."""
        found = await self._objects.read(ids, MAX_FILE_BYTES, _unless_oversized)
        return {blob_id: blob.data for blob_id, blob in found.items() if blob}

    async def blob(self, blob_id: str, limit: int) -> Object:
        """Its size, and no more than `limit` of its first bytes."""
        return (await self._objects.read([blob_id], limit, lambda blob: blob))[blob_id]

    async def text(self, commit: str, path: str) -> str | None:
        """None if the file is absent, binary or oversized."""
        return (await self.texts(commit, [path])).get(path)

    async def texts(self, commit: str, paths: Iterable[str]) -> dict[str, str]:
        ids = await self.lookup(commit, paths)
        found = await self._objects.read(ids.values(), MAX_FILE_BYTES, _unless_oversized)
        texts, uses = {}, Counter(ids.values())
        for path, blob_id in ids.items():
            uses[blob_id] -= 1
            # Each blob goes as its text comes, or a large change would be in memory twice.
            blob = found[blob_id] if uses[blob_id] else found.pop(blob_id)
            if blob and not is_binary(path, traits(blob)):
                texts[path] = decode(blob.data)
        return texts

    async def lookup(self, commit: str, paths: Iterable[str]) -> dict[str, str]:
        """The blob id of each path that is a regular file. Reads only the folders on the way."""
        return await self._trees.lookup(commit, paths)

    async def folder(self, commit: str, path: str = "") -> tuple[list[str], list[str]]:
        """The names of the files, and of the folders, directly inside one folder."""
        tree = await self._tree(commit, _folder_path(path))
        if tree is None:
            return [], []
        found = (await self._trees.read([tree]))[tree]
        return list(found.files), list(found.folders)

    async def symlinks(self, commit: str, path: str) -> dict[str, str]:
        """The symlinks directly inside one folder: by name, the blob that holds each target."""
        tree = await self._tree(commit, _folder_path(path))
        return dict((await self._trees.read([tree]))[tree].symlinks) if tree else {}

    async def folders(self, commit: str, paths: Collection[str]) -> list[str]:
        """Those of the paths that are folders."""
        found = await self._trees.locate(commit, paths)
        return [path for path in paths if path in found]

    async def files(self, commit: str, under: str = "") -> dict[str, str]:
        """The blob id of every regular file below a folder. The result is shared: do not edit."""
        under = _folder_path(under)
        tree = await self._tree(commit, under)
        if tree is None:
            return {}
        if (tree, under) not in self._listings:
            output = await self.git.run("ls-tree", "-r", "-z", "--full-tree", tree)
            self._listings[tree, under] = await asyncio.to_thread(_parse_listing, output, under)
        return self._listings[tree, under]

    async def grep(
        self,
        commit: str,
        needles: Iterable[str],
        *,
        globs: Sequence[str] = (),
        under: str = "",
        word: bool = False,
        limit: int = 200,
    ) -> Matches:
        """Lines that hold any needle, in files that match `globs` as in `.gitignore`.

        In a large partial clone, only the files around the last change's paths are searched, and
        the result's `partial` says so.
        """
        wanted = [needle for needle in needles if needle and not {"\n", "\0"} & set(needle)]
        under = _folder_path(under)
        if not wanted or limit < 1 or "\0" in under or (under and not is_safe(under)):
            return Matches()
        query = Query(wanted, globs, under, word, limit)
        if self.partial:
            return await search_nearby(self._objects, self._trees, commit, query, self._changed)
        return merged([await self._search(commit, part) for part in query.parts()], limit)

    async def _search(self, commit: str, query: Query) -> Matches:
        tree = await self.root(commit)
        if not query.is_of_words:
            return (await search_all(self.git, tree, [query]))[query]
        # Most of a search's cost is in reading every file, so concurrent ones share a pass.
        shared = self._searches.setdefault(
            (tree, query.under, *query.globs),
            Batcher(lambda queries: self._search_words(commit, queries)),
        )
        return (await shared.join(query))[query]

    async def _search_words(self, commit: str, queries: list[Query]) -> dict[Query, Matches]:
        words, within = {word for query in queries for word in query.needles}, None
        if self._words.is_worthwhile(words):
            within = await self._words.files_with(words, await self.files(commit), self._objects)
        return await search_all(self.git, await self.root(commit), queries, within)

    async def is_ancestor(self, a: str, b: str) -> bool:
        """False also when either commit is not here, as after a force-push."""
        found = await self.resolve_all([a, b])
        if a not in found and self.shallow:
            await self.deepen_fully()
            found = await self.resolve_all([a, b])
        if a not in found or b not in found:
            return False
        await self.deepen_for(*found.values())
        status, _ = await self.git.attempt("merge-base", "--is-ancestor", found[a], found[b])
        return status == 0

    async def commits(self, base: str, head: str) -> list[str]:
        """The commits that `head` has and `base` lacks, oldest first."""
        base, head = await self.require(base, head)
        return await self._history(("rev-list", "--topo-order", "--reverse"), head, f"^{base}")

    async def _history(
        self, walk: tuple[str, ...], *revs: str, ok: tuple[int, ...] = (0,)
    ) -> list[str]:
        """The SHAs that a command lists. A review asks often, and a SHA's history never changes."""
        command = (*walk, *revs)
        if command not in self._histories:
            await self.deepen_for(*(rev.removeprefix("^") for rev in revs))
            _, output = await self.git.attempt(*command, ok=ok)
            self._histories[command] = output.decode().split()
        return list(self._histories[command])

    async def _tree(self, commit: str, folder: str) -> str | None:
        return (await self._trees.locate(commit, [folder])).get(folder)


def _folder_path(path: str) -> str:
    return "" if path == "." else path.removeprefix("./").rstrip("/")


def _unless_oversized(blob: Object) -> Object | None:
    return blob if blob.size <= MAX_FILE_BYTES else None


def _parse_listing(output: bytes, under: str) -> dict[str, str]:
    files = {}
    for record in output.split(b"\0"):
        if record.startswith(b"100"):
            details, _, name = record.partition(b"\t")
            if is_safe(path := join(under, decode_path(name))):
                files[path] = details.rpartition(b" ")[2].decode()
    return files
