"""The lenses: Ally's own and a repository's, and the files that each applies to."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

from reviewers.git.repository import Repository
from reviewers.lenses.listing import Section
from reviewers.lenses.prompts import clip, prompt
from reviewers.source.secrets import mask
from reviewers.types.findings import ANALYZERS
from reviewers.types.request import Request

NATIVE = "native"
CUSTOM_FOLDER = ".github/ally/lenses"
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


@cache
def built_in() -> tuple[Lens, ...]:
    def lens(name: str, applies: Callable[[Section], bool]) -> Lens:
        return Lens(name, prompt(f"lenses/{name}"), applies)

    return (
        lens("code", _any_file),
        lens("tests", _has_logic),
        lens("comments", _has_comments),
        lens("errors", _has_logic),
        lens("types", _has_types),
        lens("structure", _any_file),
    )


async def catalog(repo: Repository, request: Request, native: bool) -> list[Lens]:
    """A repository's lens that has the name of its owner's, or of one of Ally's, takes its place.

    Lenses are settings, so `review.ignore` does not hide them.
    """
    lenses = {lens.name: lens for lens in built_in()}
    if native:
        lenses[NATIVE] = Lens(NATIVE, prompt(f"lenses/{NATIVE}"), _any_file)
    lenses |= _custom(request.inherited.lenses)
    if trusted := request.trusted_commit:
        names, _ = await repo.folder(trusted, CUSTOM_FOLDER)
        paths = [f"{CUSTOM_FOLDER}/{name}" for name in names if _is_lens(name)]
        for name, lens in _custom(await repo.texts(trusted, paths)).items():
            if not (name in lenses and request.inherited.fixes(name)):
                lenses[name] = lens
    return list(lenses.values())


def _custom(texts: Mapping[str, str]) -> dict[str, Lens]:
    lenses = {}
    for path, text in sorted(texts.items()):
        name = "-".join(re.findall(r"[\w-]+", posixpath.basename(path)[:-3].lower()))
        if name and name != ANALYZERS and (text := mask(text).replace("\r\n", "\n").strip()):
            cut = len(text) > _MAX_CUSTOM
            lenses[name] = Lens(name, clip(text, _MAX_CUSTOM), _any_file, cut=cut)
    return lenses


def _is_lens(name: str) -> bool:
    return name.lower().endswith(".md") and name.lower() != "readme.md"
