"""The change between two commits, from `git diff-tree`."""

import asyncio
import heapq
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewers.git.content import (
    MAX_FILE_BYTES,
    SAMPLE_BYTES,
    Traits,
    is_binary,
    suffix,
    svg_has_code,
    traits,
)
from reviewers.git.objects import Object, Objects, is_safe
from reviewers.git.process import Argument, Git, GitError
from reviewers.git.text import decode, decode_path, literal, split_lines
from reviewers.types.change import Content, FileChange, Hunk, Line, Status
from reviewers.types.problems import ReviewError

SYMLINK = "120000"
SUBMODULE = "160000"
MAX_PATCH_BYTES = 2 * 1024 * 1024
# Roughly the memory that one change's parsed lines may take.
MAX_WEIGHT = 160 * 1024 * 1024
_LINE_WEIGHT = 180

Pair = tuple[str | None, str | None]
"""The blobs before and after. They identify a patch, so no path in one needs unquoting."""

_BOUNDARY = b"\ndiff --git "
_INDEX = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")

MAX_FILES = 3000
# Enough for every change under the limit, were all its paths as long as paths get.
_MAX_LISTING_BYTES = 2 * MAX_FILES * 4400

_MAX_SVG_BYTES = 8 * MAX_FILE_BYTES
MAX_LINK_BYTES = 4096

_DIFF = ("diff-tree", "-r", "--no-abbrev", "--ignore-submodules=none", "-l1000")
_PATCH = (
    *("--patch", "--full-index", "--unified=3", "--inter-hunk-context=0", "--find-renames"),
    *("--diff-algorithm=myers", "--indent-heuristic", "--no-textconv", "--no-ext-diff"),
)
_CONFIG = {"core.bigFileThreshold": str(MAX_FILE_BYTES), "diff.suppressBlankEmpty": "false"}
_SPECIAL: dict[str, Content] = {SYMLINK: "symlink", SUBMODULE: "submodule"}
_ABSENT = Traits(0, has_nul=False, looks_like_text=True, generated=False)


class DiffEntry(NamedTuple):
    """One record of `--raw -z`."""

    old_mode: str
    new_mode: str
    old_blob: str | None
    new_blob: str | None
    old_path: str
    path: str

    @property
    def blobs(self) -> list[str]:
        sides = (self.old_blob, self.old_mode), (self.new_blob, self.new_mode)
        return [blob for blob, mode in sides if blob and mode != SUBMODULE]


