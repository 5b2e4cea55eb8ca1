"""What the engine passes to the analyzers and the lenses, and what they return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from reviewers.types.change import Change, FileChange
from reviewers.types.findings import Finding, Place
from reviewers.types.problems import Problem
from reviewers.types.report import Answer, Dropped, LensRun, Step, Usage


@dataclass(frozen=True, slots=True)
class Analysis:
    findings: tuple[Finding, ...] = ()
    """Every problem that the head has and the base did not."""
    problems: tuple[Problem, ...] = ()
    failed: frozenset[str] = frozenset()
    """Analyzers that did not finish, by the prefix of their rules. Their findings stay open."""
    shortfalls: tuple[str, ...] = ()
    """What was done only in part, outside the files in scope."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """What the lenses are asked to read."""

    change: Change
    """The whole change, for context."""
    files: tuple[FileChange, ...]
    """What to read now. On a follow-up, each holds only the hunks that were not read before."""
    follow_up: bool = False
    open_findings: tuple[Finding, ...] = ()
    """Earlier serious findings that need a ruling, at their places in this head."""
    known_findings: tuple[Finding, ...] = ()
    """Reported or dismissed before, and not to be reported again."""
    waived: Mapping[str, str] = field(default_factory=dict)
    """Why each of those that were dismissed, tracked or withdrawn was, by its id."""
    closed_findings: tuple[Finding, ...] = ()
    """Fixed before. One that comes back reopens under its id."""
    new_code: tuple[FileChange, ...] = ()
    """The part of `files` that no earlier review has read."""


@dataclass(frozen=True, slots=True)
class Ruling:
    """A model's decision on an open finding. Code has checked that its evidence exists."""

    finding_id: str
    state: Literal["fixed", "still-present", "no-longer-applicable"]
    reason: str
    path: str
    line: int
    about: Place | None = field(default=None, compare=False)
    """Which of the finding's places it is on."""


def ruled_out(rulings: Iterable[Ruling]) -> set[str]:
    """The ids of the findings that were ruled fixed or no longer applicable."""
    return {ruling.finding_id for ruling in rulings if ruling.state != "still-present"}


@dataclass(frozen=True, slots=True)
class LensResults:
    read: frozenset[str] = frozenset()
    """Paths whose assigned hunks every applicable lens read in calls that completed."""
    unverified: frozenset[str] = frozenset()
    """Paths, assigned or not, that may hold a defect which could not be located or judged."""
    findings: tuple[Finding, ...] = ()
    """Located, verified and grouped by cause, in the order that the author should read them."""
    repeats: tuple[Finding, ...] = ()
    """Verified too, and judged to be the earlier finding whose id each has."""
    rulings: tuple[Ruling, ...] = ()
    lenses: tuple[LensRun, ...] = ()
    problems: tuple[Problem, ...] = ()
    summary: str = ""
    answers: tuple[Answer, ...] = ()
    walkthrough: tuple[Step, ...] = ()
    strengths: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    usage: Usage = Usage()
    uncounted: int = 0

    @property
    def any_lens(self) -> bool:
        return any(lens.state != "skipped" for lens in self.lenses)


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer to a question in the conversation."""

    text: str
    withdraws: bool = False
    """The question refuted the finding that it was about, and the code bears that out."""
    usage: Usage = Usage()
    cited: tuple[str, int] = ("", 0)
    """The path and line that the answer rests on."""
