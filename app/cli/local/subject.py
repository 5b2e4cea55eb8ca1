"""What `ally review` was pointed at, ready for the engine."""

from dataclasses import dataclass, field
from typing import Literal

from app.config.load import RepoConfig
from reviewers.git.repository import Repository
from reviewers.types.report import Skipped
from reviewers.types.request import PullContext


class CannotReview(Exception):
    """Its message is one line that names the cause."""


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
    left_out: tuple[Skipped, ...] = ()
    """Changed files that `head` could not take in."""
    from_outside: bool = False
