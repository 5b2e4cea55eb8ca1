"""The read-only tools that a model gets: read, search and list, at the base or the head."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice
from typing import Literal

from reviewers.git.text import split_lines
from reviewers.lenses.listing import display_path, snippet
from reviewers.lenses.prompts import clip, fence
from reviewers.lenses.sources import Sources
from reviewers.llm.call import OutputModel, Tool
from reviewers.source.paths import is_test
from reviewers.source.secrets import mask
from templates import phrase

_DEFAULT_LINES = 300
_MAX_LINES = 1_000
_MAX_READ = 40_000
_MAX_SEARCHED = 2_000
_MAX_MATCHES = 40
_MATCHES_WITH_CONTEXT = 12
_MAX_CONTEXT = 30
_MAX_MATCH = 200
_MAX_RESULT = 12_000
Side = Literal["head", "base"]


class ReadFile(OutputModel):
    path: str
    start: int = 1
    end: int = 0
    at: Side = "head"


class Search(OutputModel):
    text: str
    path: str = ""
    context: int = 3
    tests: bool = True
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
            return fence(clip(await self._read(commit, path, parsed), _MAX_READ))
        if isinstance(parsed, Search):
            result = await self._search(commit, path, parsed)
        else:
            result = "\n".join(map(display_path, await self._sources.folder(commit, path)))
        return fence(clip(result or _phrase("nothing"), _MAX_RESULT))

    async def _read(self, commit: str, path: str, parsed: ReadFile) -> str:
        if await self._sources.text(path, commit) is None:
            return _phrase("unreadable")
        lines = await self._sources.lines(path, commit)
        start = max(parsed.start, 1)
        wanted = parsed.end - start + 1 if parsed.end >= start else _DEFAULT_LINES
        end = start + min(wanted, _MAX_LINES) - 1
        rows, room = [f"## {display_path(path)} ({parsed.at})"], _MAX_READ * 0.9
        for number, text in enumerate(lines[start - 1 : end], start):
            rows.append(f"{number}: {text}")
            if (room := room - len(rows[-1])) < 0:
                end = number
                break
        if end < len(lines):
            rows.append(_phrase("continues", line=end + 1, total=len(lines)))
        return "\n".join(rows)

    async def _search(self, commit: str, under: str, parsed: Search) -> str:
        found = await self._sources.search(commit, [parsed.text], _MAX_SEARCHED, under)
        wanted = (match for match in found if parsed.tests or not is_test(match.path))
        ordered = sorted(wanted, key=lambda match: is_test(match.path))
        # A match inside a secret would let it be guessed a letter at a time.
        shown = list(islice((m for m in ordered if parsed.text in mask(m.text)), _MAX_MATCHES + 1))
        context = min(max(parsed.context, 0), _MAX_CONTEXT)
        numbers: dict[str, set[int]] = defaultdict(set)
        for index, (path, line, _) in enumerate(shown[:_MAX_MATCHES]):
            around = context if index < _MATCHES_WITH_CONTEXT else 0
            numbers[path].update(range(line - around, line + around + 1))
        texts = await self._sources.texts(commit, numbers)
        parts = [_matched(path, text, numbers[path]) for path, text in texts.items()]
        more = [_phrase("more")] if found.partial or len(shown) > _MAX_MATCHES else []
        return "\n".join([*parts, *more])


def _matched(path: str, text: str, numbers: Collection[int]) -> str:
    lines = [
        clip(line, _MAX_MATCH) if number in numbers else ""
        for number, line in enumerate(split_lines(text), 1)
    ]
    return str(snippet(path, lines, numbers))


def _phrase(name: str, /, **values: object) -> str:
    return phrase("prompts/tools.md", name, **values)
