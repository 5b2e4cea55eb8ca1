"""Gathers the code that a prompt shows: the diff, callers, and excerpts around chosen lines."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence

from reviewers.change import FileChange
from reviewers.git.repository import Match, split_lines
from reviewers.lenses.listing import Piece, enclosing_lines, listing, piece, rows
from reviewers.lenses.prompting import clip, fence, notice
from reviewers.lenses.sources import Sources
from reviewers.syntax import changed_signatures, language_of

_CONTEXT_SHARE = 0.3
_SMALL_CHANGE_CONTEXT = 6_000
_CALLERS_PER_NAME = 5
_MOST_NAMES = 50
_AROUND = 20
_EXCERPT_SIZE = 8_000


async def diff_pieces(sources: Sources, files: Sequence[FileChange]) -> dict[str, Piece]:
    """Each file's hunks, with as many enclosing functions as the size of the change pays for."""
    edited = [f.path for f in files if f.hunks and f.status in ("modified", "renamed")]
    texts = await sources.texts(sources.head, filter(language_of, edited))
    definitions = await sources.definitions(list(texts))

    def lay_out() -> dict[str, Piece]:
        lines = {path: split_lines(text) for path, text in texts.items()}
        size = sum(len(line.text) for file in files for hunk in file.hunks for line in hunk.lines)
        budget = max(int(size * _CONTEXT_SHARE), min(size * 5, _SMALL_CHANGE_CONTEXT))
        extra = enclosing_lines(files, lines, definitions, budget)
        return {
            file.path: piece(
                file.path,
                file,
                rows(file, lines.get(file.path, ()), extra.get(file.path, ())),
                definitions.get(file.path, ()),
            )
            for file in files
        }

    return await asyncio.to_thread(lay_out)


async def callers(sources: Sources, files: Sequence[FileChange]) -> dict[str, list[Match]]:
    """For each file, the unchanged lines that use a definition whose signature it changed."""
    suspects = [f for f in files if f.hunks and f.status != "added" and language_of(f.path)]
    old = await sources.texts(sources.base, (file.old_path for file in suspects))
    new = await sources.texts(sources.head, (file.path for file in suspects))
    names = await asyncio.to_thread(
        lambda: {
            f.path: changed_signatures(f.path, old.get(f.old_path, ""), new.get(f.path, ""))
            for f in suspects
        }
    )
    needles = sorted({name for each in names.values() for name in each if len(name) > 2})
    found = await sources.search(sources.head, needles[:_MOST_NAMES], limit=1_000, word=True)
    uses = [match for match in found if language_of(match.path) and not _is_shown(sources, match)]
    by_name = {name: [m for m in uses if name in m.text][:_CALLERS_PER_NAME] for name in needles}
    return {
        path: [match for name in each for match in by_name.get(name, ())]
        for path, each in names.items()
    }


def _is_shown(sources: Sources, match: Match) -> bool:
    file = sources.changed.get(match.path)
    return file is not None and file.shows(match.line, match.line)


async def excerpts(sources: Sources, places: Iterable[tuple[str, int]]) -> list[str]:
    """The code around each place, with the change marked."""
    by_path: dict[str, set[int]] = {}
    for path, line in places:
        by_path.setdefault(path, set()).add(line)
    return [await _excerpt(sources, path, lines) for path, lines in by_path.items()]


async def _excerpt(sources: Sources, path: str, places: Collection[int]) -> str:
    file, lines = sources.changed.get(path), await sources.lines(path)
    around = (await sources.definitions([path]))[path]
    window = {n for line in places for n in range(line - _AROUND, line + _AROUND + 1)}
    near = [row for row in rows(file, lines, window) if row.place in window]
    return clip(str(piece(path, file, near, around)), _EXCERPT_SIZE * len(places))


def overview(pieces: Mapping[str, Piece], about: str, size: int) -> str:
    """As much of a diff as fits, starting with the files that the text seems to be about."""
    words = {word.strip("`'\".,:;?()") for word in about.lower().split() if len(word) > 3}

    def relevance(each: Piece) -> int:
        text = str(each).lower()
        return sum(3 * (word in each.path.lower()) + (word in text) for word in words)

    return clip(listing(sorted(pieces.values(), key=relevance, reverse=True)), size)


def code_section(listings: Iterable[str]) -> str:
    return notice("code", listing=fence("\n\n".join(filter(None, listings))))
