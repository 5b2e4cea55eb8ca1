"""The code that a prompt shows: numbered diffs, enclosing functions and excerpts."""

import asyncio
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reviewers.git.text import split_lines
from reviewers.lenses.prompts import clip, fence, notice
from reviewers.lenses.sources import Sources
from reviewers.source.secrets import mask
from reviewers.source.syntax import Definition, enclosing, language_of
from reviewers.types.change import FileChange, Hunk, Line

_MAX_ROW = 2_000
_MAX_SIGNATURE = 120
GAP = "@@"

_CONTEXT_SHARE = 0.3
_SMALL_CHANGE_CONTEXT = 6_000
_MAX_KEYWORDS = 50
_AROUND = 20
_EXCERPT_SIZE = 8_000
_MAX_FUNCTION_LINES = 120
_NUMBERED = re.compile(r"\d+")


class Row(NamedTuple):
    position: int
    """The line number at the head. A removed line gets the number of the next line."""
    text: str


@dataclass(frozen=True, slots=True)
class Section:
    """A file's listing, or a part of it."""

    path: str
    heading: str
    rows: tuple[str, ...]
    part: int = 0
    """Counts from 0 where a file is too long for one batch."""

    @property
    def size(self) -> int:
        return len(self.heading) + sum(map(len, self.rows)) + len(self.rows) + 2

    @property
    def numbers(self) -> set[int]:
        """The lines at the head that it shows."""
        return {int(number[0]) for row in self.rows if (number := _NUMBERED.match(row))}

    def __str__(self) -> str:
        return "\n".join((self.heading, *self.rows))


async def diff_sections(sources: Sources, files: Sequence[FileChange]) -> list[Section]:
    """Each file's hunks, with as many enclosing functions as the size of the change allows."""
    edited = [f.path for f in files if f.hunks and f.status in ("modified", "renamed")]
    texts = await sources.texts(sources.head, filter(language_of, edited))
    definitions = await sources.definitions_in(texts)

    def lay_out() -> list[Section]:
        size = sum(len(line.text) for file in files for hunk in file.hunks for line in hunk.lines)
        budget = max(int(size * _CONTEXT_SHARE), min(size * 5, _SMALL_CHANGE_CONTEXT))
        extra = _enclosing_lines(files, texts, definitions, budget)
        return [
            _section(
                file.path,
                file,
                _rows(file, split_lines(texts.get(file.path, "")), extra.get(file.path, ())),
                definitions.get(file.path, ()),
            )
            for file in files
        ]

    return await asyncio.to_thread(lay_out)


def snippet(
    path: str, lines: Sequence[str], numbers: Collection[int], around: Sequence[Definition] = ()
) -> Section:
    """Some lines of a file, with no change marked."""
    return _section(path, None, _rows(None, lines, numbers), around)


async def excerpts(
    sources: Sources, locations: Iterable[tuple[str, int]], extra: int = 0
) -> list[str]:
    """The code around each place, with the change marked.

    Up to `extra` characters go to the whole enclosing functions, and the files' other hunks.
    """
    by_path: dict[str, set[int]] = {}
    for path, line in locations:
        by_path.setdefault(path, set()).add(line)
    share = extra // max(len(by_path), 1)
    return [await _excerpt(sources, path, lines, share) for path, lines in by_path.items()]


async def overview(files: Sequence[FileChange], about: str, size: int) -> str:
    """As much of a diff as fits, starting with the files that the text seems to be about."""
    words = list(dict.fromkeys(re.findall(r"\w{4,}", about.lower())))[:_MAX_KEYWORDS]

    def relevance(each: Section) -> int:
        text = str(each).lower()
        return sum(3 * (word in each.path.lower()) + (word in text) for word in words)

    def lay_out() -> str:
        sections = [_section(file.path, file, _rows(file, (), ())) for file in files]
        return clip(listing(sorted(sections, key=relevance, reverse=True)), size)

    return await asyncio.to_thread(lay_out)


def code_section(listings: Iterable[str]) -> str:
    return notice("code", listing=fence("\n\n".join(filter(None, listings))))


def listing(sections: Iterable[Section]) -> str:
    return "\n\n".join(map(str, sections))


def display_path(path: str) -> str:
    """The path on one line, quoted if it has unprintable characters."""
    return path if path.isprintable() else json.dumps(path)


def without_spaces(text: str) -> str:
    return "".join(text.split())


