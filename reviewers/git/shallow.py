"""A repository that holds only its newest commits, and knows when those are enough.

Git takes a commit at the cut for one with no parents, and says nothing. It can then name a wrong
merge base, or count the base's commits as the head's.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from reviewers.git.process import Git

# Git's own number for no limit.
WHOLE = 2**31 - 1
_DEPTHS = (32, 256, 2048, WHOLE)


@dataclass
class Depth:
    """How far back a repository is fetched.

    `--depth` also cuts history that is here already, perhaps under a reader. It cannot if every
    fetch names all the earlier tips, and the depth never falls.
    """

    wanted: int = field(default_factory=lambda: _DEPTHS[0])
    fetched: int = 0
    tips: set[str] = field(default_factory=set)

    def increase(self, *, whole: bool) -> None:
        deeper = WHOLE if whole else next((it for it in _DEPTHS if it > self.fetched), WHOLE)
        self.wanted = max(self.wanted, deeper)


def is_shallow(git: Git) -> bool:
    return (git.folder / "shallow").exists()


async def has_enough(git: Git, commits: Collection[str]) -> bool:
    """Whether more history could change nothing about how these SHAs are related."""
    output = await git.run("rev-list", "--topo-order", "--parents", *commits, "--")
    lines = map(str.split, output.decode().splitlines())
    return _is_above_cut({commit: parents for commit, *parents in lines}, set(commits))


def _is_above_cut(parents: Mapping[str, Sequence[str]], tips: set[str]) -> bool:
    """`parents` lists children first.

    The answers lie among the tips, the commits that some tip lacks, and their parents. If each of
    those descends from every commit at the cut, none can be an ancestor of one, so no path to it
    is hidden. A true root is taken for part of the cut, which at worst fetches too much.
    """
    reached_by = defaultdict(int, {tip: 1 << place for place, tip in enumerate(tips)})
    deciding = set(tips)
    for commit, its_parents in parents.items():
        for parent in its_parents:
            reached_by[parent] |= reached_by[commit]
        if reached_by[commit].bit_count() < len(tips):
            deciding.update(its_parents)
    cut = [commit for commit, its_parents in parents.items() if not its_parents]
    reaches = defaultdict(int, {commit: 1 << place for place, commit in enumerate(cut)})
    for commit in reversed(list(parents)):
        for parent in parents[commit]:
            reaches[commit] |= reaches[parent]
    return all(reaches[commit].bit_count() == len(cut) for commit in deciding)
