"""What the engine is asked to do."""

from reviewers.types.findings import Finding
from reviewers.types.problems import Problem
from reviewers.types.report import Weakening
from reviewers.types.settings import Models, ReviewRules
from reviewers.types.values import Value


class Note(Value):
    """Something that a maintainer asked Ally to remember."""

    text: str
    paths: tuple[str, ...] = ()


class Remark(Value):
    """Other people's words: a linked issue, an open thread, a turn of a conversation."""

    source: str
    text: str
    path: str = ""
    line: int = 0
    about: str = ""
    """The comment that it replies to."""
    by_author: bool = False


class PullContext(Value):
    """What people said about the change. Only `notes` comes from someone trusted."""

    title: str = ""
    description: str = ""
    focus: str = ""
    issues: tuple[Remark, ...] = ()
    threads: tuple[Remark, ...] = ()
    conversation: tuple[Remark, ...] = ()
    """Comments and replies since the last review."""
    failures: tuple[Remark, ...] = ()
    """What the checks that failed at this head say. The source is the check's name."""
    notes: tuple[Note, ...] = ()


class Inherited(Value):
    """What the repository's owner supplies."""

    lenses: dict[str, str] = {}
    """Prompts, by their files' names."""
    guidelines: dict[str, str] = {}
    """By path."""
    enforce: tuple[str, ...] = ()

    def fixes(self, lens: str) -> bool:
        """Whether the repository may not replace this lens with its own."""
        return not {"review", "review.lenses", f"review.lenses.{lens}"}.isdisjoint(self.enforce)


class Request(Value, extra="forbid"):
    base: str
    """The tip of the base branch. The change runs from its merge base with `head`."""
    head: str
    previous_head: str = ""
    """The head of the last complete review. The repository may no longer have it."""
    trusted_commit: str | None = None
    """The default branch's commit, which guidelines and custom lenses come from."""
    rules: ReviewRules = ReviewRules()
    inherited: Inherited = Inherited()
    models: Models | None = None
    """None runs the analyzers alone."""
    withheld: Problem | None = None
    """Why there is no model although there should be. It keeps the verdict from passing."""
    findings: tuple[Finding, ...] = ()
    """What the caller found itself. Each is treated as an analyzer's."""
    weakens: tuple[Weakening, ...] = ()
    """What the change would relax in the settings. The report only says so."""
    pull_context: PullContext = PullContext()
    full: bool = False
    """Read everything as if for the first time. Open findings still need a ruling."""
    again: bool = False
    """Read everything again. Unlike `full`, old code yields no new Suggestions."""
