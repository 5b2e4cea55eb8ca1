"""Whether a head merges into its base or rebases onto it, and if not, what is in the way."""

from collections.abc import Iterable
from dataclasses import dataclass

from reviewers.git.diff import DiffEntry, parse_raw
from reviewers.git.merging import commit_tree, merge_tree
from reviewers.git.objects import parent
from reviewers.git.process import Git
from reviewers.git.repository import Repository
from reviewers.git.text import decode, literal

_MAX_BASE_COMMITS = 10


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    subject: str


@dataclass(frozen=True, slots=True)
class Conflict:
    files: tuple[str, ...]
    commits: tuple[Commit, ...]
    """The newest commits of the base that touch those files and that the head lacks."""
    stopped_at: str | None = None
    """In a rebase, the head's commit that does not apply."""


async def find_conflict(
    repo: Repository, base: str, head: str, *, by_rebase: bool
) -> Conflict | None:
    """None if the head merges into its base or, with `by_rebase`, rebases onto it."""
    base, head = await repo.require(base, head)
    fork = await repo.merge_base(base, head)
    if repo.partial:
        await _prefetch(repo, fork, base, head, by_rebase=by_rebase)
    if by_rebase:
        stopped_at, files = await _rebase(repo, base, head)
    else:
        stopped_at, files = None, (await merge_tree(repo, base, head, moved_folders=True)).conflicts
    if files is None:
        return None
    return Conflict(
        files, await _base_commits(repo.git, base, stopped_at or head, files), stopped_at
    )


async def _rebase(
    repo: Repository, base: str, head: str
) -> tuple[str | None, tuple[str, ...] | None]:
    picks = await repo.git.run(
        *("rev-list", "--reverse", "--topo-order", "--no-merges", "--parents"),
        *("--cherry-pick", "--right-only", f"{base}...{head}", "--"),
    )
    tree = base
    for commit, *parents in map(str.split, picks.decode().splitlines()):
        # Giving the result so far the commit's own parent makes their merge a cherry-pick.
        onto = await commit_tree(repo, tree, parents)
        tree, files = await merge_tree(repo, onto, commit, moved_folders=True)
        if files is not None:
            return commit, files
    return None, None


async def _base_commits(git: Git, base: str, head: str, files: Iterable[str]) -> tuple[Commit, ...]:
    output = await git.run(
        *("rev-list", f"--max-count={_MAX_BASE_COMMITS}", "--no-commit-header", "--format=%H %s"),
        *(base, f"^{head}", "--"),
        *map(literal, files),
    )
    lines = decode(output).split("\n")
    return tuple(Commit(*line.partition(" ")[::2]) for line in lines if line)


async def _prefetch(repo: Repository, fork: str, base: str, head: str, *, by_rebase: bool) -> None:
    """Fetch the blobs that merging may read: not all that a busy base has changed."""
    ours = await _entries(repo.git, f"{base} {fork}\n".encode())
    theirs = await _entries(repo.git, f"{head} {fork}\n".encode())
    if by_rebase:
        theirs += await _entries(repo.git, await repo.git.run("rev-list", head, f"^{base}", "--"))
    paths = {entry.path for entry in theirs}
    folders = set(map(parent, paths))
    moved = any(entry.new_blob is None and parent(entry.path) in folders for entry in ours)
    needed = theirs + [
        entry
        for entry in ours
        if entry.path in paths or (moved and not (entry.old_blob and entry.new_blob))
    ]
    if by_rebase and paths:
        # To recognise a commit that the base has picked already.
        touching = ("rev-list", "--full-history", base, f"^{head}", "--")
        picked = await _entries(repo.git, await repo.git.run(*touching, *map(literal, paths)))
        needed += [entry for entry in picked if entry.path in paths]
    await repo.prefetch(blob for entry in needed for blob in entry.blobs)


async def _entries(git: Git, commits: bytes) -> list[DiffEntry]:
    """What each line's commit changes from its parent, or from the commit named after it."""
    command = ("diff-tree", "--stdin", "-r", "--root", "--raw", "-z", "--no-commit-id")
    return parse_raw(await git.run(*command, "--no-renames", stdin=commits))
