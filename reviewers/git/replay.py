"""Applying a change to another tree, as far as it applies cleanly."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewers.git.diff import DiffEntry
from reviewers.git.merging import differences, merge_from, with_files, with_files_of
from reviewers.git.repository import Repository

_NOT_TEXT = 255


async def replay(repo: Repository, start: str, end: str, onto: str) -> str:
    """The tree `onto`, with the change from `start` to `end`. Lines in conflict stay."""
    if onto == await repo.root(start):
        return await repo.root(end)
    tree, conflicts = await merge_from(repo, start, onto, end)
    if conflicts is None:
        return tree
    if not conflicts:  # Git does not say where.
        return onto
    tree = await with_files_of(repo, tree, onto, conflicts)
    ours, theirs = [await _edits(repo, start, side, conflicts) for side in (onto, end)]
    merged = {}
    for path in ours.keys() & theirs.keys():
        if blob := await _merge_file(repo, ours[path], theirs[path]):
            merged[path] = f"{ours[path].new_mode} {blob}"
    return await with_files(repo, tree, merged)


async def _edits(
    repo: Repository, old: str, new: str, paths: Collection[str]
) -> dict[str, DiffEntry]:
    """Of regular files that both sides have."""
    return {
        it.path: it
        for it in await differences(repo, old, new)
        if it.path in paths and it.old_mode.startswith("100") and it.new_mode.startswith("100")
    }


async def _merge_file(repo: Repository, ours: DiffEntry, theirs: DiffEntry) -> str | None:
    """The merged blob. `merge-tree -X ours` needs git 2.44."""
    ids = [blob for blob in (ours.new_blob, ours.old_blob, theirs.new_blob) if blob]
    blobs = await repo.blobs(ids)
    if any(blob not in blobs for blob in ids):
        return None
    git = await repo.writer()
    with TemporaryDirectory(prefix="ally-merge-") as folder:
        files = [Path(folder, blob) for blob in ids]
        for file in files:
            file.write_bytes(blobs[file.name])
        command = ("merge-file", "--stdout", "--ours", *map(str, files))
        status, text = await git.attempt(*command, ok=(0, _NOT_TEXT))
    if status:
        return None
    return (await git.run("hash-object", "-w", "--stdin", stdin=text)).decode().strip()
