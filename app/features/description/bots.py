"""Tells the blocks that other bots add to a description from what its author wrote."""

import re
from collections.abc import Iterator, Sequence

from app.features.description import words
from app.features.description.markdown import Line

# Only known names: a coding agent marks the description that it writes as author in the same way.
_MARKER = re.compile(
    r"(?:this is an |end of |start |end )?"
    r"(auto generated (?:comment|description)\b.*|cursor summary|greptile comment|ellipsis hidden"
    r"|pr codex|devin review badge|reviewable|codesmith footer"
    r"|readthedocs preview .*(?= (?:start|end)$)"
    r"|macroscope s pull request summary)"
    r"(?: start| begin| end| starts here| ends here)?"
)
_SIGNED_HEADING = re.compile(r"summary by (?:sourcery|coderabbit|cubic)")


def without_blocks(lines: Sequence[Line], templates: Sequence[Line]) -> list[Line]:
    headings = {words.heading_key(line.text) for line in templates if line.kind == "heading"}
    theirs = {*_between_markers(lines), *_under_signed_headings(lines, headings)}
    return [line for number, line in enumerate(lines) if number not in theirs]


def _between_markers(lines: Sequence[Line]) -> Iterator[int]:
    """A marker that is never closed takes nothing: the author's text may follow it."""
    opened: dict[str, int] = {}
    for number, line in enumerate(lines):
        if line.kind == "comment" and (marker := _MARKER.fullmatch(words.key(line.text))):
            if marker[1] in opened:
                yield from range(opened.pop(marker[1]), number + 1)
            else:
                opened[marker[1]] = number


def _under_signed_headings(lines: Sequence[Line], known: set[str]) -> Iterator[int]:
    """Sourcery writes no comments. Its block runs to a box, a comment or another's heading."""
    level = 0
    for number, line in enumerate(lines):
        if line.kind == "heading" and not line.listed:
            if _SIGNED_HEADING.fullmatch(words.key(line.text)):
                level = line.level
            elif line.level <= level or words.heading_key(line.text) in known:
                level = 0
        elif line.kind in ("box", "comment"):
            level = 0
        if level:
            yield number
