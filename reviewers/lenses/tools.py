"""The read-only tools that a model gets: read, search and list, at the base or the head."""

from collections.abc import Iterable
from typing import Literal

from reviewers.git.repository import Match
from reviewers.lenses.listing import display_path
from reviewers.lenses.prompts import clip, fence
from reviewers.lenses.sources import Sources
from reviewers.llm.call import OutputModel, Tool
from reviewers.source.secrets import mask
from templates import phrase

_MAX_LINES = 200
_MAX_MATCHES = 40
_MAX_MATCH = 200
_MAX_RESULT = 8_000
Side = Literal["head", "base"]


class ReadFile(OutputModel):
    path: str
    start: int = 1
    end: int = 0
    at: Side = "head"


class Search(OutputModel):
    text: str
    path: str = ""
    at: Side = "head"


class ListFiles(OutputModel):
    path: str = ""
    at: Side = "head"


_Arguments = ReadFile | Search | ListFiles
_TOOLS: dict[str, type[_Arguments]] = {
    "read_file": ReadFile,
    "search": Search,
    "list_files": ListFiles,
}


class RepoTools:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.identity = sources.identity
        self.tools = {
            name: Tool(_phrase(name), output_type) for name, output_type in _TOOLS.items()
        }

    async def run(self, name: str, arguments: str) -> str:
        if name not in _TOOLS:
            return _phrase("unknown", names=_TOOLS)
        try:
            parsed = _TOOLS[name].parse(arguments)
        except ValueError as error:
            return _phrase("bad_arguments", error=error)
        commit = self._sources.head if parsed.at == "head" else self._sources.base
        path = self._sources.resolve_path(parsed.path)
        if isinstance(parsed, ReadFile):
            result = await self._read(commit, path, parsed)
        elif isinstance(parsed, Search):
            result = await self._search(commit, path, parsed.text)
        else:
            result = "\n".join(map(display_path, await self._sources.folder(commit, path)))
        return fence(clip(result or _phrase("nothing"), _MAX_RESULT))

    async def _read(self, commit: str, path: str, parsed: ReadFile) -> str:
        if await self._sources.text(path, commit) is None:
            return _phrase("unreadable")
        lines = await self._sources.lines(path, commit)
        start = max(parsed.start, 1)
        end = min(parsed.end if parsed.end >= start else len(lines), start + _MAX_LINES - 1)
        rows, room = [f"## {display_path(path)} ({parsed.at})"], _MAX_RESULT * 0.9
        for number, text in enumerate(lines[start - 1 : end], start):
            rows.append(f"{number}: {text}")
            if (room := room - len(rows[-1])) < 0:
                end = number
                break
        if end < len(lines):
            rows.append(_phrase("continues", line=end + 1, total=len(lines)))
        return "\n".join(rows)

    async def _search(self, commit: str, under: str, text: str) -> str:
        found = await self._sources.search(commit, [text], _MAX_MATCHES * 5, under)
        # A match inside a secret would let it be guessed a letter at a time.
        shown = [match for match in found if text in mask(match.text)]
        more = [_phrase("more")] if found.partial or len(shown) > _MAX_MATCHES else []
        return "\n".join([*match_rows(shown[:_MAX_MATCHES]), *more])


def match_rows(matches: Iterable[Match]) -> list[str]:
    return [
        f"{display_path(path)}:{line}: {clip(mask(text).strip(), _MAX_MATCH)}"
        for path, line, text in matches
    ]


def _phrase(name: str, /, **values: object) -> str:
    return phrase("prompts/tools.md", name, **values)
