"""Python's definitions, found from its logical lines and their indentation.

Every review needs these for whole files, and a syntax tree costs over ten times as much. No
pattern here backtracks, and text that is not valid Python gives what can be made of it.
"""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from cachetools import LRUCache, cached

_MAX_BRACKET_DEPTH = 12
_CACHE_SIZE = 10_000
_FILE_WEIGHT = 50
"""In definitions and statements. It keeps the outlines of small files from piling up."""

STRING = "|".join(
    rf"{q}{q}{q}(?>[^{q}\\]++|\\[\s\S]|{q}(?!{q}{q}))*+(?:{q}{q}{q})?"
    rf"|{q}(?>[^{q}\\\n]++|\\\r?[\s\S])*+{q}?"
    for q in "\"'"
)
_KEYWORD = r"(?:async[ \t]++)?(?:def|class)[ \t]"


def _bracketed(depth: int) -> str:
    """A bracket that is never closed ends at the next definition."""
    inner = _bracketed(depth - 1) if depth else r"[(\[{]"
    inside = rf"""[^#'"()\[\]{{}}\n]++|\n(?![ \t]*+{_KEYWORD})|{STRING}|#.*+|{inner}"""
    return rf"[(\[{{](?>{inside})*+[)\]}}]?"


_ENCLOSED = rf"{STRING}|{_bracketed(_MAX_BRACKET_DEPTH)}|\\\r?\n?"
_STATEMENT = re.compile(
    r"(?>[ \t\r\f]*+(?:#.*+)?\n)*+\f*+(?P<indent>[ \t]*+)(?:#.*+)?"
    rf"(?P<code>(?:{_KEYWORD}[ \t]*+(?P<name>\w++))?(?>[^#'\"(\[{{\\\n]++|{_ENCLOSED})*+)"
)
_HEADER = re.compile(rf"(?>[^:#'\"(\[{{\\]++|{_ENCLOSED})*+:?")
_COMMENT = re.compile(rf"({STRING})|#.*+|\\\r?\n")
# What needs another statement before or after it, and what can take its place.
_CLAUSES = {
    re.compile(r"elif\b|(?:match|case)\b(?=[\s\S]*:\s*+\Z)"): "if",
    re.compile(r"@|(?:try|else|except|finally)[ \t]*+:[ \t]*+"): "",
    re.compile(r"except\b\*?"): "with",
}


@dataclass(slots=True)
class Block:
    """A function or a class."""

    name: str
    qualified_name: str
    signature: str
    decorators: tuple[str, ...]
    in_function: bool
    first_line: int
    start: int
    """Where its first decorator begins in the text, and below, where its header and it end."""
    header_end: int
    end: int = 0
    last_line: int = 0

    @property
    def is_class(self) -> bool:
        return self.signature.startswith("class")


@dataclass(slots=True)
class Outline:
    """It is shared: do not edit."""

    blocks: list[Block] = field(default_factory=list)
    """In the order of the file, outer before inner."""
    loose: list[str] = field(default_factory=list)
    """The logical lines that are no part of any function, with their indentation."""

    @property
    def functions(self) -> list[Block]:
        """The outermost ones, methods included."""
        return [block for block in self.blocks if not (block.in_function or block.is_class)]


@cached(
    LRUCache(_CACHE_SIZE, lambda found: _FILE_WEIGHT + len(found.blocks) + len(found.loose)),
    key=lambda text: (len(text), hash(text)),
    condition=threading.Condition(),
)
def outline(text: str) -> Outline:
    reader = _Reader(text)
    for statement in _STATEMENT.finditer(text, int(text.startswith("\ufeff"))):
        indent, start = statement.span("indent")
        # Most statements lie inside a function, and need no more than this.
        inside = reader.in_function and start - indent > reader.depth
        if inside and statement["name"] is None and not text.startswith("@", start):
            continue
        if statement["code"]:
            reader.read(statement, start - indent)
        else:
            reader.close(-1, statement.start())
    return reader.found


class _Reader:
    def __init__(self, text: str) -> None:
        self.found = Outline()
        self.depth = -1
        self.in_function = False
        self._text = text
        self._open: list[tuple[int, Block]] = []
        self._decorators: list[re.Match[str]] = []
        self._counted, self._line = 0, 1

    def read(self, statement: re.Match[str], depth: int) -> None:
        self.close(depth, statement.start())
        if statement["code"].startswith("@"):
            self._decorators.append(statement)
            return
        block = self._block(statement) if statement["name"] else None
        if not self.in_function and (block is None or block.is_class):
            lines = (*self._decorators, statement)
            self.found.loose += [(line["indent"] + line["code"]).rstrip() for line in lines]
        self._decorators = []
        if block:
            self.found.blocks.append(block)
            self._open.append((depth, block))
            self.depth, self.in_function = depth, self.in_function or not block.is_class

    def close(self, depth: int, end: int) -> None:
        while self._open and self.depth >= depth:
            _, block = self._open.pop()
            block.end, block.last_line = end, self._line_at(end)
            self.depth = self._open[-1][0] if self._open else -1
            self.in_function = block.in_function

    def _block(self, statement: re.Match[str]) -> Block:
        header = _HEADER.match(self._text, *statement.span("code"))
        assert header
        name, start = statement["name"], [*self._decorators, statement][0].start("code")
        return Block(
            name=name,
            qualified_name=f"{self._open[-1][1].qualified_name}.{name}" if self._open else name,
            signature=_on_one_line(header[0]),
            decorators=tuple(_on_one_line(line["code"]) for line in self._decorators),
            in_function=self.in_function,
            first_line=self._line_at(start),
            start=start,
            header_end=header.end(),
        )

    def _line_at(self, offset: int) -> int:
        """Offsets come in order, so the text is counted once."""
        self._line += self._text.count("\n", self._counted, offset)
        self._counted = max(offset, self._counted)
        return self._line


def without_bodies(text: str, bodies: Iterable[tuple[int, int]]) -> str:
    """Each is a function's `header_end` and `end`. The line numbers stay the same."""
    pieces, done = [], 0
    for start, end in sorted(bodies):
        pieces += [text[done:start], " ...", "\n" * text.count("\n", start, end)]
        done = end
    return "".join([*pieces, text[done:]])


def statements_at(text: str, offsets: Iterable[int]) -> str:
    """Only the logical lines at these ascending offsets, with the same line numbers.

    Each is reworded so that it parses by itself.
    """
    statements = _STATEMENT.finditer(text, int(text.startswith("\ufeff")))
    pieces, start, end, done = [], 0, 0, 0
    for offset in offsets:
        while end <= offset:
            start, end = next(statements).span("code")
        if done <= start <= offset:
            pieces += ["\n" * text.count("\n", done, start), _standing_alone(text[start:end])]
            done = end
    return "".join(pieces)


def _standing_alone(code: str) -> str:
    for clause, opening in _CLAUSES.items():
        if found := clause.match(code):
            code = opening + code[found.end() :]
    return f"{code} ..." if code.rstrip().endswith(":") else code


def _on_one_line(code: str) -> str:
    return " ".join((_COMMENT.sub(r"\1", code) if "\n" in code else code).split())
