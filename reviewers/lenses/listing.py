"""Code as a model reads it: a numbered diff, with the functions around it."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reviewers.source.secrets import mask
from reviewers.source.syntax import Definition, enclosing
from reviewers.types.change import FileChange, Hunk, Line

_WIDEST_ROW = 2_000
_WIDEST_SIGNATURE = 120
GAP = "@@"


class Row(NamedTuple):
    place: int
    """Its line at the head. A removed line takes that of the line after it."""
    text: str


@dataclass(frozen=True, slots=True)
class Piece:
    """A file's listing, or a part of it."""

    path: str
    heading: str
    rows: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.heading) + sum(map(len, self.rows)) + len(self.rows) + 2

    def __str__(self) -> str:
        return "\n".join((self.heading, *self.rows))


def listing(pieces: Iterable[Piece]) -> str:
    return "\n\n".join(map(str, pieces))


def spelled(path: str) -> str:
    """On one line, whatever the name holds."""
    return path if path.isprintable() else json.dumps(path)


def placed(hunk: Hunk) -> Iterator[tuple[int, Line]]:
    place = hunk.new_start if hunk.new_count else hunk.new_start + 1
    for line in hunk.lines:
        yield line.new or place, line
        if line.new:
            place = line.new + 1


def rows(file: FileChange | None, lines: Sequence[str], context: Collection[int]) -> list[Row]:
    """The file's hunks, and the `context` lines of its text at the head, in order."""
    found, shown = [], set()
    for hunk in file.hunks if file else ():
        for place, line in placed(hunk):
            shown.add(line.new)
            mark = "-" if line.mark == "-" else f"{place}{'+' if line.mark == '+' else ':'}"
            deleted = file and file.status == "deleted"
            found.append(Row(line.old or 1 if deleted else place, f"{mark} {line.text}"))
    wanted = (n for n in context if n not in shown and 0 < n <= len(lines))
    found += [Row(number, f"{number}: {lines[number - 1]}") for number in wanted]
    return sorted(found, key=lambda row: row.place)


def piece(
    path: str, file: FileChange | None, found: Iterable[Row], around: Sequence[Definition] = ()
) -> Piece:
    heading = f"## {spelled(path)}"
    if file and file.status != "modified":
        origin = f" from {spelled(file.old_path)}" if file.old_path not in ("", path) else ""
        heading += f" ({file.status}{origin})"
    texts, previous = [], 0
    for place, text in found:
        if place > previous + 1:
            texts.append(_gap(enclosing(around, place), place))
        texts += _wrapped(text)
        previous = place
    return Piece(path, heading, tuple(texts))


def _gap(inside: Definition | None, place: int) -> str:
    if inside is None or inside.first_line == place:
        return GAP
    return f"{GAP} {mask(inside.signature)[:_WIDEST_SIGNATURE]}"


def _wrapped(row: str) -> list[str]:
    """A very long line as several rows with the same mark, so that a listing can always split."""
    if len(row) <= _WIDEST_ROW:
        return [row]
    mark, _, text = mask(row).partition(" ")
    return [f"{mark} {text[at : at + _WIDEST_ROW]}" for at in range(0, len(text), _WIDEST_ROW)]


def enclosing_lines(
    files: Sequence[FileChange],
    lines: Mapping[str, Sequence[str]],
    definitions: Mapping[str, Sequence[Definition]],
    budget: int,
) -> dict[str, set[int]]:
    """The unshown lines of the functions around the changes, cheapest first, within a budget."""
    offers = []
    for file in files:
        text, found = lines.get(file.path, ()), definitions.get(file.path, ())
        shown = {line.new for hunk in file.hunks for line in hunk.lines}
        for definition in {enclosing(found, place) for place in _edges(file)}:
            if definition:
                span = range(definition.first_line, min(definition.last_line, len(text)) + 1)
                missing = [number for number in span if number not in shown]
                offers.append((sum(len(text[n - 1]) + 6 for n in missing), file.path, missing))
    chosen: dict[str, set[int]] = {}
    for cost, path, missing in sorted(offers):
        if (budget := budget - cost) < 0:
            break
        chosen.setdefault(path, set()).update(missing)
    return chosen


def _edges(file: FileChange) -> Iterator[int]:
    """Each hunk's first and last change. What lies between them is shown anyway."""
    for hunk in file.hunks:
        changed = [place for place, line in placed(hunk) if line.mark != " "]
        yield from changed[:1] + changed[-1:]
