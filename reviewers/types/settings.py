"""What a repository and an operator may choose about a review."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern
from pydantic import Field

from reviewers.types.findings import Severity
from reviewers.types.values import Section, Value

Effort = Literal["fast", "standard", "thorough"]
BlockOn = Literal["critical", "important", "never"]
RuleLevel = Literal["off", "suggestion", "default"]

_BLOCKING: dict[BlockOn, set[Severity]] = {
    "critical": {"critical"},
    "important": {"critical", "important"},
    "never": set(),
}
_EXTENSION = re.compile(r"[^/]\.(?:[\w*?]|\[[^\[\]/]+\])+$")
_EXACT_PATH = re.compile(r"[^*?\[/]*/[^*?\[]*")
# No name holds a NUL, so one after a path tells the file's name from its folders'.
_END = "\0"
# The second is for a backward range, such as the `r-i` in `[user-id]`.
GLOB_ERRORS = (ValueError, re.error)


@lru_cache(maxsize=1024)
def _spec(globs: tuple[str, ...]) -> GitIgnoreSpec:
    try:
        return _compile(globs)
    except GLOB_ERRORS:
        return _compile(filter(_compiles, globs))


@lru_cache(maxsize=64)
def _specs(lists: tuple[tuple[str, ...], ...]) -> list[GitIgnoreSpec]:
    """Kept together, since a longer run than `_spec` keeps would be compiled for every path."""
    return list(map(_spec, lists))


def _compile(globs: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(line for glob in globs for line in _lines(glob))


def _compiles(glob: str) -> bool:
    try:
        _compile([glob])
    except GLOB_ERRORS:
        return False
    return True


def _trimmed(glob: str) -> str:
    return glob if glob.endswith("\\ ") else glob.rstrip()


def matches_no_folder(glob: str) -> bool:
    return bool(_EXTENSION.search(_trimmed(glob))) and not _EXACT_PATH.fullmatch(glob)


def _lines(glob: str) -> Iterator[str]:
    glob = _trimmed(glob)
    if matches_no_folder(glob):
        yield glob + _END
    elif not glob or glob.endswith(("/", "*")):
        yield glob
    else:
        yield from (f"{glob}/", glob + _END)


def matches(globs: tuple[str, ...], path: str) -> bool:
    """Whether the globs, read as the lines of a `.gitignore`, cover the path.

    Unlike in git, a glob that ends in an extension, such as `*.md`, matches no folder: anyone can
    name a folder `a.md`. An exact path, such as `lib/three.js`, matches either. An invalid glob
    matches nothing.
    """
    return bool(globs) and _covers(_spec(globs), path)


def _covers(spec: GitIgnoreSpec, path: str) -> bool:
    # The matcher's patterns stop at a newline, which a file's name may hold.
    return spec.match_file(path.replace("\n", "\r") + _END)


def with_folders(globs: tuple[str, ...], folders: Sequence[str]) -> tuple[str, ...]:
    """The globs, each followed by the exact paths of those `folders` that only git would match."""
    lines = []
    for glob in globs:
        lines.append(glob)
        if matches_no_folder(glob):
            sign, pattern = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
            names = (it.replace("\n", "\r") for it in folders if matches((pattern,), it))
            lines += (f"{sign}/{GitIgnoreBasicPattern.escape(name)}/" for name in names)
    return tuple(lines)


@dataclass(frozen=True, slots=True)
class PathSettings:
    """The rules for one path."""

    lenses: Mapping[str, bool]
    effort: Effort
    block_on: BlockOn

    def runs(self, lens: str) -> bool:
        return self.lenses.get(lens, True)

    def blocks(self, severity: Severity) -> bool:
        return severity in _BLOCKING[self.block_on]

    def is_stricter_than(self, other: "PathSettings") -> bool:
        """Whether it blocks on more, or runs a lens that the other does not."""
        blocks_more = _BLOCKING[self.block_on] > _BLOCKING[other.block_on]
        return blocks_more or any(self.runs(lens) and not on for lens, on in other.lenses.items())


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
    analyzer_rules: dict[str, RuleLevel] = {}
    """Analyzer rules to switch off or lower, such as `ruff/F821`, or a whole analyzer's."""
    paths: tuple[PathRule, ...] = ()
    """Lenses, effort and blocking level by path. For each key, the last match wins."""
    max_suggestions: int = Field(default=3, ge=0, le=50)
    """How many findings that do not block a report shows. It folds the rest."""

    def level_of(self, rule: str) -> RuleLevel:
        levels, name = self.analyzer_rules, rule.lower()
        return levels.get(name) or levels.get(name.partition("/")[0], "default")

    def for_path(self, path: str) -> PathSettings:
        lenses, effort, block_on = self.lenses, self.effort, self.block_on
        specs = _specs(tuple(rule.match for rule in self.paths))
        for rule, spec in zip(self.paths, specs, strict=True):
            if _covers(spec, path):
                lenses = lenses | rule.lenses
                effort = rule.effort or effort
                block_on = rule.block_on or block_on
        return PathSettings(lenses, effort, block_on)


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
