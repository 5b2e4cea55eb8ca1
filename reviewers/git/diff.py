"""Parsing `git diff-tree`. No I/O."""

import heapq
import itertools
import re
from typing import NamedTuple

from reviewers.git.text import decode, decode_path, split_lines
from reviewers.types.change import Hunk, Line

SYMLINK = "120000"
SUBMODULE = "160000"
MAX_PATCH_BYTES = 2 * 1024 * 1024
# Roughly the memory that one change's parsed lines may take.
MAX_WEIGHT = 160 * 1024 * 1024
_LINE_WEIGHT = 180

Pair = tuple[str | None, str | None]
"""The blobs before and after. They identify a patch, so no path in one needs unquoting."""

_BOUNDARY = b"\ndiff --git "
_INDEX = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Entry(NamedTuple):
    """One record of `--raw -z`."""

    old_mode: str
    new_mode: str
    old_blob: str | None
    new_blob: str | None
    old_path: str
    path: str

    @property
    def blobs(self) -> list[str]:
        sides = (self.old_blob, self.old_mode), (self.new_blob, self.new_mode)
        return [blob for blob, mode in sides if blob and mode != SUBMODULE]


def _blob(digits: bytes) -> str | None:
    return digits.decode() if digits.strip(b"0") else None


def parse_raw(output: bytes) -> list[Entry]:
    entries, at = [], 0
    while output.startswith(b":", at):
        end = output.index(b"\0", at)
        old_mode, new_mode, old, new, status = output[at + 1 : end].split()
        paths = []
        for _ in range(2 if status.startswith(b"R") else 1):
            at, end = end + 1, output.index(b"\0", end + 1)
            paths.append(decode_path(output[at:end]))
        modes = old_mode.decode(), new_mode.decode()
        entries.append(Entry(*modes, _blob(old), _blob(new), paths[0], paths[-1]))
        at = end + 1
    return entries


def parse_hunks(patch: bytes) -> tuple[Hunk, ...]:
    parsed: list[tuple[list[int], list[Line]]] = []
    lines: list[Line] = []
    old = new = 0
    for row in split_lines(decode(patch)):
        mark, text = row[:1], row[1:]
        if old == 1 or new == 1:
            text = text.removeprefix("\ufeff")
        if mark == "+":
            lines.append(Line("+", None, new, text))
            new += 1
        elif mark == " ":
            lines.append(Line(" ", old, new, text))
            old += 1
            new += 1
        elif mark == "-":
            lines.append(Line("-", old, None, text))
            old += 1
        elif header := _HUNK.match(row):
            numbers, lines = [int(number) for number in header.groups("1")], []
            old, new = numbers[0], numbers[2]
            parsed.append((numbers, lines))
    return tuple(Hunk(a, b, c, d, tuple(lines)) for (a, b, c, d), lines in parsed)


class Patches:
    """Gathers `--patch --full-index` output in bounded memory, giving up the largest first."""

    def __init__(self, max_weight: int = MAX_WEIGHT) -> None:
        self.kept: dict[Pair, bytes] = {}
        self.too_large: set[Pair] = set()
        self._room = max_weight
        self._order = itertools.count()
        self._heaviest: list[tuple[int, int, Pair]] = []
        self._pending = b""
        self._overflowed = False

    def feed(self, chunk: bytes) -> None:
        # Every line of a file's content has a mark in front, so none can pass for a boundary.
        *sections, self._pending = (self._pending + chunk).split(_BOUNDARY)
        for section in sections:
            self._keep(section)
        if len(self._pending) > MAX_PATCH_BYTES + len(_BOUNDARY):
            self._overflowed = True
            self._pending = self._pending[: MAX_PATCH_BYTES // 16] + b"\0" + self._pending[-16:]

    def end(self) -> None:
        self._keep(self._pending)
        self._pending = b""

    def _keep(self, section: bytes) -> None:
        overflowed, self._overflowed = self._overflowed, False
        start = section.find(b"\n@@ -")
        index = _INDEX.search(section, 0, max(start, 0))
        if index is None:
            return
        pair = _blob(index[1]), _blob(index[2])
        if overflowed or len(section) > MAX_PATCH_BYTES:
            self.too_large.add(pair)
            return
        self.kept[pair] = section[start + 1 :]
        weight = len(section) + _LINE_WEIGHT * section.count(b"\n")
        heapq.heappush(self._heaviest, (-weight, next(self._order), pair))
        self._room -= weight
        while self._room < 0:
            negative, _, dropped = heapq.heappop(self._heaviest)
            self._room -= negative
            self.kept.pop(dropped, None)
            self.too_large.add(dropped)