def with_positions(hunk: Hunk) -> Iterator[tuple[int, Line]]:
    position = hunk.new_start if hunk.new_count else hunk.new_start + 1
    for line in hunk.lines:
        yield line.new or position, line
        if line.new:
            position = line.new + 1


def _rows(file: FileChange | None, lines: Sequence[str], context: Collection[int]) -> list[Row]:
    """The file's hunks, and the `context` lines of its text at the head, in order."""
    found, shown = [], set()
    for hunk in file.hunks if file else ():
        for position, line in with_positions(hunk):
            shown.add(line.new)
            mark = "-" if line.mark == "-" else f"{position}{'+' if line.mark == '+' else ':'}"
            deleted = file and file.status == "deleted"
            found.append(Row(line.old or 1 if deleted else position, f"{mark} {line.text}"))
    wanted = (n for n in context if n not in shown and 0 < n <= len(lines))
    found += [Row(number, f"{number}: {lines[number - 1]}") for number in wanted]
    return sorted(found, key=lambda row: row.position)


def _section(
    path: str, file: FileChange | None, found: Sequence[Row], around: Sequence[Definition] = ()
) -> Section:
    heading = f"## {display_path(path)}"
    if file and file.status != "modified":
        origin = f" from {display_path(file.old_path)}" if file.old_path not in ("", path) else ""
        heading += f" ({file.status}{origin})"
    texts, previous = [], 0
    inside = enclosing(around, (row.position for row in found))
    for position, text in found:
        if position > previous + 1:
            texts.append(_gap(inside.get(position), position))
        texts += _wrapped(text)
        previous = position
    return Section(path, heading, tuple(texts))


def _gap(inside: Definition | None, position: int) -> str:
    if inside is None or inside.first_line == position:
        return GAP
    return f"{GAP} {mask(inside.signature)[:_MAX_SIGNATURE]}"


def _wrapped(row: str) -> list[str]:
    """A very long line as several rows with the same mark, so that a listing can always split."""
    if len(row) <= _MAX_ROW:
        return [row]
    mark, _, text = mask(row).partition(" ")
    return [f"{mark} {text[at : at + _MAX_ROW]}" for at in range(0, len(text), _MAX_ROW)]


def _enclosing_lines(
    files: Sequence[FileChange],
    texts: Mapping[str, str],
    definitions: Mapping[str, Sequence[Definition]],
    budget: int,
) -> dict[str, set[int]]:
    """The unshown lines of the functions around the changes, cheapest first, within a budget."""
    options = []
    for file in files:
        text, found = split_lines(texts.get(file.path, "")), definitions.get(file.path, ())
        shown = {line.new for hunk in file.hunks for line in hunk.lines}
        for definition in set(enclosing(found, _edges(file)).values()):
            span = range(definition.first_line, min(definition.last_line, len(text)) + 1)
            missing = [number for number in span if number not in shown]
            options.append((sum(len(text[n - 1]) + 6 for n in missing), file.path, missing))
    chosen: dict[str, set[int]] = {}
    for cost, path, missing in sorted(options):
        if (budget := budget - cost) < 0:
            break
        chosen.setdefault(path, set()).update(missing)
    return chosen


def _edges(file: FileChange) -> Iterator[int]:
    """Each hunk's first and last change. What lies between them is shown anyway."""
    for hunk in file.hunks:
        changed = [position for position, line in with_positions(hunk) if line.mark != " "]
        yield from changed[:1] + changed[-1:]


async def _excerpt(sources: Sources, path: str, locations: Collection[int], extra: int) -> str:
    file, lines = sources.changed.get(path), await sources.lines(path)
    around = (await sources.definitions([path]))[path]
    window = {n for line in locations for n in range(line - _AROUND, line + _AROUND + 1)}
    near = [row for row in _rows(file, lines, window) if row.position in window]
    least = clip(str(_section(path, file, near, around)), _EXCERPT_SIZE * len(locations))
    if not extra:
        return least
    for function in enclosing(around, locations).values():
        if function.last_line - function.first_line < _MAX_FUNCTION_LINES:
            window.update(range(function.first_line, function.last_line + 1))
    rows = _rows(file, lines, window)
    choices = rows, [row for row in rows if row.position in window]
    wider = (str(_section(path, file, choice, around)) for choice in choices)
    return next((text for text in wider if len(text) <= len(least) + extra), least)
