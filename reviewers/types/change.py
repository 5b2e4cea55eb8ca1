"""What differs between two commits, as plain data."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Status = Literal["added", "modified", "deleted", "renamed"]
# "oversized" is past the size that Ally reads, or in Git LFS. It and "binary" have no lines.
Content = Literal["text", "binary", "symlink", "submodule", "oversized"]


@dataclass(frozen=True, slots=True)
class Line:
    mark: Literal["+", "-", " "]
    old: int | None
    new: int | None
    text: str
    """Without its line ending, or a file's byte-order mark."""


@dataclass(frozen=True, slots=True)
class Hunk:
    """Changed lines with three lines of context, as GitHub shows them."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: tuple[Line, ...]

    def covers(self, first: int, last: int) -> bool:
        return self.new_start <= first <= last < self.new_start + self.new_count


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    """At the head; for a deleted file, at the base."""
    old_path: str
    status: Status
    content: Content
    old_blob: str | None
    new_blob: str | None
    hunks: tuple[Hunk, ...] = ()
    old_size: int = 0
    new_size: int = 0
    was_generated: bool = False
    is_generated: bool = False
    """Whether its opening comments say that a tool wrote it. Anyone can write that."""
    was_minified: bool = False
    is_minified: bool = False
    """Judged by its first bytes alone."""
    is_script: bool = False
    """It opens with `#!`, or is an SVG that can run code."""
    is_asset: bool = False
    """Its bytes, or the pointer that stands for them, are not for people to read."""
    in_lfs: bool = False
    """Git has only a pointer to it. Its sizes are those that the pointers state."""
    old_link: str | None = None
    new_link: str | None = None
    """The one line that stands for a symlink or a submodule."""
    enters_scope: bool = False
    """A rename or a symlink brought it into scope, so it is shown whole and never skipped."""

    @property
    def added_lines(self) -> frozenset[int]:
        return frozenset(
            line.new for hunk in self.hunks for line in hunk.lines if line.mark == "+" and line.new
        )

    def shows(self, first: int, last: int) -> bool:
        after = bisect_right(self.hunks, first, key=lambda hunk: hunk.new_start)
        return after > 0 and self.hunks[after - 1].covers(first, last)


class Attributes(NamedTuple):
    """`linguist-generated` and `linguist-vendored`. None is unspecified."""

    generated: bool | None = None
    vendored: bool | None = None


@dataclass(frozen=True, slots=True)
class Change:
    base: str
    """The merge base."""
    head: str
    files: tuple[FileChange, ...]
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The other names that the head's symlinks give to changed files."""
    attributes: Mapping[str, Attributes] = field(default_factory=dict)
    """What the default branch says of each path."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """Where merging would put the edits to files that the base branch has renamed since."""
