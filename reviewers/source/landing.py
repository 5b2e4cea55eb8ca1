"""Whether a merge, or an update from the base, left a change as it was."""

from collections.abc import Mapping

from reviewers.git.merging import differences, merge
from reviewers.git.repository import Repository
from reviewers.source.stack import change_key

# GitHub rebases no more commits than this.
_MAX_REBASED = 100


async def first_parents(repo: Repository, commit: str, count: int) -> list[str]:
    """Nearest first."""
    await repo.deepen_fully()
    options = ("--first-parent", "--skip=1", f"--max-count={count}")
    return (await repo.git.run("rev-list", *options, commit, "--")).decode().split()


async def clean_merges(repo: Repository, tip: str, head: str) -> dict[str, str] | None:
    """The merge commits that lead from the base to `head`, oldest first, with what each merged.

    None if `head` holds any change besides: a commit of its own, or an edit inside a merge.
    """
    await repo.deepen_for(tip, head)
    options = ("--first-parent", "--reverse", "--parents")
    merges = {}
    for line in (await repo.git.run("rev-list", *options, head, f"^{tip}", "--")).splitlines():
        commit, *parents = line.decode().split()
        tree = await repo.root(commit)
        if len(parents) == 2 and await merge(repo, *parents) == (tree, None):
            merges[commit] = parents[1]
        elif len(parents) != 1 or await repo.root(parents[0]) != tree:
            return None
    return merges


async def already_landed(repo: Repository, tip: str, merges: Mapping[str, str]) -> set[str]:
    """The heads among `clean_merges` whose work the base has, as after a squash."""
    unchanged = await repo.root(tip), None
    heads, landed = [], set()
    for commit, head in merges.items():
        heads.append(head)
        # By itself, a head conflicts with a later one that edits its lines.
        if await merge(repo, tip, commit) == unchanged:
            landed.update(heads)
        elif await merge(repo, tip, head) == unchanged:
            landed.add(head)
    return landed


async def tip_before(
    repo: Repository, head: str, commit: str, base: str, key: str | None = None
) -> str | None:
    """The base's tip before `head` became `commit`, by a merge commit, a squash or a rebase.

    Merging `head` into it gives exactly what `commit` has. With a `key`, that merge also makes
    the change which has this `change_key`. `base` is some earlier tip, which may be gone.
    """
    count = 1
    for tip in await _tips_without(repo, commit, base):
        count = max(count, len(await repo.commits(tip, head)))
    tips = await first_parents(repo, commit, min(count, _MAX_REBASED))
    landed = await repo.root(commit), None
    # A rebase of every commit, then one commit for all, then a rebase that dropped some.
    for tip in dict.fromkeys((*tips[-1:], *tips[:1], *reversed(tips))):
        if (
            await repo.merge_bases(tip, head)
            and await merge(repo, tip, head) == landed
            and (key is None or key == await change_key(repo, tip, head))
        ):
            return tip
    return None


async def paths_merged(repo: Repository, head: str, commit: str, base: str) -> set[str]:
    """At least those that merging `head` changed, however it was done."""
    paths: set[str] = set()
    for tip in await _tips_without(repo, commit, base):
        for fork in await repo.merge_bases(tip, head):
            paths.update(it.path for it in await differences(repo, fork, head))
    return paths


async def _tips_without(repo: Repository, commit: str, base: str) -> set[str]:
    await repo.deepen_fully()
    return set((await repo.resolve_all([f"{commit}^", base])).values())


async def only_updated(repo: Repository, tip: str, old: str, new: str) -> bool:
    """Whether `new` is `old` with more of the base in it, so that merging either gives one tree."""
    behind = [len(await repo.commits(head, tip)) for head in (old, new)]
    if behind[1] >= behind[0]:
        return False
    before, after = [await merge(repo, tip, head) for head in (old, new)]
    return before.conflicts is None and before == after
