"""The read-only tools that a model gets: read, search and list, at the base or the head."""

from collections.abc import Iterable
from typing import Literal

from reviewers.git.repository import Match
from reviewers.lenses.listing import spelled
from reviewers.lenses.prompting import clip, fence
from reviewers.lenses.sources import Sources
from reviewers.llm.call import Tool
from reviewers.llm.shapes import Shape
from reviewers.source.secrets import mask
from templates import phrase

_MAX_LINES = 200
_MAX_MATCHES = 40
_WIDEST_MATCH = 200
_MAX_RESULT = 8_000
Side = Literal["head", "base"]


class ReadFile(Shape):
    path: str
    start: int = 1
    end: int = 0
    at: Side = "head"


class Search(Shape):
    text: str
    path: str = ""
    at: Side = "head"


class ListFiles(Shape):
    path: str = ""
    at: Side = "head"


Lookup = ReadFile | Search | ListFiles
_LOOKUPS: dict[str, type[Lookup]] = {
    "read_file": ReadFile,
    "search": Search,
    "list_files": ListFiles,
}


class Lookups:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.identity = sources.identity
        self.tools = {name: Tool(_say(name), shape) for name, shape in _LOOKUPS.items()}

    async def run(self, name: str, arguments: str) -> str:
        if name not in _LOOKUPS:
            return _say("unknown", names=_LOOKUPS)
        try:
            lookup = _LOOKUPS[name].parse(arguments)
        except ValueError as error:
            return _say("bad_arguments", fault=error)
        commit = self._sources.head if lookup.at == "head" else self._sources.base
        path = self._sources.spelling(lookup.path)
        if isinstance(lookup, ReadFile):
            result = await self._read(commit, path, lookup)
        elif isinstance(lookup, Search):
            result = await self._search(commit, path, lookup.text)
        else:
            result = "\n".join(map(spelled, await self._sources.folder(commit, path)))
        return fence(clip(result or _say("nothing"), _MAX_RESULT))

    async def _read(self, commit: str, path: str, lookup: ReadFile) -> str:
        if await self._sources.text(path, commit) is None:
            return _say("unreadable")
        lines = await self._sources.lines(path, commit)
        start = max(lookup.start, 1)
        end = min(lookup.end if lookup.end >= start else len(lines), start + _MAX_LINES - 1)
        rows, room = [f"## {spelled(path)} ({lookup.at})"], _MAX_RESULT * 0.9
        for number, text in enumerate(lines[start - 1 : end], start):
            rows.append(f"{number}: {text}")
            if (room := room - len(rows[-1])) < 0:
                end = number
                break
        if end < len(lines):
            rows.append(_say("continues", line=end + 1, total=len(lines)))
        return "\n".join(rows)

    async def _search(self, commit: str, under: str, text: str) -> str:
        found = await self._sources.search(commit, [text], _MAX_MATCHES * 5, under)
        # A match inside a secret would let it be guessed a letter at a time.
        shown = [match for match in found if text in mask(match.text)]
        more = [_say("more")] if found.partial or len(shown) > _MAX_MATCHES else []
        return "\n".join([*match_rows(shown[:_MAX_MATCHES]), *more])


def match_rows(matches: Iterable[Match]) -> list[str]:
    return [
        f"{spelled(path)}:{line}: {clip(mask(text).strip(), _WIDEST_MATCH)}"
        for path, line, text in matches
    ]


def _say(name: str, /, **values: object) -> str:
    return phrase("prompts/tools.md", name, **values)
