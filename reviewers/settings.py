"""What a repository and an operator may choose about a review."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec
from pydantic import Field

from reviewers.values import Section, Value

Effort = Literal["fast", "standard", "thorough"]
BlockOn = Literal["critical", "important", "never"]


@lru_cache(maxsize=1024)
def _spec(globs: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(globs)


def matches(globs: tuple[str, ...], path: str) -> bool:
    """Whether the globs, read as the lines of a `.gitignore`, cover the path."""
    # The matcher's patterns stop at a newline, which a file's name may hold.
    return bool(globs) and _spec(globs).match_file(path.replace("\n", "\r"))


@dataclass(frozen=True, slots=True)
class InForce:
    """The rules for one path."""

    lenses: Mapping[str, bool]
    effort: Effort
    block_on: BlockOn

    def runs(self, lens: str) -> bool:
        return self.lenses.get(lens, True)


class PathRule(Section):
    match: tuple[str, ...] = Field(min_length=1)
    """Globs, as in `.gitignore`, for the files that this rule covers."""
    lenses: dict[str, bool] = {}
    """Lenses switched on or off for these files."""
    effort: Effort | None = None
    """The effort for these files."""
    block_on: BlockOn | None = None
    """The blocking level for these files."""


class ReviewRules(Section):
    """The part of a repository's `review:` settings that the engine reads."""

    ignore: tuple[str, ...] = ()
    """Globs, as in `.gitignore`, for files that are neither reviewed nor shown to a model."""
    block_on: BlockOn = "important"
    """The lowest severity that fails the check."""
    effort: Effort = "standard"
    """Trades cost for depth."""
    lenses: dict[str, bool] = {}
    """Lenses switched on or off, by name. All are on, as are yours in `.github/ally/lenses/`."""
    paths: tuple[PathRule, ...] = ()
    """Lenses, effort and blocking level by path. For each key, the last match wins."""
    max_suggestions: int = Field(default=3, ge=0, le=50)
    """The most Suggestions in one report."""

    def for_path(self, path: str) -> InForce:
        lenses, effort, block_on = self.lenses, self.effort, self.block_on
        for rule in self.paths:
            if matches(rule.match, path):
                lenses = lenses | rule.lenses
                effort = rule.effort or effort
                block_on = rule.block_on or block_on
        return InForce(lenses, effort, block_on)


class Models(Value):
    """The operator's choice of models, by their pydantic-ai names."""

    default: str
    fallback: str | None = None
    verifier: str | None = None
    by_lens: dict[str, str] = {}
    native: str | None = None
    """An installed agent CLI to run as one more lens: `codex` or `claude`."""

    @property
    def names(self) -> list[str]:
        named = (self.default, self.fallback, self.verifier, *self.by_lens.values())
        return list(dict.fromkeys(filter(None, named)))
