"""What a description check finds, as plain data."""

from dataclasses import dataclass
from typing import Literal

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
class OpenPull:
    number: int
    title: str
    body: str = ""
    branch: str = ""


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
