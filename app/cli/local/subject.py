"""What `ally review` reviews, and choosing its base and head in a checkout."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from app.cli.local.checkout import CannotReview, find_checkout
from app.cli.local.snapshot import Snapshot, commit, empty_commit
from app.config.commits import settings_at
from app.config.load import RepoConfig
from reviewers.git.repository import Repository
from reviewers.types.request import PullContext

DEFAULT_BRANCHES = {
    "refs/remotes/origin/HEAD": "origin/HEAD",
    "refs/heads/main": "main",
    "refs/heads/master": "master",
    "refs/remotes/origin/main": "origin/main",
    "refs/remotes/origin/master": "origin/master",
}


@dataclass(frozen=True, slots=True)
class Subject:
    kind: Literal["worktree", "staged", "commit", "pull"]
    repo: Repository
    base: str
    base_name: str
    head: str
    trusted: str
    """The default branch's commit."""
    loaded: RepoConfig
    pull_context: PullContext = field(default_factory=PullContext)
    from_outside: bool = False


@asynccontextmanager
async def open_checkout(
    folder: Path, *, base: str | None, head: str | None, staged: bool
) -> AsyncIterator[Subject]:
    checkout = await find_checkout(folder)
    named = [rev for rev in (base, head) if rev is not None]
    known = await checkout.resolve(["HEAD", "MERGE_HEAD", *DEFAULT_BRANCHES, *named])
    if unknown := [rev for rev in named if rev not in known]:
        raise CannotReview(f"There is no commit or branch called {unknown[0]!r}.")
    default = next((ref for ref in DEFAULT_BRANCHES if ref in known), None)
    base = base or _default_base(known, default, staged=staged)
    async with checkout.scratch() as repo:
        base_sha = known[base] if base else await empty_commit(repo.git)
        if head:
            head_sha = known[head]
        else:
            snapshot = Snapshot(checkout, repo.git)
            if not staged:
                await snapshot.add_working_tree()
            parents = [known[rev] for rev in ("HEAD", "MERGE_HEAD") if rev in known]
            head_sha = await _as_commit(repo, await snapshot.tree(), parents or [base_sha])
        trusted = known[default] if default else base_sha
        uncommitted = not head and head_sha != known.get("HEAD")
        yield Subject(
            kind="staged" if staged else "worktree" if uncommitted else "commit",
            repo=repo,
            base=base_sha,
            base_name=DEFAULT_BRANCHES.get(base or "", base or ""),
            head=head_sha,
            trusted=trusted,
            loaded=await settings_at(repo, trusted),
        )


def _default_base(known: Mapping[str, str], default: str | None, *, staged: bool) -> str | None:
    """None before the first commit."""
    if "HEAD" not in known:
        return default
    # In a merge, what is staged includes all that the other branch brings.
    if staged and not (default and "MERGE_HEAD" in known):
        return "HEAD"
    if default is None:
        raise CannotReview("There is no origin/HEAD, main or master. Name a base with --base.")
    return default


async def _as_commit(repo: Repository, tree: str, parents: list[str]) -> str:
    unchanged = len(parents) == 1 and tree == await repo.root(parents[0])
    return parents[0] if unchanged else await commit(repo.git, tree, parents)
