"""The Report: everything that one review of one commit found, and what it did not read."""

from typing import Literal

from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.problems import Problem
from reviewers.types.values import Value

Verdict = Literal["overridden", "exempt", "blocked", "incomplete", "analyzed", "clear"]
PriorState = Literal["fixed", "still-present", "no-longer-applicable", "tracked"]
SkipReason = Literal[
    "ignored",
    "generated",
    "vendored",
    "lockfile",
    "binary",
    "data",
    "lfs",
    "symlink",
    "submodule",
    "merged",
]


class Disposition(Value):
    """What became of a Critical or Important finding from an earlier head."""

    finding: Finding
    """At its place in this head, or its last known one."""
    first_head: str
    ordinal: int
    """Its number among the findings of its severity in the report that first made it."""
    state: PriorState
    evidence: str


class Settlement(Value):
    """A finding that a maintainer dismissed or tracked, or that Ally withdrew after a reply."""

    finding: Finding
    state: Literal["dismissed", "tracked", "withdrawn"]
    by: str
    reason: str


class LensRun(Value):
    name: str
    state: Literal["ran", "skipped", "degraded", "failed"]
    note: str = ""


class Skipped(Value):
    """A changed file that is out of scope."""

    path: str
    reason: SkipReason


class Answer(Value):
    question: str
    answer: str
    path: str = ""
    line: int = 0


class Step(Value):
    """One row of a large change's walkthrough."""

    paths: tuple[str, ...]
    summary: str


class Dropped(Value):
    """A candidate that was not published, and why. Operators see these; authors do not."""

    lens: str
    path: str
    line: int
    message: str
    reason: str


class Weakening(Value):
    """A setting that would let more through once the change is merged."""

    key: str
    value: str = ""
    """Its new value. A list has `gained` and `lost` instead."""
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


class Cleared(Value):
    """What merged pull requests had cleared of this change, so that no model read it again."""

    files: int
    """How many were cleared whole."""
    pulls: tuple[int, ...]
    reverts: bool = False
    """The change is an exact revert of the one pull request."""
    left: tuple[str, ...] = ()
    """The other files in scope."""


class Usage(Value):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """In dollars. None when a model has no known price."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            requests=self.requests + other.requests,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Report(Value):
    version: int = 1
    head: str
    base: str
    change_key: str = ""
    """Identifies what merging the head would change. Empty where that is not known."""
    verdict: Verdict
    model: str | None = None
    """None when only the analyzers ran."""
    findings: tuple[Finding, ...] = ()
    """New or reopened at this head, most severe first."""
    repeated: tuple[str, ...] = ()
    """Ids in `findings` that an earlier report made too, so they get no new comment."""
    reopened: tuple[str, ...] = ()
    """Ids in `findings` that an earlier head had settled."""
    dispositions: tuple[Disposition, ...] = ()
    dismissed: int = 0
    """How many blocking findings on this change people have dismissed."""
    settlements: tuple[Settlement, ...] = ()
    lenses: tuple[LensRun, ...] = ()
    in_scope: int = 0
    unread: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    problems: tuple[Problem, ...] = ()
    summary: str = ""
    answers: tuple[Answer, ...] = ()
    walkthrough: tuple[Step, ...] = ()
    strengths: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    """A linked issue's criteria that the change does not meet."""
    since: str | None = None
    """The earlier head whose review this one builds on."""
    carried: bool = False
    """The change is the one read at `since`, so no model was called."""
    cleared: Cleared | None = None
    no_lens: bool = False
    """A model is set, but no lens that is switched on applies to any of the change."""
    weakens: tuple[Weakening, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    usage: Usage = Usage()
    """As the provider counted it."""
    uncounted: int = 0
    """Requests that `usage` leaves out: they were interrupted, or their server gave no count."""
    seconds: float = 0.0
    max_suggestions: int = 3
    """How many findings that do not block are shown unfolded."""
    repository_url: str = ""
    """The repository's web page, which places link into. Empty for a local review."""

    @property
    def analyzers_ran(self) -> bool:
        return not any(run.name == ANALYZERS and run.state == "skipped" for run in self.lenses)

    @property
    def open_serious(self) -> tuple[Finding, ...]:
        """Every open Critical and Important finding, new or earlier, most severe first."""
        earlier = (prior.finding for prior in self.dispositions if prior.state == "still-present")
        serious = (finding for finding in (*self.findings, *earlier) if finding.serious)
        return tuple(sorted(serious, key=lambda finding: finding.rank))

    @property
    def open_blocking(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.open_serious if finding.blocking)

    @property
    def approves(self) -> bool:
        """`block_on` can let a check pass over an open finding, but Ally does not approve it."""
        return self.verdict == "clear" and not self.open_serious