class Patches:
    """Collects `--patch --full-index` output in bounded memory, dropping the largest first."""

    def __init__(self, max_weight: int = MAX_WEIGHT) -> None:
        self.kept: dict[Pair, bytes] = {}
        self.too_large: set[Pair] = set()
        self._room = max_weight
        self._order = itertools.count()
        self._heaviest: list[tuple[int, int, Pair]] = []
        self._pending = b""
        self._overflowed = False

    def feed(self, chunk: bytes) -> None:
        # Every line of a file's content has a mark in front, so none can pass for a boundary.
        *sections, self._pending = (self._pending + chunk).split(_BOUNDARY)
        for section in sections:
            self._keep(section)
        if len(self._pending) > MAX_PATCH_BYTES + len(_BOUNDARY):
            self._overflowed = True
            self._pending = self._pending[: MAX_PATCH_BYTES // 16] + b"\0" + self._pending[-16:]

    def end(self) -> None:
        self._keep(self._pending)
        self._pending = b""

    def _keep(self, section: bytes) -> None:
        overflowed, self._overflowed = self._overflowed, False
        start = section.find(b"\n@@ -")
        index = _INDEX.search(section, 0, max(start, 0))
        if index is None:
            return
        pair = _blob(index[1]), _blob(index[2])
        if overflowed or len(section) > MAX_PATCH_BYTES:
            self.too_large.add(pair)
            return
        self.kept[pair] = section[start + 1 :]
        weight = len(section) + _LINE_WEIGHT * section.count(b"\n")
        heapq.heappush(self._heaviest, (-weight, next(self._order), pair))
        self._room -= weight
        while self._room < 0:
            negative, _, dropped = heapq.heappop(self._heaviest)
            self._room -= negative
            self.kept.pop(dropped, None)
            self.too_large.add(dropped)


async def compare(git: Git, objects: Objects, base: str, head: str) -> tuple[FileChange, ...]:
    git = git.using(_CONFIG)
    entries = await _entries(git, objects, base, head)
    blobs = (blob for entry in entries for blob in _regular_blobs(entry) if blob)
    found = await objects.read(blobs, SAMPLE_BYTES, traits)
    for entry in entries:
        if suffix(entry.path) == ".svg" and (svg := _regular_blobs(entry)[1]):
            found[svg] = await _with_svg_code(objects, svg, found[svg])
    links = (blob for entry in entries for mode, blob in _sides(entry) if blob and mode == SYMLINK)
    targets = await objects.read(links, MAX_LINK_BYTES, lambda link: decode_path(link.data))
    files = [_describe(entry, found) for entry in entries]
    patches = Patches()
    if any(map(_has_patch, files)):
        await _read_patches(git, patches, base, head)
    if missing := [file for file in files if _lacks_patch(file, patches)]:
        # Git took these for binary.
        paths = {path for file in missing for path in (file.path, file.old_path)}
        await _read_patches(git, patches, "--text", base, head, "--", *map(literal, paths))
    pairs = zip(files, entries, strict=True)
    done = (_with_links(_with_hunks(file, patches), entry, targets) for file, entry in pairs)
    return await asyncio.to_thread(tuple, done)


def as_added(path: str, blob: Object, aliases: Sequence[str] = ()) -> FileChange:
    """A whole file as new. It is text if it is so under any of its names."""
    found, names = traits(blob), (path, *aliases)
    if ".svg" in map(suffix, names):
        found = found._replace(script=len(blob.data) < blob.size or svg_has_code(blob.data))
    file = _describe(DiffEntry("", "", None, blob.id, path, path), {blob.id: found})
    if all(is_binary(name, found) for name in names):
        return file
    if blob.size > MAX_PATCH_BYTES or found.in_lfs:
        return replace(file, content="oversized")
    texts = split_lines(decode(blob.data))
    lines = tuple(Line("+", None, number, text) for number, text in enumerate(texts, 1))
    hunks = (Hunk(0, 0, 1, len(lines), lines),) if lines else ()
    return replace(file, content="text", hunks=hunks)


def check_count(files: int) -> None:
    if files > MAX_FILES:
        raise ReviewError("CHANGE_TOO_LARGE", f"{files:,} files, and the limit is {MAX_FILES:,}")


def parse_raw(output: bytes) -> list[DiffEntry]:
    entries, at = [], 0
    while output.startswith(b":", at):
        end = output.index(b"\0", at)
        old_mode, new_mode, old, new, status = output[at + 1 : end].split()
        paths = []
        for _ in range(2 if status.startswith(b"R") else 1):
            at, end = end + 1, output.index(b"\0", end + 1)
            paths.append(decode_path(output[at:end]))
        modes = old_mode.decode(), new_mode.decode()
        entries.append(DiffEntry(*modes, _blob(old), _blob(new), paths[0], paths[-1]))
        at = end + 1
    return entries


def parse_hunks(patch: bytes) -> tuple[Hunk, ...]:
    parsed: list[tuple[list[int], list[Line]]] = []
    lines: list[Line] = []
    old = new = 0
    for row in split_lines(decode(patch)):
        mark, text = row[:1], row[1:]
        if old == 1 or new == 1:
            text = text.removeprefix("\ufeff")
        if mark == "+":
            lines.append(Line("+", None, new, text))
            new += 1
        elif mark == " ":
            lines.append(Line(" ", old, new, text))
            old += 1
            new += 1
        elif mark == "-":
            lines.append(Line("-", old, None, text))
            old += 1
        elif header := _HUNK.match(row):
            numbers, lines = [int(number) for number in header.groups("1")], []
            old, new = numbers[0], numbers[2]
            parsed.append((numbers, lines))
    return tuple(Hunk(a, b, c, d, tuple(lines)) for (a, b, c, d), lines in parsed)


def _blob(digits: bytes) -> str | None:
    return digits.decode() if digits.strip(b"0") else None


async def _with_svg_code(objects: Objects, blob: str, found: Traits) -> Traits:
    """The whole file counts, since an edit may lie deep inside a script."""
    if found.size > _MAX_SVG_BYTES:
        return found._replace(script=True)
    data = (await objects.read([blob], _MAX_SVG_BYTES, lambda svg: svg.data))[blob]
    return found._replace(script=found.script or await asyncio.to_thread(svg_has_code, data))


async def _entries(git: Git, objects: Objects, base: str, head: str) -> list[DiffEntry]:
    # Finding exact renames takes no content. Each other rename can save one more entry.
    entries = await _list(git, "--find-renames=100%", base, head)
    added = sum(entry.old_blob is None for entry in entries)
    deleted = sum(entry.new_blob is None for entry in entries)
    check_count(len(entries) - min(added, deleted))
    if unsafe := next((entry.path for entry in entries if not is_safe(entry.path)), None):
        raise GitError(f"the commit holds a path that git cannot check out: {unsafe!r}")
    await objects.ensure(blob for entry in entries for blob in entry.blobs)
    if added and deleted:
        entries = await _list(git, "--find-renames", base, head)
        check_count(len(entries))
    return entries


async def _list(git: Git, renames: str, base: str, head: str) -> list[DiffEntry]:
    command = (*_DIFF, "--raw", "-z", renames, base, head)
    output, complete = await git.run_capped(*command, limit=_MAX_LISTING_BYTES)
    if not complete:
        raise ReviewError("CHANGE_TOO_LARGE", f"more than {MAX_FILES:,} files")
    return await asyncio.to_thread(parse_raw, output)


async def _read_patches(git: Git, patches: Patches, *arguments: Argument) -> None:
    async with git.running(*_DIFF, *_PATCH, *arguments) as child:
        while chunk := await child.read():
            patches.feed(chunk)
        await child.finish()
    patches.end()


def _sides(entry: DiffEntry) -> tuple[tuple[str, str | None], tuple[str, str | None]]:
    return (entry.old_mode, entry.old_blob), (entry.new_mode, entry.new_blob)


def _regular_blobs(entry: DiffEntry) -> tuple[str | None, str | None]:
    return (
        None if entry.old_mode in _SPECIAL else entry.old_blob,
        None if entry.new_mode in _SPECIAL else entry.new_blob,
    )


def _describe(entry: DiffEntry, found: Mapping[str, Traits]) -> FileChange:
    old_blob, new_blob = _regular_blobs(entry)
    if not old_blob and not new_blob:
        content = _SPECIAL[entry.new_mode if entry.new_blob else entry.old_mode]
        status = _status(entry, entry.old_blob, entry.new_blob)
        return FileChange(entry.path, entry.old_path, status, content, *entry[2:4])
    # A file that takes a link's place is new. `_with_links` adds the link's side.
    old, new = (found[blob] if blob else _ABSENT for blob in (old_blob, new_blob))
    return FileChange(
        path=entry.path,
        old_path=entry.old_path,
        status=_status(entry, old_blob, new_blob),
        content=_content([(entry.old_path, old), (entry.path, new)]),
        old_blob=old_blob,
        new_blob=new_blob,
        old_size=old.lfs_size or old.size,
        new_size=new.lfs_size or new.size,
        was_generated=old.generated,
        is_generated=new.generated,
        was_minified=old.minified,
        is_minified=new.minified,
        is_script=new.script,
        is_asset=all(side.asset for side in (old, new) if side.size),
        in_lfs=(new if new_blob else old).in_lfs,
    )


def _status(entry: DiffEntry, old_blob: str | None, new_blob: str | None) -> Status:
    if not old_blob:
        return "added"
    if not new_blob:
        return "deleted"
    return "modified" if entry.path == entry.old_path else "renamed"


def _content(sides: Sequence[tuple[str, Traits]]) -> Content:
    """Text on either side makes it text, so that a change cannot turn source into an asset."""
    filled = [(path, found) for path, found in sides if found.size]
    if filled and all(is_binary(path, found) for path, found in filled):
        return "binary"
    _, new = sides[-1]
    too_large = any(found.size > MAX_FILE_BYTES for _, found in filled)
    return "oversized" if too_large or new.in_lfs else "text"


def _has_patch(file: FileChange) -> bool:
    differs = file.old_blob != file.new_blob and bool(file.old_size or file.new_size)
    return file.content == "text" and differs


def _lacks_patch(file: FileChange, patches: Patches) -> bool:
    pair = file.old_blob, file.new_blob
    return _has_patch(file) and pair not in patches.kept and pair not in patches.too_large


def _with_hunks(file: FileChange, patches: Patches) -> FileChange:
    if not _has_patch(file):
        return file
    patch = patches.kept.get((file.old_blob, file.new_blob))
    if patch is None:
        return replace(file, content="oversized")
    return replace(file, hunks=parse_hunks(patch))


def _with_links(file: FileChange, entry: DiffEntry, targets: Mapping[str, str]) -> FileChange:
    """A symlink or a submodule as a file of one line. A moved symlink may point elsewhere."""
    old, new = (_link(mode, blob, targets) for mode, blob in _sides(entry))
    if not old and not new:
        return file
    shown = [line for hunk in file.hunks for line in hunk.lines]
    removed = [Line("-", 1, None, old)] if old else [it for it in shown if it.mark == "-"]
    added = [Line("+", None, 1, new)] if new else [it for it in shown if it.mark == "+"]
    hunk = Hunk(int(bool(removed)), len(removed), int(bool(added)), len(added), (*removed, *added))
    file = replace(file, old_link=old, new_link=new, hunks=(hunk,))
    if not new:
        return file
    status = _status(entry, entry.old_blob, entry.new_blob)
    return replace(file, status=status, content=_SPECIAL[entry.new_mode], new_blob=entry.new_blob)


def _link(mode: str, blob: str | None, targets: Mapping[str, str]) -> str | None:
    if not blob or mode not in _SPECIAL:
        return None
    target = targets[blob] if mode == SYMLINK else blob
    return f"{_SPECIAL[mode]} -> {target if target.isprintable() else ascii(target)}"
