"""The pull request under check, and the facts about it that cost something to learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from app.features.description.result import OpenPull


@dataclass(frozen=True, slots=True)
class Submission:
    body: str
    title: str | None = None
    """None before the author has chosen one."""
    branch: str = ""
    author: str = ""
    labels: tuple[str, ...] = ()
    repository: str = ""
    """As `owner/name`."""
    closes_issues: bool = True
    """GitHub acts on closing keywords only in a pull request into the default branch."""


class Facts(Protocol):
    """Each is asked for only when a rule needs it."""

    async def head(self) -> str | None: ...

    async def changed(self) -> Mapping[str, bool] | None:
        """Each changed path, and whether the file is still there. None if that is not known."""

    async def versions(self, path: str) -> tuple[str, str]:
        """A file's text at the merge base and at the head; empty where it is absent."""

    async def open_pulls(self) -> Sequence[OpenPull]:
        """The repository's other open pull requests."""
