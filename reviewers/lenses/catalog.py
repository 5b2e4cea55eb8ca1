"""The lenses: Ally's own and a repository's, and the files that each applies to."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from reviewers.git.repository import Repository
from reviewers.lenses.listing import Section
from reviewers.lenses.prompts import clip, prompt
from reviewers.source.lens_files import custom_prompts, supplied_by_ally
from reviewers.types.request import Request

_MAX_CUSTOM = 8_000
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".adoc")
_SETTINGS = (".json", ".toml", ".ini", ".cfg", ".txt", ".css", ".scss", ".svg", ".xml")
_TYPED = (
    *(".ts", ".tsx", ".mts", ".cts", ".go", ".rs", ".java", ".kt", ".scala", ".swift", ".cs"),
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".m", ".mm", ".dart", ".hs", ".ml", ".zig"),
    *(".pyi", ".proto", ".graphql", ".sol"),
)
_COMMENT = re.compile(r'#|//|/\*|^\s*\*|"""|\'\'\'|<!--|-- |^\s*[;%]')
_ANNOTATION = re.compile(r"->|\w: [A-Za-z]|\bcast\(|\btype:|@(type|param|ts-)|\bsig \{")


@dataclass(frozen=True, slots=True)
class Lens:
    name: str
    prompt: str
    applies: Callable[[Section], bool]
    cut: bool = False


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def _any_file(file: Section) -> bool:
    return True


def _has_logic(file: Section) -> bool:
    return bool(file.rows) and not file.path.lower().endswith(_PROSE + _SETTINGS)


def _has_comments(file: Section) -> bool:
    return is_prose(file.path) or _shows(_COMMENT, file)


def _has_types(file: Section) -> bool:
    if not _has_logic(file) or file.path.endswith((".yml", ".yaml")):
        return False
    return file.path.endswith(_TYPED) or _shows(_ANNOTATION, file)


def _shows(pattern: re.Pattern[str], file: Section) -> bool:
    return any(pattern.search(row.partition(" ")[2]) for row in file.rows)


_APPLIES = {
    "tests": _has_logic,
    "comments": _has_comments,
    "errors": _has_logic,
    "types": _has_types,
}


@cache
def _built_in(name: str) -> Lens:
    return Lens(name, prompt(f"lenses/{name}"), _APPLIES.get(name, _any_file))


async def catalog(repo: Repository, request: Request) -> list[Lens]:
    lenses = {name: _built_in(name) for name in supplied_by_ally(request)}
    for name, text in (await custom_prompts(repo, request)).items():
        lenses[name] = Lens(name, clip(text, _MAX_CUSTOM), _any_file, cut=len(text) > _MAX_CUSTOM)
    return list(lenses.values())
