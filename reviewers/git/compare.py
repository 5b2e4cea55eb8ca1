"""The change between two commits."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from reviewers.change import Content, FileChange, Status
from reviewers.git.content import MAX_FILE_BYTES, SAMPLE_BYTES, Traits, is_binary, traits
from reviewers.git.diff import SUBMODULE, SYMLINK, Entry, Patches, parse_hunks, parse_raw
from reviewers.git.objects import Objects
from reviewers.git.process import Argument, Git, GitError
from reviewers.git.text import literal
from reviewers.git.trees import is_safe
from reviewers.problems import ReviewError

MAX_FILES = 3000
# Enough for every change under the limit, were all its paths as long as paths get.
_MAX_LISTING_BYTES = 2 * MAX_FILES * 4400

_DIFF = ("diff-tree", "-r", "--no-abbrev", "--ignore-submodules=none", "-l1000")
_PATCH = (
    *("--patch", "--full-index", "--unified=3", "--inter-hunk-context=0", "--find-renames"),
    *("--diff-algorithm=myers", "--indent-heuristic", "--no-textconv", "--no-ext-diff"),
)
_CONFIG = {"core.bigFileThreshold": str(MAX_FILE_BYTES), "diff.suppressBlankEmpty": "false"}
_SPECIAL: dict[str, Content] = {SYMLINK: "symlink", SUBMODULE: "submodule"}
_ABSENT = Traits(0, has_nul=False, legible=True, generated=False)


async def compare(git: Git, objects: Objects, base: str, head: str) -> tuple[FileChange, ...]:
    git = git.using(_CONFIG)
    entries = await _entries(git, objects, base, head)
    blobs = (blob for entry in entries for blob in _regular_blobs(entry) if blob)
    found = await objects.read(blobs, SAMPLE_BYTES, traits)
    files = [_describe(entry, found) for entry in entries]
    patches = Patches()
    if any(map(_has_patch, files)):
        await _gather(git, patches, base, head)
    if withheld := [file for file in files if _lacks_patch(file, patches)]:
        # Git took these for binary.
        paths = {path for file in withheld for path in (file.path, file.old_path)}
        await _gather(git, patches, "--text", base, head, "--", *map(literal, paths))
    return await asyncio.to_thread(lambda: tuple(_with_hunks(file, patches) for file in files))


async def _entries(git: Git, objects: Objects, base: str, head: str) -> list[Entry]:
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


async def _list(git: Git, renames: str, base: str, head: str) -> list[Entry]:
    output = bytearray()
    async with git.running(*_DIFF, "--raw", "-z", renames, base, head) as child:
        while chunk := await child.read():
            output += chunk
            if len(output) > _MAX_LISTING_BYTES:
                raise ReviewError("CHANGE_TOO_LARGE", f"more than {MAX_FILES:,} files")
        await child.finish()
    return await asyncio.to_thread(parse_raw, bytes(output))


def check_count(files: int) -> None:
    if files > MAX_FILES:
        raise ReviewError("CHANGE_TOO_LARGE", f"{files:,} files, and the limit is {MAX_FILES:,}")


async def _gather(git: Git, patches: Patches, *arguments: Argument) -> None:
    async with git.running(*_DIFF, *_PATCH, *arguments) as child:
        while chunk := await child.read():
            patches.feed(chunk)
        await child.finish()
    patches.end()


def _regular_blobs(entry: Entry) -> tuple[str | None, str | None]:
    return (
        None if entry.old_mode in _SPECIAL else entry.old_blob,
        None if entry.new_mode in _SPECIAL else entry.new_blob,
    )


def _describe(entry: Entry, found: Mapping[str, Traits]) -> FileChange:
    old_blob, new_blob = _regular_blobs(entry)
    if not old_blob and not new_blob:
        content = _SPECIAL[entry.new_mode if entry.new_blob else entry.old_mode]
        status = _status(entry, entry.old_blob, entry.new_blob)
        return FileChange(entry.path, entry.old_path, status, content, *entry[2:4])
    # A file that takes a link's place is new, and one that a link replaces is gone.
    old, new = (found[blob] if blob else _ABSENT for blob in (old_blob, new_blob))
    return FileChange(
        path=entry.path,
        old_path=entry.old_path,
        status=_status(entry, old_blob, new_blob),
        content=_content([(entry.old_path, old), (entry.path, new)]),
        old_blob=old_blob,
        new_blob=new_blob,
        old_size=old.size,
        new_size=new.size,
        was_generated=old.generated,
        is_generated=new.generated,
    )


def _status(entry: Entry, old_blob: str | None, new_blob: str | None) -> Status:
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
    return "oversized" if any(found.size > MAX_FILE_BYTES for _, found in filled) else "text"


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
