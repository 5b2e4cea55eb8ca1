"""Finding a place again in another version of a file."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest

from reviewers.git.text import split_lines
from reviewers.ledger.model import Anchor, pack, tag, unpack
from reviewers.source.syntax import Definition, definitions
from reviewers.types.values import digest

_CONTEXT = 4
_MAX_TRIED = 40
ALIKE = 0.5
_SAME_SURROUNDINGS = 0.9


@dataclass(frozen=True, slots=True)
class Spot:
    line: int
    found: bool = False
    """Its first line is there. Otherwise `line` is about where it used to be."""
    intact: bool = False
    """All of its lines are there, exactly."""
    likeness: float = 0.0
    """The share of its surroundings that is there."""
    look: str = ""
    """Its surroundings now, if it is intact."""
    at_home: bool = False
    """It was found in the function or class that it was in."""


class Source:
    """One file at the head. Lines count from 1."""

    def __init__(self, path: str, text: str) -> None:
        self._path, self._text = path, text

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self._text)

    def anchor(self, first: int, last: int) -> Anchor:
        if not 1 <= first <= len(self.lines):
            return Anchor()
        owner = self._owners[first - 1]
        alike = self._lines_by_tag[self._tags[first - 1]]
        twins = [line for line in alike if self._owners[line - 1] == owner]
        before, after = self._around(first)
        return Anchor(
            line=self._tags[first - 1],
            span=self._span(first, last - first + 1),
            length=last - first + 1,
            before=pack(before),
            after=pack(after),
            owner=owner,
            header=self._header(self._definitions[owner]) if owner else "",
            twins=len(twins),
            nth=bisect_left(twins, first),
            rivals=pack(sorted({self._owners[line - 1] for line in alike} - {owner})[:_MAX_TRIED]),
        )

    def defines(self, owner: str) -> bool:
        return owner in self._definitions

    def locate(self, anchor: Anchor, near: int, rivals: Collection[str] = ()) -> Spot:
        """Within its owner or, if the file no longer defines that, wherever it may be."""
        if anchor.owner and not self.defines(anchor.owner):
            return self.search(anchor, near, rivals)
        if home := self._definitions.get(anchor.owner):
            near = min(max(near, home.first_line), home.last_line)
        return self._locate(anchor, near, lambda owner: owner == anchor.owner)

    def search(self, anchor: Anchor, near: int, rivals: Collection[str]) -> Spot:
        """Anywhere but in the owners that have such a line of their own."""
        others = {*unpack(anchor.rivals), *rivals} - {anchor.owner}
        return self._locate(anchor, near, lambda owner: owner not in others)

    def keeps_a_neighbour(self, anchor: Anchor, line: int) -> bool:
        sides = zip((anchor.before, anchor.after), self._around(line), strict=True)
        return any(now and tags.startswith(now[0]) for tags, now in sides)

    def _locate(self, anchor: Anchor, near: int, may_own: Callable[[str], bool]) -> Spot:
        def allowed(lines: list[int]) -> list[int]:
            return [line for line in lines if may_own(self._owners[line - 1])]

        twins = allowed(self._lines_by_tag.get(anchor.line, []))
        if len(twins) == anchor.twins:
            near = twins[anchor.nth]
        same, likeness = self._best(anchor, twins, near)
        gap, gap_likeness = self._best(anchor, allowed(self._by_context(anchor, near)), near)
        if len(twins) < anchor.twins:  # One of its kind went, and it may be this one.
            found = likeness >= max(gap_likeness, ALIKE)
        else:
            found = likeness >= gap_likeness or gap_likeness < _SAME_SURROUNDINGS
        if not (twins and found):
            return Spot(gap, likeness=gap_likeness)
        intact = self._span(same, anchor.length) == anchor.span
        look = digest(self._around(same))[:8] if intact else ""
        at_home = bool(anchor.owner) and self._owners[same - 1] == anchor.owner
        return Spot(same, True, intact, likeness, look, at_home)

    @cached_property
    def _outline(self) -> list[tuple[str, Definition]]:
        return [(tag(one.qualified_name), one) for one in definitions(self._path, self._text)]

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

    def _header(self, definition: Definition) -> str:
        return next((tag(line) for line in self._body(definition) if definition.name in line), "")

    @cached_property
    def _tags(self) -> list[str]:
        return [tag(line) for line in self.lines]

    @cached_property
    def _filled(self) -> list[int]:
        return [number for number, line in enumerate(self.lines, 1) if line.strip()]

    @cached_property
    def _lines_by_tag(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, line_tag in enumerate(self._tags, 1):
            numbers[line_tag].append(number)
        return dict(numbers)

    def _span(self, first: int, length: int) -> str:
        return digest(self.lines[first - 1 : first - 1 + length])[:6]

    def _around(self, line: int) -> tuple[list[str], list[str]]:
        """The nearest filled lines on each side, nearest first."""
        start, end = bisect_left(self._filled, line), bisect_right(self._filled, line)
        before = reversed(self._filled[max(start - _CONTEXT, 0) : start])
        after = self._filled[end : end + _CONTEXT]
        return [self._tags[n - 1] for n in before], [self._tags[n - 1] for n in after]

    def _likeness(self, anchor: Anchor, line: int) -> float:
        """A neighbour counts half for being near, and half for being in its exact place."""
        points = most = 0
        for tags, now in zip((anchor.before, anchor.after), self._around(line), strict=True):
            for distance, neighbour in enumerate(unpack(tags)):
                points += (neighbour in now) + (now[distance : distance + 1] == [neighbour])
                most += 2
        return points / most if most else float(self._tags[line - 1] == anchor.line)

    def _by_context(self, anchor: Anchor, near: int) -> list[int]:
        """Lines that stand where the anchor's line stood beside one of its neighbours."""
        lines: set[int] = set()
        for tags, direction in ((anchor.before, 1), (anchor.after, -1)):
            for distance, neighbour in enumerate(unpack(tags), 1):
                for line in _nearest(self._lines_by_tag.get(neighbour, []), near):
                    index = bisect_left(self._filled, line) + direction * distance
                    lines.update(self._filled[index : index + 1] if index >= 0 else ())
        return sorted(lines)

    def _best(self, anchor: Anchor, lines: list[int], near: int) -> tuple[int, float]:
        scored = ((line, self._likeness(anchor, line)) for line in _nearest(lines, near))
        fallback = max(min(near, len(self.lines)), 1), 0.0
        return max(scored, key=lambda pair: pair[1], default=fallback)


def _nearest(lines: list[int], near: int) -> list[int]:
    middle = bisect_left(lines, near)
    around = lines[max(middle - _MAX_TRIED, 0) : middle + _MAX_TRIED]
    return nsmallest(_MAX_TRIED, around, key=lambda line: abs(line - near))
