"""Gathers the code that a prompt shows: the diff, callers, and excerpts around chosen lines."""

import asyncio
import re
from collections.abc import Collection, Iterable, Sequence

from reviewers.git.repository import Match, split_lines
from reviewers.lenses.listing import Piece, enclosing_lines, listing, piece, placed, rows
from reviewers.lenses.prompting import clip, fence, notice
from reviewers.lenses.quotes import squeezed
from reviewers.lenses.sources import Sources
from reviewers.source.syntax import Definition, changed_signatures, enclosing, language_of
from reviewers.types.change import FileChange

_CONTEXT_SHARE = 0.3
_SMALL_CHANGE_CONTEXT = 6_000
_CALLERS_PER_NAME = 5
_MAX_NAMES = 50
_MAX_KEYWORDS = 50
_AROUND = 20
_EXCERPT_SIZE = 8_000
_MAX_HEADER = 300
_KEYWORD = re.compile(
    r"^[\w\s()@]*\b(def|class|func?|fn|function|interface|struct|type|enum|trait|module|object)\s"
)
# Elsewhere a definition can be a bare name and its parameters.
_KEYWORD_LANGUAGES = ("python", "ruby", "rust", "php", "kotlin", "scala")


async def diff_pieces(sources: Sources, files: Sequence[FileChange]) -> list[Piece]:
    """Each file's hunks, with as many enclosing functions as the size of the change pays for."""
    edited = [f.path for f in files if f.hunks and f.status in ("modified", "renamed")]
    texts = await sources.texts(sources.head, filter(language_of, edited))
    definitions = await sources.definitions(list(texts))

    def lay_out() -> list[Piece]:
        lines = {path: split_lines(text) for path, text in texts.items()}
        size = sum(len(line.text) for file in files for hunk in file.hunks for line in hunk.lines)
        budget = max(int(size * _CONTEXT_SHARE), min(size * 5, _SMALL_CHANGE_CONTEXT))
        extra = enclosing_lines(files, lines, definitions, budget)
        return [
            piece(
                file.path,
                file,
                rows(file, lines.get(file.path, ()), extra.get(file.path, ())),
                definitions.get(file.path, ()),
            )
            for file in files
        ]

    return await asyncio.to_thread(lay_out)


async def callers(sources: Sources, files: Sequence[FileChange]) -> dict[str, list[Match]]:
    """For each file, the unchanged lines that use a definition whose signature it changed."""
    edited = [f for f in files if f.hunks and f.status != "added" and language_of(f.path)]
    around = await sources.definitions([file.path for file in edited])
    suspects = [file for file in edited if _may_change_signature(file, around[file.path])]
    old = await sources.texts(sources.base, (file.old_path for file in suspects))
    new = await sources.texts(sources.head, (file.path for file in suspects))
    names = await asyncio.to_thread(
        lambda: {
            f.path: changed_signatures(f.path, old.get(f.old_path, ""), new.get(f.path, ""))
            for f in suspects
        }
    )
    needles = sorted({name for each in names.values() for name in each if len(name) > 2})
    found = await sources.search(sources.head, needles[:_MAX_NAMES], limit=1_000, word=True)
    uses = [match for match in found if language_of(match.path) and not _is_shown(sources, match)]
    by_name = {name: [m for m in uses if name in m.text][:_CALLERS_PER_NAME] for name in needles}
    return {
        path: [match for name in each for match in by_name.get(name, ())]
        for path, each in names.items()
    }


def _may_change_signature(file: FileChange, around: Sequence[Definition]) -> bool:
    """Spares most files a parse of their old text."""
    bare = language_of(file.path) not in _KEYWORD_LANGUAGES
    for hunk in file.hunks:
        before = ""
        for place, line in placed(hunk):
            removed = line.text[:_MAX_HEADER] if line.mark == "-" else ""
            if _KEYWORD.match(removed) or (bare and ("(" in removed or "=>" in removed)):
                return True
            text = squeezed(line.text)
            inside = enclosing(around, place) if line.mark != " " else None
            if inside and any(
                each and each in squeezed(inside.signature) for each in (before, text)
            ):
                return True
            before = text
    return False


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


async def overview(files: Sequence[FileChange], about: str, size: int) -> str:
    """As much of a diff as fits, starting with the files that the text seems to be about."""
    words = list(dict.fromkeys(re.findall(r"\w{4,}", about.lower())))[:_MAX_KEYWORDS]

    def relevance(each: Piece) -> int:
        text = str(each).lower()
        return sum(3 * (word in each.path.lower()) + (word in text) for word in words)

    def lay_out() -> str:
        pieces = [piece(file.path, file, rows(file, (), ())) for file in files]
        return clip(listing(sorted(pieces, key=relevance, reverse=True)), size)

    return await asyncio.to_thread(lay_out)


def code_section(listings: Iterable[str]) -> str:
    return notice("code", listing=fence("\n\n".join(filter(None, listings))))
