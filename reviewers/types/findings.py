"""A finding: one defect, and where it is."""

from collections.abc import Iterable
from typing import Literal, Self

from reviewers.types.values import Value

Severity = Literal["critical", "important", "suggestion"]
SEVERITIES: tuple[Severity, ...] = ("critical", "important", "suggestion")
ANALYZERS = "analyzers"
INVALID_SETTINGS = "settings/invalid"
NO_FILE = "."
"""The path of a finding about the change as a whole."""


class Place(Value):
    path: str
    line: int


class Finding(Value):
    id: str = ""
    """Stable across heads. The ledger assigns it."""
    severity: Severity
    lens: str
    """A model lens's name, or ANALYZERS."""
    rule: str = ""
    """An analyzer's rule, such as `ruff/F821`."""
    path: str
    line: int
    end_line: int | None = None
    also_at: tuple[Place, ...] = ()
    """Other places with the same cause. The finding is fixed when all of them are."""
    message: str
    why_blocking: str = ""
    """Why a model judged it Critical or Important."""
    remedy: str = ""
    evidence: str = ""
    """The code at `line`..`end_line` as the file has it, with secrets masked."""
    symbol: str = ""
    """The enclosing function or class, where there is one."""
    cause: str = ""
    """The changed code that brings the defect in, where that is not in `evidence`."""
    secret: str = ""
    """The start of a committed credential's digest, which tells it from another."""
    commit: str = ""
    """The earlier commit that `path` and `line` are in, for a credential that the head lacks."""
    replacement: str | None = None
    """Text that can be committed in place of `line`..`end_line`."""
    raised_by: str = ""
    """The author of another reviewer's open thread that makes the same point."""
    blocking: bool = False
    """Set by the engine, from the severity and the path's `block_on`."""
    on_diff: bool = False
    """Set by the engine: the lines lie inside one hunk, so a comment can anchor to them."""

    @property
    def mandatory(self) -> bool:
        """It blocks whatever the settings say, since it is about the settings themselves."""
        return self.rule == INVALID_SETTINGS

    @property
    def last_line(self) -> int:
        return max(self.end_line or 0, self.line)

    @property
    def places(self) -> tuple[Place, ...]:
        return Place(path=self.path, line=self.line), *self.also_at

    def outside(self, other: Self) -> list[Place]:
        """Its places in files where the other has none."""
        paths = {place.path for place in other.places}
        return [place for place in self.places if place.path not in paths]

    def with_places(self, places: Iterable[Place]) -> Self:
        """The finding with these places too, but none twice and none within its own lines."""
        others = (
            place
            for place in dict.fromkeys((*self.also_at, *places))
            if place.path != self.path or not self.line <= place.line <= self.last_line
        )
        return self.model_copy(update={"also_at": tuple(others)})

    def by_place(self) -> list[Self]:
        """One finding for each place. Only the first has the evidence."""
        first = self.model_copy(update={"also_at": ()})
        unknown = {"end_line": None, "evidence": "", "symbol": "", "replacement": None}
        return [first, *(first.model_copy(update=dict(it) | unknown) for it in self.also_at)]

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return SEVERITIES.index(self.severity)

    @property
    def needs_revoking(self) -> bool:
        """A credential that was pushed, which no edit to the code makes safe again."""
        return self.rule.startswith("secrets/") and self.serious

    @property
    def serious(self) -> bool:
        """Critical or Important: followed until it is settled, whether or not it blocks."""
        return self.severity != "suggestion"
