"""Renames across the edge of the scope.

No review has read a file that one brings in, so it counts as added. A file that one takes to an
ignored path counts as deleted, so that nothing at that path reaches a model.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from reviewers.change import Change, FileChange, Hunk, Line
from reviewers.git.diff import MAX_PATCH_BYTES
from reviewers.git.repository import Repository, decode, split_lines
from reviewers.scope import enters_scope, is_ignored
from reviewers.settings import ReviewRules

_MOST_BYTES = 16 * 1024 * 1024


async def with_arrivals(repo: Repository, change: Change, rules: ReviewRules) -> Change:
    renamed = [file for file in change.files if file.status == "renamed"]
    if not renamed:
        return change
    arrivals = await asyncio.to_thread(lambda: [f for f in renamed if enters_scope(f, rules)])
    room, readable = _MOST_BYTES, []
    for file in sorted(arrivals, key=lambda file: file.new_size):
        if file.new_blob and file.new_size <= min(room, MAX_PATCH_BYTES):
            room -= file.new_size
            readable.append(file.new_blob)
    blobs = await repo.blobs(readable)
    added = await asyncio.to_thread(lambda: {f.path: _as_added(f, blobs) for f in arrivals})
    files = (part for file in change.files for part in _parted(added.get(file.path, file), rules))
    return replace(change, files=await asyncio.to_thread(tuple, files))


def _parted(file: FileChange, rules: ReviewRules) -> list[FileChange]:
    old = file.old_path
    if old == file.path or not is_ignored(rules, file.path) or is_ignored(rules, old):
        return [file]
    return [
        replace(file, path=old, status="deleted", new_blob=None, new_size=0, hunks=()),
        replace(file, old_path=file.path, status="added", old_blob=None, old_size=0, hunks=()),
    ]


def _as_added(file: FileChange, blobs: Mapping[str, bytes]) -> FileChange:
    data = blobs.get(file.new_blob or "")
    texts = split_lines(decode(data or b""))
    lines = tuple(Line("+", None, number, text) for number, text in enumerate(texts, 1))
    return FileChange(
        path=file.path,
        old_path=file.path,
        status="added",
        content="oversized" if data is None else "text",
        old_blob=None,
        new_blob=file.new_blob,
        hunks=(Hunk(0, 0, 1, len(lines), lines),) if lines else (),
        new_size=file.new_size,
        is_generated=file.is_generated,
    )
