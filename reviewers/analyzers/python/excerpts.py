"""An edited Python file, cut down to the functions that the edit can affect.

A function is affected when its code changed, or when it mentions a name whose meaning did. An
excerpt may have diagnostics that the whole file lacks, so it can only show that a file is clean.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from keyword import iskeyword
from typing import TypeVar

from reviewers.analyzers.analyzer import Source
from reviewers.analyzers.python.imports import imports_of, words_of
from reviewers.analyzers.python.ruff import python_text
from reviewers.source.python_outline import Block, outline, without_bodies

T = TypeVar("T")

# Comments, plain strings, numbers and operators: none of the enabled ty rules looks at them.
_IRRELEVANT = re.compile(
    r"""(?P<kept>(?<!\w)[rR]?[fFtT][rR]?(?:"[^"\n]*+"|'[^'\n]*+')(?!["'])|[^\W\d]\w*+)"""
    r"""|#.*+|\"\"\"(?s:\\.|[^\\])*?(?:\"\"\"|\Z)|'''(?s:\\.|[^\\])*?(?:'''|\Z)"""
    r"""|"(?>\\.|[^"\\\n])*+"?|'(?>\\.|[^'\\\n])*+'?|\d[\w.]*+|[<>!=]=|[<>+-]"""
)
# A target of `as` or `for`, one with an annotation, and one before `=`, alone or in a tuple.
_ATTRIBUTE_SET = re.compile(
    r"\.(?:(?<=as self\.)|(?<=for self\.)|(?=\w++:[ \t]*+[^\s#])"
    r"|(?=\w++[ \t]*+(?:[,)\]][\w\s.,*()\[\]]{0,400}+)?=(?!=)))(\w++)"
)
_FIRST_PARAMETER = re.compile(r"^[ \t]*+(?:async )?def (?:\w++\(\s*+(\w++))?", re.M)
_GLOBAL = re.compile(r"global ([\w, ]++)")
_MAX_STEPS = 8
_OPENING = re.compile(r"\s*+(\w*+)")


@dataclass(frozen=True, slots=True)
class Excerpt:
    whole: Source
    source: Source
    """With the same line numbers."""
    unaffected: Sequence[range]
    """The lines of each function that is not affected, in order."""

    def affects(self, line: int) -> bool:
        index = bisect_right(self.unaffected, line, key=lambda lines: lines.start)
        return not index or line not in self.unaffected[index - 1]


@dataclass(frozen=True, slots=True)
class Cuts:
    """What makes an excerpt of a file. It is small enough to keep."""

    bodies: Sequence[tuple[int, int]]
    unaffected: Sequence[range]

    def apply(self, whole: Source) -> Excerpt:
        # The byte order mark overrules a `coding` declaration, which is no longer true.
        data = without_bodies(python_text(whole), self.bodies).encode("utf-8-sig")
        return Excerpt(whole, Source(whole.path, whole.blob, data), self.unaffected)


class Edit:
    """Two versions of one file."""

    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        self._text = python_text(new)
        self._before, self._after = outline(python_text(old)), outline(self._text)
        self._was = _functions_by_code(python_text(old), self._before.functions)
        self._now = _functions_by_code(self._text, self._after.functions)

    @property
    def is_irrelevant(self) -> bool:
        """Whether every name resolves, and every call fits, as it did."""
        sides = (self._before.loose, self._after.loose), (list(self._was), list(self._now))
        return all(
            len(olds) == len(news) and all(map(_equivalent, olds, news)) for olds, news in sides
        )

    @property
    def is_inside_functions(self) -> bool:
        return self._before.loose == self._after.loose and not self._altered_headers()

    def cuts(self) -> Cuts | None:
        """None where the edit may affect any part of the file."""
        if (changed := self._changed_names()) is None:
            return None
        untouched = [code for code in self._now if code in self._was]
        if (unaffected := _unaffected(untouched, self._after.loose, changed)) is None:
            return None
        # A function that assigns attributes or globals is kept, since ty infers types from it.
        dropped = [self._now[code] for code in unaffected if not _assigned_names(code)]
        lines = [
            range(self._now[code].first_line, self._now[code].last_line + 1) for code in unaffected
        ]
        lines.sort(key=lambda each: each.start)
        return Cuts([(it.header_end, it.end) for it in dropped], lines)

    def _changed_names(self) -> set[str] | None:
        """The names to which the edit itself may give a new meaning."""
        olds, news = self._before.loose, self._after.loose
        names = {name for name, *_ in self._altered_headers()}
        in_order = _keep_order(list(self._was), list(self._now)) and _keep_order(olds, news)
        if not in_order or any(name.endswith("__") for name in names):
            return None
        for code in self._was.keys() ^ self._now.keys():
            names |= _assigned_names(code)
        for statement in set(olds) ^ set(news):
            if (bound := _bound_names(statement)) is None:
                return None
            names |= bound
        if olds != news:
            names |= {one.bound for one in {*imports_of(self.old)} ^ {*imports_of(self.new)}}
        return None if "*" in names else names

    def _altered_headers(self) -> set[tuple[str, str, str, tuple[str, ...]]]:
        before, after = (
            {(it.name, it.qualified_name, it.signature, it.decorators) for it in side.functions}
            for side in (self._before, self._after)
        )
        return before ^ after


def _functions_by_code(text: str, functions: Iterable[Block]) -> dict[str, Block]:
    """Each under its whole name, since two classes may have the very same method."""
    return {f"{it.qualified_name}\n{text[it.start : it.end]}": it for it in functions}


def _equivalent(old: str, new: str) -> bool:
    return old == new or _skeleton(old) == _skeleton(new)


def _skeleton(code: str) -> list[str]:
    code = _IRRELEVANT.sub(lambda m: m["kept"] or ("" if m[0][0] == "#" else "0"), code)
    return [line.rstrip() for line in code.split("\n") if line.strip()]


def _keep_order(olds: Sequence[T], news: Sequence[T]) -> bool:
    shared = set(olds) & set(news)
    return [it for it in olds if it in shared] == [it for it in news if it in shared]


def _assigned_names(function: str) -> set[str]:
    """The globals that it assigns, and the attributes of its first parameter."""
    first = _FIRST_PARAMETER.search(function)
    owner = f"{first[1]}." if first and first[1] else "."
    assigned = _ATTRIBUTE_SET.finditer(function)
    attributes = {it[1] for it in assigned if function.endswith(owner, 0, it.start(1))}
    return attributes | words_of(" ".join(_GLOBAL.findall(function)))


def _bound_names(statement: str) -> set[str] | None:
    """The names it assigns, except by import. None for a compound statement, such as `if`."""
    opening = _OPENING.match(statement)
    assert opening
    if opening[1] in ("import", "from") or statement.startswith(("'", '"'), opening.end()):
        return set()
    if iskeyword(opening[1]) or not opening[1] or statement.endswith(":"):
        return None
    return words_of(statement.rpartition("=")[0] or statement)


def _unaffected(functions: list[str], loose: list[str], changed: set[str]) -> list[str] | None:
    """The functions that use no changed name, directly or through what other code assigns."""
    if not changed:
        return functions
    statements = set(loose)
    unreached = {code: words_of(code) for code in (*functions, *loose)}
    for _ in range(_MAX_STEPS):
        reached = [code for code, words in unreached.items() if not words.isdisjoint(changed)]
        if not reached:
            return [code for code in functions if code in unreached]
        changed = set()
        for code in reached:
            del unreached[code]
            if (
                bound := _bound_names(code) if code in statements else _assigned_names(code)
            ) is None:
                return None
            changed |= bound
    return None
