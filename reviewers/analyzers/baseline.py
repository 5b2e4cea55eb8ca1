"""Which of the head's alarms are new: each alarm at the base excuses one, and only one."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from reviewers.analyzers.analyzer import SYNTAX, Diagnostic, Source
from reviewers.types.change import FileChange

_NAME = re.compile(r"\w+")
_LAYOUT = str.maketrans("'", '"', " \t,;")


class _Diff:
    """One file's lines, from the base to the head."""

    def __init__(self, file: FileChange) -> None:
        self.file = file
        self.added = file.added_lines
        self._old_starts = [hunk.old_start + (not hunk.old_count) for hunk in file.hunks]
        self._new_starts = [hunk.new_start + (not hunk.new_count) for hunk in file.hunks]
        self._shown = {line.old: line.new for hunk in file.hunks for line in hunk.lines}

    def follow(self, old: int) -> int | None:
        """Where a line of the base is now; None if it was edited or removed."""
        if old in self._shown or self.file.status == "deleted":
            return self._shown.get(old)
        index = self.hunk_at_base(old) - 1
        if index < 0:
            return old
        hunk = self.file.hunks[index]
        shift = self._new_starts[index] + hunk.new_count - self._old_starts[index] - hunk.old_count
        return old + shift

    def hunk_at_base(self, line: int) -> int:
        return bisect_right(self._old_starts, line)

    def hunk_at_head(self, line: int) -> int:
        return bisect_right(self._new_starts, line)


@dataclass(frozen=True, slots=True)
class _Place:
    """An alarm of either side, in the head's terms."""

    diagnostic: Diagnostic
    path: str
    line: int | None
    """Only for a line that the change left alone."""
    hunk: int
    text: str


def _shape(place: _Place) -> str:
    return _NAME.sub("_", place.text)


# Ways to be the same problem, surest first. None: this way does not apply.
_SAMENESS: tuple[Callable[[_Place], Hashable], ...] = (
    lambda at: (at.path, at.line) if at.line else None,  # untouched
    lambda at: (at.path, at.text),  # moved or indented
    lambda at: None if at.line else at.text,  # moved to another file
    lambda at: None if at.line else (at.path, at.hunk),  # edited in place
    lambda at: None if at.line else _shape(at),  # moved and renamed
    lambda at: at.path if at.diagnostic.code == SYNTAX else None,
)


def new_diagnostics(
    files: Sequence[FileChange],
    head: Sequence[Diagnostic],
    base: Sequence[Diagnostic],
    head_sources: Mapping[str, Source],
    base_sources: Mapping[str, Source],
) -> list[Diagnostic]:
    diffs = [_Diff(f) for f in files if f.path in head_sources or f.old_path in base_sources]
    by_new = {diff.file.path: diff for diff in diffs if diff.file.new_blob}
    by_old = {diff.file.old_path: diff for diff in diffs if diff.file.old_blob}
    olds = [_at_base(one, by_old.get(one.path), base_sources[one.path]) for one in base]
    news = [_at_head(one, by_new.get(one.path), head_sources[one.path]) for one in head]
    # A file that did not parse hid its other problems; repairing it does not make them new.
    unparsed = {old.path for old in olds if old.diagnostic.code == SYNTAX}
    news = [new for new in news if not (new.line and new.path in unparsed)]
    for sameness in _SAMENESS:
        olds, news = _unpaired(olds, news, sameness), _unpaired(news, olds, sameness)
    return [new.diagnostic for new in news]


def normalized(line: str) -> str:
    return line.translate(_LAYOUT)


def _unpaired(
    these: list[_Place], others: list[_Place], sameness: Callable[[_Place], Hashable]
) -> list[_Place]:
    def key(place: _Place) -> Hashable:
        same = sameness(place)
        return None if same is None else (place.diagnostic.code, place.diagnostic.subject, same)

    partners = Counter(filter(None, map(key, others)))
    left = []
    for place in these:
        if partners[same := key(place)]:
            partners[same] -= 1
        else:
            left.append(place)
    return left


def _at_base(diagnostic: Diagnostic, diff: _Diff | None, source: Source) -> _Place:
    text = normalized(source.line(diagnostic.line))
    if diff is None:
        return _Place(diagnostic, diagnostic.path, diagnostic.line, 0, text)
    hunk = diff.hunk_at_base(diagnostic.line)
    return _Place(diagnostic, diff.file.path, diff.follow(diagnostic.line), hunk, text)


def _at_head(diagnostic: Diagnostic, diff: _Diff | None, source: Source) -> _Place:
    text = normalized(source.line(diagnostic.line))
    if diff is None:
        return _Place(diagnostic, diagnostic.path, diagnostic.line, 0, text)
    line = None if diagnostic.line in diff.added else diagnostic.line
    return _Place(diagnostic, diagnostic.path, line, diff.hunk_at_head(diagnostic.line), text)


def origins(
    files: Sequence[FileChange], diagnostics: Sequence[Diagnostic], sources: Mapping[str, Source]
) -> list[str]:
    """Base paths of the files that lost a line like an added one that alarms: it may have moved."""
    added = {file.path: file.added_lines for file in files}
    lines = [
        sources[it.path].line(it.line) for it in diagnostics if it.line in added.get(it.path, ())
    ]
    if not lines:
        return []
    shapes = {_NAME.sub("_", normalized(line)) for line in lines}
    return [
        file.old_path
        for file in files
        if any(
            line.mark == "-" and _NAME.sub("_", normalized(line.text)) in shapes
            for hunk in file.hunks
            for line in hunk.lines
        )
    ]
