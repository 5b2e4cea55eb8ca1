"""Merging with git's own merge, without a work tree.

The objects that a merge writes last only while the repository is open.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from reviewers.git.diff import DiffEntry, parse_raw
from reviewers.git.repository import Repository
from reviewers.git.text import decode_path, encode_path

_FIXED_DATES = {"GIT_AUTHOR_DATE": "@0 +0000", "GIT_COMMITTER_DATE": "@0 +0000"}


class MergeResult(NamedTuple):
    tree: str
    conflicts: tuple[str, ...] | None
    """The files in conflict. None if the merge is clean."""


async def merge(repo: Repository, ours: str, theirs: str) -> MergeResult:
    if repo.partial:
        await repo.prefetch(await _blobs_to_merge(repo, [ours], theirs))
    return await merge_tree(repo, ours, theirs)


async def merge_from(repo: Repository, base: str, ours: str, theirs: str) -> MergeResult:
    """Merge two trees as if both came from a third. `--merge-base` needs git 2.40."""
    root = await commit_tree(repo, base)
    sides = [await commit_tree(repo, side, [root]) for side in (ours, theirs)]
    return await merge(repo, *sides)


async def merge_tree(
    repo: Repository, ours: str, theirs: str, *, moved_folders: bool = False
) -> MergeResult:
    """The blobs must be fetched already. With `moved_folders`, adding to a moved one conflicts."""
    if repo.shallow:
        await repo.merge_bases(theirs, ours)  # Fetches the history that the merge will walk.
    config = {
        "merge.default": "text",
        # Renormalizing is the one way in which a commit's .gitattributes would be read.
        "merge.renormalize": "false",
        "merge.directoryRenames": "conflict" if moved_folders else "false",
    }
    git = (await repo.writer()).using(config)
    status, output = await git.attempt(
        *("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"),
        *("--allow-unrelated-histories", ours, theirs),
    )
    tree, *paths = output.rstrip(b"\0").split(b"\0")
    return MergeResult(tree.decode(), tuple(map(decode_path, paths)) if status else None)


async def commit_tree(repo: Repository, tree: str, parents: Sequence[str] = ()) -> str:
    """The same tree and parents always make the same commit. `tree` may name a commit."""
    git = (await repo.writer()).using(env=_FIXED_DATES)
    options = [part for parent in parents for part in ("-p", parent)]
    command = ("commit-tree", "--no-gpg-sign", "-m", "Snapshot", *options, f"{tree}^{{tree}}")
    return (await git.run(*command)).decode().strip()


async def with_files_of(repo: Repository, tree: str, other: str, paths: Collection[str]) -> str:
    """`tree`, with these paths as `other` has them."""
    files = {
        entry.path: f"{entry.new_mode} {entry.new_blob or entry.old_blob}"
        for entry in await differences(repo, tree, other)
        if entry.path in paths
    }
    return await with_files(repo, tree, files)


async def with_files(repo: Repository, tree: str, files: Mapping[str, str]) -> str:
    """`files` gives each path's `MODE BLOB`. A mode of zeros removes the path."""
    records = (f"{it}\t".encode() + encode_path(path) + b"\0" for path, it in files.items())
    git = await repo.writer()
    await git.run("read-tree", tree)
    await git.run("update-index", "-z", "--index-info", stdin=b"".join(records))
    return (await git.run("write-tree", "--missing-ok")).decode().strip()


async def differences(repo: Repository, old: str, new: str) -> list[DiffEntry]:
    """Reads no blob, and so finds no rename."""
    old, new = await repo.root(old), await repo.root(new)
    command = ("diff-tree", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none")
    return parse_raw(await repo.run_once(*command, old, new, "--"))


async def renames(repo: Repository, old: str, new: str) -> dict[str, str]:
    """New paths by old, within the limit that a merge has."""
    entries = await differences(repo, old, new)
    unpaired = (entry for entry in entries if not (entry.old_blob and entry.new_blob))
    await repo.prefetch(blob for entry in unpaired for blob in entry.blobs)
    command = ("diff-tree", "-r", "--raw", "-z", "--find-renames", "-l7000", "--diff-filter=R")
    return {it.old_path: it.path for it in parse_raw(await repo.git.run(*command, old, new, "--"))}


async def _blobs_to_merge(repo: Repository, ours: Sequence[str], theirs: str) -> set[str]:
    """Not all that a busy base has changed: only files that both sides touch, and renames."""
    forks = (await repo.merge_bases(theirs, *ours))[::-1]
    sides = [
        [entry for fork in forks for tip in tips for entry in await differences(repo, fork, tip)]
        for tips in (ours, [theirs])
    ]
    shared = {entry.path for entry in sides[0]} & {entry.path for entry in sides[1]}
    blobs = set()
    for side in sides:
        may_rename = any(entry.path in shared and not entry.new_blob for entry in side)
        for entry in side:
            if entry.path in shared or (may_rename and not (entry.old_blob and entry.new_blob)):
                blobs.update(entry.blobs)
    # Git first merges the merge bases, oldest first.
    for place in range(1, len(forks)):
        blobs |= await _blobs_to_merge(repo, forks[:place], forks[place])
    return blobs
