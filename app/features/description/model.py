"""What the description check takes and returns, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

ProblemKind = Literal[
    "empty-body",
    "missing-section",
    "empty-section",
    "unticked-box",
    "no-choice",
    "too-short",
    "no-linked-issue",
    "title-pattern",
    "no-tests",
    "stale-lockfile",
]
AdviceKind = Literal["closes-partial", "closes-negated", "tests-claim", "docs-claim", "stale-head"]
ExemptionKind = Literal["disabled", "dependency-bot", "revert", "author", "label", "title-prefix"]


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


@dataclass(frozen=True, slots=True)
class OpenPull:
    number: int
    title: str
    body: str = ""
    branch: str = ""


class Facts(Protocol):
    """Facts that take a call to GitHub or git, so each is read only when a rule needs it."""

    async def head(self) -> str | None: ...

    async def changed(self) -> Mapping[str, bool] | None:
        """Each changed path, and whether the file is still there. None if that is not known."""

    async def versions(self, path: str) -> tuple[str, str]:
        """A file's text at the merge base and at the head; empty where it is absent."""

    async def open_pulls(self) -> Sequence[OpenPull]:
        """The repository's other open pull requests."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Fails the check."""

    kind: ProblemKind
    about: str = ""
    paste: str = ""
    """Markdown that the author can paste into the description."""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Advice:
    """Worth a look, but never fails the check."""

    kind: AdviceKind
    about: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Exemption:
    kind: ExemptionKind
    about: str = ""


@dataclass(frozen=True, slots=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True, slots=True)
class Result:
    problems: tuple[Problem, ...] = ()
    advice: tuple[Advice, ...] = ()
    links: tuple[Link, ...] = ()
    related: tuple[OpenPull, ...] = ()
    template: Link | None = None
    exemption: Exemption | None = None

    @property
    def ok(self) -> bool:
        return not self.problems
