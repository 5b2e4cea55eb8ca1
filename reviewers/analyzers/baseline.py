"""Which of the head's diagnostics are new. Each one at the base cancels at most one of them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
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

    def head_line(self, old: int) -> int | None:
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
class _Located:
    """A diagnostic of either side, with its position mapped to the head."""

    diagnostic: Diagnostic
    path: str
    line: int | None
    """Only for a line that the change left alone."""
    hunk: int
    text: str


def _normalized(line: str) -> str:
    return line.translate(_LAYOUT)


def _without_names(line: str) -> str:
    return _NAME.sub("_", _normalized(line))


# Two diagnostics match if one of these keys is equal and not None. The most reliable comes first.
_MATCH_KEYS: tuple[Callable[[_Located], Hashable], ...] = (
    lambda at: (at.path, at.line) if at.line else None,  # untouched
    lambda at: (at.path, at.text),  # moved or indented
    lambda at: None if at.line else at.text,  # moved to another file
    lambda at: None if at.line else (at.path, at.hunk),  # edited in place
    lambda at: None if at.line else _without_names(at.text),  # moved and renamed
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
    unparsed_before = {it.path for it in olds if _stops_parsing(it.diagnostic)}
    # A file that did not parse hid its other problems; repairing it does not make them new.
    news = [new for new in news if not (new.line and new.path in unparsed_before)]
    # A syntax error breaks a file that parsed, even if its line came from another file.
    parsed = {it.path for it in files if it.old_blob} - unparsed_before
    broken = [it for it in news if _stops_parsing(it.diagnostic) and it.path in parsed]
    news = [it for it in news if not (_stops_parsing(it.diagnostic) and it.path in parsed)]
    for match_key in _MATCH_KEYS:
        olds, news = _unmatched(olds, news, match_key), _unmatched(news, olds, match_key)
    return [new.diagnostic for new in (*broken, *news)]


def unparsed(diagnostics: Iterable[Diagnostic]) -> set[str]:
    """The paths in which a syntax error may hide other problems."""
    return {diagnostic.path for diagnostic in diagnostics if _stops_parsing(diagnostic)}


def _stops_parsing(diagnostic: Diagnostic) -> bool:
    return diagnostic.code == SYNTAX and not diagnostic.subject


def _unmatched(
    these: list[_Located], others: list[_Located], match_key: Callable[[_Located], Hashable]
) -> list[_Located]:
    def key(located: _Located) -> Hashable:
        same = match_key(located)
        return None if same is None else (located.diagnostic.code, located.diagnostic.subject, same)

    partners = Counter(filter(None, map(key, others)))
    left = []
    for located in these:
        if partners[same := key(located)]:
            partners[same] -= 1
        else:
            left.append(located)
    return left


def _at_base(diagnostic: Diagnostic, diff: _Diff | None, source: Source) -> _Located:
    text = _normalized(source.line(diagnostic.line))
    if diff is None:
        return _Located(diagnostic, diagnostic.path, diagnostic.line, 0, text)
    hunk = diff.hunk_at_base(diagnostic.line)
    return _Located(diagnostic, diff.file.path, diff.head_line(diagnostic.line), hunk, text)


def _at_head(diagnostic: Diagnostic, diff: _Diff | None, source: Source) -> _Located:
    text = _normalized(source.line(diagnostic.line))
    if diff is None:
        return _Located(diagnostic, diagnostic.path, diagnostic.line, 0, text)
    line = None if diagnostic.line in diff.added else diagnostic.line
    return _Located(diagnostic, diagnostic.path, line, diff.hunk_at_head(diagnostic.line), text)


def move_sources(
    files: Sequence[FileChange], diagnostics: Sequence[Diagnostic], sources: Mapping[str, Source]
) -> list[str]:
    """Base paths of the files from which an added line with a diagnostic may have been moved."""
    added = {file.path: file.added_lines for file in files}
    lines = [
        sources[it.path].line(it.line) for it in diagnostics if it.line in added.get(it.path, ())
    ]
    if not lines:
        return []
    shapes = set(map(_without_names, lines))
    return [
        file.old_path
        for file in files
        if any(
            line.mark == "-" and _without_names(line.text) in shapes
            for hunk in file.hunks
            for line in hunk.lines
        )
    ]
