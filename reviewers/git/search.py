"""Searching a commit for fixed strings, in bounded time and memory."""

import asyncio
import itertools
import re
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from reviewers.git.content import ASSET_SUFFIXES, SAMPLE_BYTES, suffix
from reviewers.git.objects import Object, Objects, Trees, join, parent
from reviewers.git.process import SMALL_CACHES, Git
from reviewers.git.text import decode, decode_path, literal
from reviewers.git.word_index import WORD, words_in
from reviewers.tasks import batched
from reviewers.types.settings import GLOB_ERRORS

MAX_LINE_CHARACTERS = 500
# A partial clone is searched whole up to the first number of files; past it, only the nearest.
WHOLE_SEARCH_FILES = 5000
NEAREST_FILES = 500
_MAX_WALKED_ENTRIES = 25_000
_MAX_SEARCHED_BYTES = 1024 * 1024
_MAX_RECORD_BYTES = 64 * 1024
_MAX_UNWANTED = 20_000
# Git's memory grows with the square of a pattern's alternatives: 8,000 of them take a gigabyte.
_MAX_NEEDLES = 1_000
_MAX_PATHSPEC_CHARACTERS = 10_000
_SPECIAL = re.compile(r"[.\[\\()*+?{|^$]")
_RECORD = re.compile(rb"[0-9a-f]+:([^\0]+)\0(\d+)\0([^\n]*)\n")


class Match(NamedTuple):
    path: str
    line: int
    text: str


class Matches(list[Match]):
    partial = False
    """Only the files nearest to the change were searched, so there may be more matches."""


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    needles: Sequence[str]
    globs: Sequence[str]
    under: str
    word: bool
    limit: int

    @property
    def is_of_words(self) -> bool:
        return self.word and all(map(WORD.fullmatch, self.needles))

    def parts(self) -> list["Query"]:
        return [replace(self, needles=part) for part in batched(self.needles, _MAX_NEEDLES)]

    def selector(self) -> Callable[[str], bool]:
        try:
            spec = GitIgnoreSpec.from_lines(self.globs)
        except GLOB_ERRORS:
            return lambda path: False
        prefix = join(self.under, "")
        return lambda path: (
            (path.startswith(prefix) or path == self.under)
            and (not self.globs or spec.match_file(path))
        )

    def pathspecs(self) -> list[bytes]:
        """Cover at least what the selector takes, and exclude the rest where that is easy."""
        if self.under:
            return [literal(self.under)]
        if all(re.fullmatch(r"(\*\*/)?\*[\w.]+", glob) for glob in self.globs):
            return [glob.removeprefix("**/").encode() for glob in self.globs]
        return []


def merged(parts: Sequence[Matches], limit: int) -> Matches:
    """What one search for all of their needles would have found."""
    return parts[0] if len(parts) == 1 else Matches(sorted(set[Match]().union(*parts))[:limit])


def _match(path: str, line: int, text: bytes) -> Match:
    return Match(path, line, decode(text).removesuffix("\r")[:MAX_LINE_CHARACTERS])


async def search_all(
    git: Git, tree: str, queries: Sequence[Query], within: Sequence[str] | None = None
) -> dict[Query, Matches]:
    """Several queries must be of whole words, in the same files. One pass then serves them all.

    `within` are the only paths that can match, if those are known.
    """
    pathspecs = queries[0].pathspecs()
    if within is not None and sum(map(len, within)) <= _MAX_PATHSPEC_CHARACTERS:
        pathspecs = list(map(literal, filter(queries[0].selector(), within)))
        if not pathspecs:
            return {query: Matches() for query in queries}
    found: dict[Query, Matches] = {}
    while left := [query for query in queries if query not in found]:
        found |= await _search_once(git, tree, left, pathspecs)
    return found


async def _search_once(
    git: Git, tree: str, queries: Sequence[Query], pathspecs: Sequence[bytes]
) -> dict[Query, Matches]:
    """Gives up on the other queries if those that are at their limit flood the output."""
    found = {query: Matches() for query in queries}
    unfilled = [({it.encode(errors="replace") for it in q.needles}, q, found[q]) for q in queries]
    unwanted = 0
    async with aclosing(_lines(git, tree, queries, pathspecs)) as chunks:
        async for chunk in chunks:
            for path, line, text, is_cut in chunk:
                takers = unfilled
                if len(queries) > 1 and not is_cut:  # Any word may be in the part that was cut.
                    words = words_in(text)
                    takers = [it for it in unfilled if not it[0].isdisjoint(words)]
                if not takers:
                    unwanted += 1
                    continue
                match = _match(path, int(line), text)
                for _, query, matches in takers:
                    matches.append(match)
                    if len(matches) == query.limit:
                        unfilled = [it for it in unfilled if it[1] is not query]
            if not unfilled or (unwanted > _MAX_UNWANTED and len(unfilled) < len(queries)):
                return {query: it for query, it in found.items() if len(it) == query.limit}
    return found


