"""Splits a change into batches of related files, each small enough to read with care."""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from reviewers.lenses.listing import GAP, Piece

BATCH_SIZE = 48_000
_SMALLEST = 600
_TEST_AFFIX = re.compile(r"^test_|_(test|spec)$|(?<=[a-z])Tests?$")


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)


def batches(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Of about equal size, so that the last is not a scrap that pays for a whole prompt."""
    parts = [part for piece in _by_relation(pieces) for part in _within(piece, BATCH_SIZE)]
    total = size_of(parts)
    share = total / math.ceil(total / BATCH_SIZE) if parts else 0
    packed: list[list[Piece]] = []
    filled = 0
    for part in parts:
        if not packed or filled >= share or filled + part.size > BATCH_SIZE * 1.25:
            packed.append([])
            filled = 0
        packed[-1].append(part)
        filled += part.size
    return packed


def halves(pieces: Sequence[Piece]) -> Sequence[Sequence[Piece]]:
    """Two smaller batches with the same rows, or none if splitting cannot help."""
    if size_of(pieces) < _SMALLEST:
        return ()
    if len(pieces) > 1:
        return pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
    return [[half] for half in _split(pieces[0])] if len(pieces[0].rows) > 1 else ()


def _within(piece: Piece, size: int) -> Iterator[Piece]:
    if piece.size <= size or len(piece.rows) < 2:
        yield piece
    else:
        for half in _split(piece):
            yield from _within(half, size)


def _split(piece: Piece) -> tuple[Piece, Piece]:
    """Between hunks where that is near the middle, else between lines."""
    count = len(piece.rows)
    central = range(max(1, count // 4), count * 3 // 4)
    gaps = (index for index in central if piece.rows[index].startswith(GAP))
    cut = min(gaps, key=lambda index: abs(index - count // 2), default=count // 2)
    return replace(piece, rows=piece.rows[:cut]), replace(piece, rows=piece.rows[cut:])


def _by_relation(pieces: Sequence[Piece]) -> list[Piece]:
    """In the order of the tree, but with each test just after the file that it is named for."""
    subjects = {_stem(p.path): p.path for p in pieces if not _TEST_AFFIX.search(_stem(p.path))}

    def position(piece: Piece) -> tuple[str, bool, str]:
        stem = _stem(piece.path)
        subject = piece.path
        if _TEST_AFFIX.search(stem):
            subject = subjects.get(_TEST_AFFIX.sub("", stem), subject)
        return subject, subject != piece.path, piece.path

    return sorted(pieces, key=position)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0].replace(".", "_")
