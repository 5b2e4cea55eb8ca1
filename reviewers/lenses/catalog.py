"""The lenses: Ally's own and a repository's, and which files give each something to read."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from reviewers.change import FileChange
from reviewers.findings import ANALYZERS
from reviewers.lenses.prompting import clip, prompt
from reviewers.lenses.sources import Sources
from reviewers.secrets import mask

CUSTOM_FOLDER = ".github/ally/lenses"
_LONGEST_CUSTOM = 8_000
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
    applies: Callable[[FileChange], bool]
    close_up: bool = False
    """Reads line by line. Where lenses share passes, such lenses share one."""
    cut: bool = False


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def _any_file(file: FileChange) -> bool:
    return True


def _has_logic(file: FileChange) -> bool:
    return bool(file.hunks) and not file.path.lower().endswith(_PROSE + _SETTINGS)


def _has_comments(file: FileChange) -> bool:
    return is_prose(file.path) or _shows(_COMMENT, file)


def _has_types(file: FileChange) -> bool:
    if not _has_logic(file) or file.path.endswith((".yml", ".yaml")):
        return False
    return file.path.endswith(_TYPED) or _shows(_ANNOTATION, file)


def _shows(pattern: re.Pattern[str], file: FileChange) -> bool:
    return any(pattern.search(line.text) for hunk in file.hunks for line in hunk.lines)


@cache
def built_in() -> tuple[Lens, ...]:
    def lens(name: str, applies: Callable[[FileChange], bool], close_up: bool = False) -> Lens:
        return Lens(name, prompt(f"lenses/{name}"), applies, close_up)

    return (
        lens("code", _any_file, close_up=True),
        lens("tests", _has_logic),
        lens("comments", _has_comments),
        lens("errors", _has_logic, close_up=True),
        lens("types", _has_types, close_up=True),
        lens("structure", _any_file),
    )


async def catalog(sources: Sources, trusted: str | None) -> list[Lens]:
    """A repository's lens that has the name of one of Ally's takes its place."""
    lenses = {lens.name: lens for lens in built_in()}
    if trusted is None:
        return list(lenses.values())
    paths = [path for path in await sources.folder(trusted, CUSTOM_FOLDER) if _is_lens(path)]
    for path, text in (await sources.texts(trusted, paths)).items():
        name = "-".join(re.findall(r"[\w-]+", posixpath.basename(path)[:-3].lower()))
        if name and name != ANALYZERS and (text := mask(text).replace("\r\n", "\n").strip()):
            cut = len(text) > _LONGEST_CUSTOM
            lenses[name] = Lens(name, clip(text, _LONGEST_CUSTOM), _any_file, cut=cut)
    return list(lenses.values())


def _is_lens(path: str) -> bool:
    return path.lower().endswith(".md") and not path.lower().endswith("/readme.md")
