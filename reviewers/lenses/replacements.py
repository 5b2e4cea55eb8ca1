"""Checks the code that a model offers as a fix, which one click can commit."""

import re
from collections.abc import Iterable, Sequence

from reviewers.git.text import split_lines
from reviewers.lenses.catalog import is_prose
from reviewers.lenses.listing import without_spaces
from reviewers.lenses.quotes import Span
from reviewers.source.secrets import MASK, mask
from reviewers.source.syntax import parses
from reviewers.types.change import FileChange
from reviewers.workers import Task, in_worker

_MAX_LINES = 20


async def checked_replacement(
    code: str, file: FileChange | None, text: str, span: Span
) -> str | None:
    if not (code.strip() and span.whole and file and file.shows(span.first, span.last)):
        return None
    lines, new = split_lines(text), split_lines(code)
    old = lines[span.first - 1 : span.last]
    if new == old or max(len(old), len(new)) > _MAX_LINES:
        return None
    if MASK in mask("\n".join([*old, *new])) or not _keeps_indentation(old, new):
        return None
    sides = reversed(lines[: span.first - 1]), lines[span.last :]
    if any(_repeats_neighbour(side, old, new) for side in sides):
        return None
    edited = "\n".join([*lines[: span.first - 1], *new, *lines[span.last :], ""])
    valid = await in_worker(Task(file.path, parses, file.path, edited), otherwise=False)
    return "\n".join(new) if valid or is_prose(file.path) else None


def _keeps_indentation(old: Sequence[str], new: Sequence[str]) -> bool:
    """It starts at the same depth, and no line leaves the block. Parsing does not show that."""
    before, after = (
        [line.removesuffix(line.lstrip()) for line in lines if line.strip()] for lines in (old, new)
    )
    outermost = min(before, key=len, default="")
    return before[:1] == after[:1] and all(indent.startswith(outermost) for indent in after)


def _repeats_neighbour(side: Iterable[str], old: Sequence[str], new: Sequence[str]) -> bool:
    """Models add the lines around their quote, which committing the fix would double."""
    nearest = next((without_spaces(line) for line in side if re.search(r"\w", line)), None)
    before, after = (sum(without_spaces(it) == nearest for it in lines) for lines in (old, new))
    return after > before
