"""Finds the code that a model quotes."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from reviewers.lenses.listing import with_positions, without_spaces
from reviewers.lenses.outputs import Citation
from reviewers.lenses.sources import Sources
from reviewers.source.secrets import MASK, mask
from reviewers.types.change import FileChange

_NEAR_LINES = 25
_MIN_FRAGMENT = 6
_MARK = re.compile(r"^\s*(?:\d+[+:]|[+-])(?: |$)|^[+-]", re.MULTILINE)
_REMOVED_ROW = re.compile(r"^- .*$", re.MULTILINE)

Location = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Span:
    first: int
    last: int
    whole: bool = False
    """The quote covers these lines completely."""


async def locate_citation(sources: Sources, citation: Citation) -> Location | None:
    """Where the citation's quote really is at the head."""
    path = sources.resolve_path(citation.path)
    span = locate(citation.quote, await sources.lines(path), citation.line)
    return (path, span.first) if span else None


def locate(quote: str, lines: Sequence[str], line: int) -> Span | None:
    """The match nearest to `line`, or a distant match if it is unique. Spacing is ignored."""
    start = max(line - _NEAR_LINES, 1)
    window = lines[start - 1 : max(line + _NEAR_LINES + quote.count("\n"), 0)]
    if near := _nearest(_matches(quote, window, start), line):
        return near
    spans = list(_matches(quote, lines, 1))
    return spans[0] if len({(span.first, span.last) for span in spans}) == 1 else None


def locate_changed(quote: str, file: FileChange, mark: str, line: int = 0) -> Span | None:
    """Where the quote has lines that were added ("+") or removed ("-"), as lines of the head.

    In a deleted file, as lines of the base.
    """
    found = []
    for hunk in file.hunks:
        side = [
            (position, row) for position, row in with_positions(hunk) if row.mark in (mark, " ")
        ]
        for span in _matches(quote, [row.text for _, row in side], 0):
            changed = [pair for pair in side[span.first : span.last + 1] if pair[1].mark == mark]
            if changed:
                position, row = changed[0]
                position = row.old or 1 if file.status == "deleted" else position
                found.append(Span(position, position))
    return _nearest(iter(found), line)


def appears(quote: str, lines: Sequence[str]) -> bool:
    return without_spaces(quote) in without_spaces(mask("\n".join(lines)))


def _nearest(spans: Iterator[Span], line: int) -> Span | None:
    return min(spans, key=lambda span: max(span.first - line, line - span.last, 0), default=None)


def _matches(quote: str, lines: Sequence[str], start: int) -> Iterator[Span]:
    if MASK in quote:
        lines = mask("\n".join(lines)).split("\n")
    flat = [without_spaces(line) for line in lines]
    ends = list(accumulate(map(len, flat)))
    text = "".join(flat)
    for needle in _variants(quote):
        at = text.find(needle)
        while at >= 0:
            first, last = bisect_right(ends, at), bisect_right(ends, at + len(needle) - 1)
            whole = ends[last] - ends[first] + len(flat[first]) == len(needle)
            if whole or len(needle) >= _MIN_FRAGMENT:
                yield Span(start + first, start + last, whole)
            at = text.find(needle, at + len(needle))


def _variants(quote: str) -> list[str]:
    """Models copy the listing's marks although they are told not to."""
    versions = (quote, _MARK.sub("", quote), _MARK.sub("", _REMOVED_ROW.sub("", quote)))
    return [
        needle
        for needle in dict.fromkeys(map(without_spaces, versions))
        if re.search(r"\w", needle)
    ]