async def _lines(
    git: Git, tree: str, queries: Sequence[Query], pathspecs: Sequence[bytes]
) -> AsyncGenerator[list[tuple[str, bytes, bytes, bool]]]:
    """Each line's path, number and text, and whether it is so long that its middle may be lost."""
    selected = queries[0].selector()

    @lru_cache(1)
    def chosen(raw: bytes) -> str | None:
        return path if selected(path := decode_path(raw)) else None

    needles = dict.fromkeys(needle for query in queries for needle in query.needles)
    # One alternation, because git tries fixed strings one after another on every line.
    any_needle = "|".join(_SPECIAL.sub(r"\\\g<0>", needle) for needle in needles)
    # Each thread compiles the pattern for itself, and a review with many searches fills the cores.
    threads, pending = 2 if len(queries) == 1 else 1, b""
    async with git.using(SMALL_CACHES).running(
        *("grep", "-EInz", "--no-color", "--no-column", "--no-textconv", "--full-name"),
        *("--no-recurse-submodules", f"--threads={threads}", *(["-w"] if queries[0].word else [])),
        *("-f", "-", tree, "--"),
        *pathspecs,
        stdin=f"{any_needle}\n".encode(errors="replace"),
    ) as child:
        while chunk := await child.read():
            pending, at, lines = pending + chunk, 0, []
            while record := _RECORD.match(pending, at):
                is_cut, at = record.end() - at > _MAX_RECORD_BYTES, record.end()
                if path := chosen(record[1]):
                    lines.append((path, record[2], record[3], is_cut))
            pending = pending[at : at + _MAX_RECORD_BYTES]
            yield lines
        await child.finish(ok=(0, 1))


async def search_nearby(
    objects: Objects, trees: Trees, commit: str, query: Query, near: Iterable[str]
) -> Matches:
    """For a partial clone, where `git grep` would fetch every file, one at a time."""
    files, whole = await _nearest(trees, commit, query, near)
    await objects.ensure(files.values())
    matches = Matches()
    matches.partial = not whole
    for paths in batched(sorted(files), 100):
        batch = {path: files[path] for path in paths}
        blobs = await objects.read(batch.values(), _MAX_SEARCHED_BYTES, lambda blob: blob)
        matches.partial |= any(_is_cut_short(blob) for blob in blobs.values())
        found = itertools.islice(_scan(batch, blobs, query), query.limit - len(matches))
        await asyncio.to_thread(matches.extend, found)
        if len(matches) == query.limit:
            break
    return matches


def _is_cut_short(blob: Object) -> bool:
    return blob.size > len(blob.data) and b"\0" not in blob.data[:SAMPLE_BYTES]


def _scan(files: Mapping[str, str], blobs: Mapping[str, Object], query: Query) -> Iterator[Match]:
    any_needle = b"|".join(re.escape(needle.encode(errors="replace")) for needle in query.needles)
    loose = re.compile(any_needle)
    exact = re.compile(rb"(?<!\w)(?:%s)(?!\w)" % any_needle) if query.word else loose
    for path, blob in files.items():
        data = blobs[blob].data
        if loose.search(data) and b"\0" not in data[:SAMPLE_BYTES]:
            for number, line in enumerate(data.split(b"\n"), 1):
                if exact.search(line):
                    yield _match(path, number, line)


async def _nearest(
    trees: Trees, commit: str, query: Query, near: Iterable[str]
) -> tuple[dict[str, str], bool]:
    """Files to search, in rings of folders around `near`; and whether that is all of them."""
    selected = query.selector()
    if query.under and (alone := await trees.lookup(commit, [query.under])):
        return {path: blob for path, blob in alone.items() if selected(path)}, True
    starts = {parent(path) for path in near if path.startswith(join(query.under, ""))}
    located = await trees.locate(commit, {query.under, *starts})
    if query.under not in located:
        return {}, True
    ring = sorted(starts & located.keys()) or [query.under]
    queue, seen, walked = [(folder, located[folder]) for folder in ring], set(ring), 0
    files: dict[str, str] = {}
    while queue:
        batch, queue = queue[:64], queue[64:]
        read = await trees.read(tree for _, tree in batch)
        for folder, tree in batch:
            for name, blob in read[tree].files.items():
                if suffix(name) not in ASSET_SUFFIXES and selected(path := join(folder, name)):
                    files[path] = blob
                walked += 1
                if len(files) > WHOLE_SEARCH_FILES or walked > _MAX_WALKED_ENTRIES:
                    return dict(itertools.islice(files.items(), NEAREST_FILES)), False
            around = {join(folder, name): below for name, below in read[tree].folders.items()}
            if folder != query.under and parent(folder) in located:
                around[parent(folder)] = located[parent(folder)]
            queue += [step for step in around.items() if step[0] not in seen]
            seen.update(around)
    return files, True
