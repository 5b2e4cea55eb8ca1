"""Anchoring lines of a file, and finding them again in another version of it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest
from itertools import islice

from reviewers.git.text import split_lines
from reviewers.ledger.model import Anchor, pack, tag, unpack
from reviewers.source.syntax import Definition
from reviewers.types.values import digest

_CONTEXT = 4
_MAX_TRIED = 40
SIMILAR = 0.5
_SAME_SURROUNDINGS = 0.9


@dataclass(frozen=True, slots=True)
class LineMatch:
    """Where an anchor's lines are now."""

    line: int
    found: bool = False
    """Its first line is there. Otherwise `line` is about where it used to be."""
    intact: bool = False
    """All of its lines are there, exactly."""
    similarity: float = 0.0
    """The share of the lines around it that are still there."""
    context: str = ""
    """A digest of the lines around it now, if it is intact."""
    in_owner: bool = False
    """It was found in the function or class that it was in."""


class SourceFile:
    """One file at the head. Lines count from 1. An owner is an enclosing function or class."""

    def __init__(self, text: str, definitions: Sequence[Definition]) -> None:
        self._text, self._defined = text, definitions
        self._headers: dict[str, str] = {}
        self._outside: dict[tuple[str, frozenset[str], frozenset[str]], list[int]] = {}

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self._text)

    def anchor(self, first: int, last: int) -> Anchor:
        if not 1 <= first <= len(self.lines):
            return Anchor()
        owner = self._owners[first - 1]
        duplicates = self._lines_by_owner[self._tags[first - 1]][owner]
        owners = islice(self._lines_by_owner[self._tags[first - 1]], _MAX_TRIED + 1)
        before, after = self._around(first)
        return Anchor(
            line=self._tags[first - 1],
            span=self._span(first, last - first + 1),
            length=last - first + 1,
            before=pack(before),
            after=pack(after),
            owner=owner,
            header=self._header(owner) if owner else "",
            duplicates=len(duplicates),
            nth=bisect_left(duplicates, first),
            other_owners=pack([other for other in owners if other != owner][:_MAX_TRIED]),
        )

    def defines(self, owner: str) -> bool:
        return owner in self._definitions

    def may_define(self, anchor: Anchor) -> bool:
        """A file that could not be parsed has no definitions, so the owner's first line decides."""
        if self._defined:
            return self.defines(anchor.owner)
        return anchor.header in self._lines_by_tag

    def locate(
        self, anchor: Anchor, near: int, other_owners: frozenset[str] = frozenset()
    ) -> LineMatch:
        """Search the anchor's owner or, if the file no longer defines that, the whole file."""
        if anchor.owner and not self.defines(anchor.owner):
            return self.search(anchor, near, other_owners)
        if definition := self._definitions.get(anchor.owner):
            near = min(max(near, definition.first_line), definition.last_line)
        return self._locate(anchor, near, self._own(anchor), lambda owner: owner == anchor.owner)

    def search(self, anchor: Anchor, near: int, other_owners: frozenset[str]) -> LineMatch:
        """Search the whole file, except for the owners that had an equal line of their own."""
        rest = frozenset(unpack(anchor.other_owners)) - other_owners - {anchor.owner}

        def is_other(owner: str) -> bool:
            return owner in other_owners or owner in rest

        if (key := (anchor.line, other_owners, rest)) not in self._outside:
            alike = self._lines_by_tag.get(anchor.line, [])
            self._outside[key] = [line for line in alike if not is_other(self._owners[line - 1])]
        duplicates = self._outside[key]
        if is_other(anchor.owner) and (own := self._own(anchor)):
            duplicates = sorted(duplicates + own)
        return self._locate(
            anchor, near, duplicates, lambda it: it == anchor.owner or not is_other(it)
        )

    def keeps_a_neighbour(self, anchor: Anchor, line: int) -> bool:
        sides = zip((anchor.before, anchor.after), self._around(line), strict=True)
        return any(now and tags.startswith(now[0]) for tags, now in sides)

    def _own(self, anchor: Anchor) -> list[int]:
        return self._lines_by_owner.get(anchor.line, {}).get(anchor.owner, [])

    def _locate(
        self, anchor: Anchor, near: int, duplicates: list[int], may_own: Callable[[str], bool]
    ) -> LineMatch:
        """`duplicates` are the lines equal to the anchor's whose owner passes `may_own`."""
        if len(duplicates) == anchor.duplicates:
            near = duplicates[anchor.nth]
        same, similarity = self._best(anchor, duplicates, near)
        if similarity < 1:
            gaps = [it for it in self._by_context(anchor, near) if may_own(self._owners[it - 1])]
            gap, gap_similarity = self._best(anchor, gaps, near)
            if len(duplicates) < anchor.duplicates:  # The one removed may be this one.
                found = similarity >= max(gap_similarity, SIMILAR)
            else:
                found = similarity >= gap_similarity or gap_similarity < _SAME_SURROUNDINGS
            if not (duplicates and found):
                return LineMatch(gap, similarity=gap_similarity)
        intact = self._span(same, anchor.length) == anchor.span
        context = digest(self._around(same))[:8] if intact else ""
        in_owner = bool(anchor.owner) and self._owners[same - 1] == anchor.owner
        return LineMatch(same, True, intact, similarity, context, in_owner)

    @cached_property
    def _outline(self) -> list[tuple[str, Definition]]:
        return [(tag(one.qualified_name), one) for one in self._defined]

    @cached_property
    def _definitions(self) -> dict[str, Definition]:
        return dict(self._outline)

    @cached_property
    def _owners(self) -> list[str]:
        owners = [""] * len(self.lines)
        for owner, one in self._outline:
            owners[one.first_line - 1 : one.last_line] = [owner] * len(self._body(one))
        return owners

    def _body(self, definition: Definition) -> list[str]:
        return self.lines[definition.first_line - 1 : definition.last_line]

    def _header(self, owner: str) -> str:
        if owner not in self._headers:
            one = self._definitions[owner]
            self._headers[owner] = next((tag(it) for it in self._body(one) if one.name in it), "")
        return self._headers[owner]

    @cached_property
    def _tags(self) -> list[str]:
        return [tag(line) for line in self.lines]

    @cached_property
    def _non_blank(self) -> list[int]:
        return [number for number, line in enumerate(self.lines, 1) if line.strip()]

    @cached_property
    def _lines_by_tag(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, line_tag in enumerate(self._tags, 1):
            numbers[line_tag].append(number)
        return dict(numbers)

    @cached_property
    def _lines_by_owner(self) -> dict[str, dict[str, list[int]]]:
        """For each tag, its lines by their owner, with the owners in order."""
        numbers = defaultdict[str, dict[str, list[int]]](dict)
        for owner, number in sorted((it, number) for number, it in enumerate(self._owners, 1)):
            numbers[self._tags[number - 1]].setdefault(owner, []).append(number)
        return dict(numbers)

    def _span(self, first: int, length: int) -> str:
        return digest(self.lines[first - 1 : first - 1 + length])[:6]

    def _around(self, line: int) -> tuple[list[str], list[str]]:
        """The tags of the nearest non-blank lines on each side, nearest first."""
        start, end = bisect_left(self._non_blank, line), bisect_right(self._non_blank, line)
        before = reversed(self._non_blank[max(start - _CONTEXT, 0) : start])
        after = self._non_blank[end : end + _CONTEXT]
        return [self._tags[n - 1] for n in before], [self._tags[n - 1] for n in after]

    def _similarity(self, anchor: Anchor, line: int) -> float:
        """A neighbour counts half for being near, and half for being at its exact distance."""
        points = most = 0
        for tags, now in zip((anchor.before, anchor.after), self._around(line), strict=True):
            for distance, neighbour in enumerate(unpack(tags)):
                points += (neighbour in now) + (now[distance : distance + 1] == [neighbour])
                most += 2
        return points / most if most else float(self._tags[line - 1] == anchor.line)

    def _by_context(self, anchor: Anchor, near: int) -> list[int]:
        """Lines that are as far from one of the anchor's neighbours as the anchor's line was."""
        lines: set[int] = set()
        for tags, direction in ((anchor.before, 1), (anchor.after, -1)):
            for distance, neighbour in enumerate(unpack(tags), 1):
                for line in _nearest(self._lines_by_tag.get(neighbour, []), near):
                    index = bisect_left(self._non_blank, line) + direction * distance
                    lines.update(self._non_blank[index : index + 1] if index >= 0 else ())
        return sorted(lines)

    def _best(self, anchor: Anchor, lines: list[int], near: int) -> tuple[int, float]:
        best = None
        for line in _nearest(lines, near):
            similarity = self._similarity(anchor, line)
            if best is None or similarity > best[1]:
                best = line, similarity
            if similarity == 1:
                break
        return best or (max(min(near, len(self.lines)), 1), 0.0)


def _nearest(lines: list[int], near: int) -> list[int]:
    middle = bisect_left(lines, near)
    around = lines[max(middle - _MAX_TRIED, 0) : middle + _MAX_TRIED]
    return nsmallest(_MAX_TRIED, around, key=lambda line: abs(line - near))
