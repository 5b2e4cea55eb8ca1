"""What merging a head would change, which is not always its diff from the merge base.

It is less when the base has some of the work already, as when a stack's parent was squash-merged.
It can be more when there are several merge bases. Git's own merge decides: the change runs from
the head without what that merge brings in, to the head. So line numbers stay the head's.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from posixpath import basename

from reviewers.git.attributes import read_attributes
from reviewers.git.diff import SYMLINK
from reviewers.git.merging import (
    commit_tree,
    differences,
    merge,
    merge_from,
    renames,
    with_files_of,
)
from reviewers.git.repository import Repository
from reviewers.git.symlinks import Symlinks, read_symlinks
from reviewers.types.change import Attributes, Change
from reviewers.types.report import Skipped
from reviewers.types.values import digest

_MAX_PARENTS_TRIED = 50


async def change_key(repo: Repository, base: str, head: str) -> str:
    """For one head, the same for two tips of the base when merging brings in the same work."""
    base, head = await repo.require(base, head)
    start = await _starting_point(repo, base, head)
    moved = await moved_on_base(repo, base, start, head)
    rescoped = await _rescoped_on_base(repo, base, start, head)
    return digest(await repo.root(start), await repo.root(head), *sorted(moved.items()), *rescoped)


async def _rescoped_on_base(repo: Repository, tip: str, start: str, head: str) -> list[str]:
    """The links to the changed files, and the attributes of them, that are new at `tip`."""
    on_base = await differences(repo, start, tip) if start != tip else []
    if not any(it.new_mode == SYMLINK or basename(it.path) == ".gitattributes" for it in on_base):
        return []
    paths = await _paths(repo, start, head)

    def names(links: Mapping[str, str]) -> set[str]:
        return paths.union(*map(Symlinks(links).aliases, paths))

    own = await read_symlinks(repo, head)
    theirs = {
        link: to for link, to in (await read_symlinks(repo, tip)).items() if link not in paths
    }
    before, now = [await asyncio.to_thread(names, links) for links in (own, own | theirs)]
    old, new = [await read_attributes(repo, commit, now) for commit in (start, tip)]
    marks = ((it, old.get(it, Attributes()), new.get(it, Attributes())) for it in sorted(now))
    return [
        f"{name} {mark.generated} {mark.vendored}"
        for name, was, mark in marks
        if name not in before or mark != was
    ]


async def moved_on_base(repo: Repository, tip: str, start: str, head: str) -> dict[str, str]:
    """The paths at `tip` of the files that `head` edits and `tip` has renamed, since `start`."""
    if start == tip:
        return {}
    edited = {it.path for it in await differences(repo, start, head) if it.old_blob and it.new_blob}
    gone = edited.difference(await repo.lookup(tip, edited))
    found = await renames(repo, start, tip) if gone else {}
    return {old: new for old, new in found.items() if old in gone}


async def merge_change(
    repo: Repository, tip: str, shown: Change
) -> tuple[Change, tuple[Skipped, ...]]:
    """What merging into `tip` would change, and the files of `shown` that it would not."""
    start = await _starting_point(repo, tip, shown.head)
    if await repo.root(start) == await repo.root(shown.base):
        return shown, ()
    change = await repo.change_from(start, shown.head)
    own = {path for file in change.files for path in (file.path, file.old_path)}
    left_out = (file.path for file in shown.files if file.path not in own)
    return change, tuple(Skipped(path=path, reason="merged") for path in left_out)


async def brings_no_more(repo: Repository, tip: str, head: str, than_into: str) -> bool:
    """Whether merging into `tip` changes only what merging into `than_into` would too."""
    here, there = [
        _edits(await repo.change_from(await _starting_point(repo, base, head), head))
        for base in (tip, than_into)
    ]
    return here <= there


def _edits(change: Change) -> Counter[tuple[str, ...]]:
    edits = Counter[tuple[str, ...]]((file.path,) for file in change.files)
    for file in change.files:
        lines = (line for hunk in file.hunks for line in hunk.lines if line.mark != " ")
        edits.update((file.path, line.mark, line.text) for line in lines)
    return edits


async def _starting_point(repo: Repository, tip: str, head: str) -> str:
    """A commit whose diff to `head` holds all that merging would change."""
    forks = await repo.merge_bases(tip, head)
    fork = forks[0] if forks else await repo.merge_base(tip, head)
    if fork in (tip, head):
        return fork
    on_base = await _paths(repo, fork, tip)
    if len(forks) == 1 and on_base.isdisjoint(await _paths(repo, fork, head)):
        return fork
    merged = await merge(repo, tip, head)
    if len(forks) == 1 and merged.conflicts is not None:
        return await _merged_parent(repo, tip, head, fork, on_base) or fork
    undone = await merge_from(repo, merged.tree, head, tip)
    if len(forks) == 1 and undone.tree == await repo.root(fork):
        return fork
    # Undoing can go wrong among repeated lines, so doing it again must give the same merge.
    redone = await merge_from(repo, undone.tree, tip, head)
    doubtful = await _paths(repo, merged.tree, redone.tree)
    doubtful.update(*(one.conflicts or () for one in (merged, undone, redone)))
    if len(forks) == 1 and doubtful:
        return fork
    tree = await with_files_of(repo, undone.tree, tip, doubtful) if doubtful else undone.tree
    # A head that is wholly merged is still worth reading, as when its review is asked for later.
    return fork if tree == await repo.root(head) else await _commit_of(repo, tree, head, forks)


async def _commit_of(repo: Repository, tree: str, head: str, forks: Sequence[str]) -> str:
    """One of the head's own, such as a parent branch's tip, or else a temporary one."""
    for commit in reversed(await repo.commits(forks[0], head)):
        if await repo.root(commit) == tree:
            return commit
    return await commit_tree(repo, tree, forks)


async def _merged_parent(
    repo: Repository, tip: str, head: str, fork: str, on_base: set[str]
) -> str | None:
    """The head's latest commit that `tip` has all of. A child that edits that work conflicts."""
    for commit in (await repo.commits(fork, head))[::-1][1 : _MAX_PARENTS_TRIED + 1]:
        if (
            await _paths(repo, fork, commit) <= on_base
            and await repo.is_ancestor(fork, commit)
            and await merge(repo, tip, commit) == (await repo.root(tip), None)
        ):
            return commit
    return None


async def _paths(repo: Repository, old: str, new: str) -> set[str]:
    return {entry.path for entry in await differences(repo, old, new)}
