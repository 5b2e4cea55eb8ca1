"""What a repository and an operator may choose about a review."""

from typing import Literal

from pydantic import Field

from reviewers.values import Section, Value

Effort = Literal["fast", "standard", "thorough"]
BlockOn = Literal["critical", "important", "never"]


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


class Models(Value):
    """The operator's choice of models, by their pydantic-ai names."""

    default: str
    fallback: str | None = None
    verifier: str | None = None
    by_lens: dict[str, str] = {}
    native: str | None = None
    """An installed agent CLI to run as one more lens: `codex` or `claude`."""
