"""What an analyzer is given, and what it returns."""

import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from ast_grep_py import SgNode

from reviewers.git.repository import Repository
from reviewers.git.text import decode, decode_as_declared, split_lines
from reviewers.source.syntax import language_of, parse
from reviewers.types.change import Change
from reviewers.types.findings import Severity
from reviewers.types.settings import ReviewRules

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_UTF_16_MARK = "\xff\xfe"
_SHEBANG = re.compile(r"#!.{0,80}?\b(?:(?P<python>python[\d.]*)|(?P<bash>(?:ba|da)?sh))\b")

SYNTAX = "syntax"
"""The code for a file that does not parse. It is reported once per file, and has a subject only
if the rest of the file was checked all the same, or if the file may be a template."""


@dataclass(frozen=True)
class Source:
    path: str
    blob: str
    data: bytes = field(repr=False)

    def __reduce__(self) -> tuple[object, ...]:
        """A worker is sent the bytes, and not what was derived from them."""
        return Source, (self.path, self.blob, self.data)

    @cached_property
    def text(self) -> str:
        """Bytes outside UTF-8 stay distinct, or two keys of a Latin-1 file could look alike."""
        declared = decode_as_declared(self.data) if self.language == "python" else None
        text = declared or self.data.decode("utf-8-sig", errors="surrogateescape")
        if not text.isascii():
            as_latin_1 = _ESCAPED_BYTE.sub(lambda byte: chr(ord(byte[0]) - 0xDC00), text)
            text = as_latin_1.removeprefix(_UTF_16_MARK)
        return text.replace("\0", "").replace("\r\n", "\n")

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def language(self) -> str | None:
        if "." in self.path.rpartition("/")[2]:
            return language_of(self.path)
        shebang = _SHEBANG.match(decode(self.data[:400]))
        return shebang.lastgroup if shebang else None

    def tree(self) -> SgNode:
        assert self.language
        return parse(self.language, self.text)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def line_at(self, offset: int) -> int:
        return max(1, min(bisect_right(self._line_starts, offset), len(self.lines)))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]


# Concurrent reviews of one repository read mostly the same files, so they share them.
_IN_USE: WeakValueDictionary[tuple[Path, str, str], Source] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class Diagnostic:
    path: str
    line: int
    code: str
    severity: Severity
    detail: str = ""
    """Goes into the message, so it holds no line number."""
    subject: str = ""
    """Distinguishes diagnostics with the same code and location. A rename must not change it."""


@dataclass(frozen=True, slots=True)
class Side:
    """The base or the head of a change."""

    name: Literal["base", "head"]
    repo: Repository
    change: Change
    rules: ReviewRules
    shortfalls: set[str] = field(default_factory=set)
    """Notes for the report on what an analyzer could check only in part."""

    @property
    def commit(self) -> str:
        return self.change.head if self.name == "head" else self.change.base

    @property
    def changed(self) -> dict[str, str]:
        """The blob of each changed file that this side has, by its path here."""
        pairs = (
            (file.path, file.new_blob) if self.name == "head" else (file.old_path, file.old_blob)
            for file in self.change.files
            if file.content == "text"
        )
        return {path: blob for path, blob in pairs if blob}

    async def read(self, blobs: Mapping[str, str]) -> list[Source]:
        keys = {path: (self.repo.git.folder, path, blob) for path, blob in blobs.items()}
        sources = {path: source for path, key in keys.items() if (source := _IN_USE.get(key))}
        unread = {path: blob for path, blob in blobs.items() if path not in sources}
        found = await self.repo.blobs(unread.values()) if unread else {}
        for path, blob in unread.items():
            if blob in found:
                sources[path] = _IN_USE.setdefault(keys[path], Source(path, blob, found[blob]))
        return [sources[path] for path in blobs if path in sources]

    async def open(self, paths: Sequence[str]) -> list[Source]:
        return await self.read(await self.repo.lookup(self.commit, paths))


Scan = Callable[[Side, Sequence[Source]], Awaitable[list[Diagnostic]]]
Regrade = Callable[
    [Side, Sequence[Diagnostic], Mapping[str, Source], Mapping[str, Source]],
    Awaitable[list[Diagnostic]],
]


@dataclass(frozen=True, slots=True)
class Analyzer:
    name: str
    """The prefix of its rules, and the name of its template in `templates/analyzers/`."""
    reads: Callable[[Source], bool]
    scan: Scan
    """Every diagnostic in these files, old or new."""
    codes: Callable[[], Iterable[str]]
    """Every code that it can report, which the settings may then name."""
    targets: Callable[[Side, Sequence[Source]], Awaitable[list[Source]]] | None = None
    """The files to scan at the head, where they are not just the changed ones that it reads."""
    regrade: Regrade | None = None
    """Lowers or drops new diagnostics, given their files now and before, by their present paths."""
    waives: Callable[[Source, Diagnostic], bool] = lambda source, diagnostic: False
    """Whether a comment at the line, such as `# noqa`, waives the diagnostic."""
    disables: Callable[[Source, str], bool] = lambda source, code: False
    """Whether a directive switches the rule off for the file. Checked at the base only."""


class AnalyzerError(Exception):
    """Its message is safe to publish."""


def comment_waiver(directive: str) -> Callable[[Source, Diagnostic], bool]:
    """A directive on the diagnostic's line, or in a comment alone on the line above."""
    pattern = re.compile(directive)

    def waives(source: Source, diagnostic: Diagnostic) -> bool:
        above = source.line(diagnostic.line - 1).lstrip()
        comment = above if above.startswith(("#", "//", "/*")) else ""
        return bool(pattern.search(source.line(diagnostic.line)) or pattern.search(comment))

    return waives
