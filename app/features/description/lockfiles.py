"""Manifests whose dependencies changed while their lockfile stood still."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath

from app.features.description.discovery import Files
from app.features.description.pull import Facts
from app.features.description.result import Problem

_DEPENDENCY_TABLE = re.compile(
    r"dependenc|^(?:require|(?:dev-)?packages|require-dev|overrides|resolutions|patch)$", re.I
)


def _tables(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        # Under [tool], only what the lockers themselves own.
        if name in ("scripts", "build-system") or (
            path == ".tool" and name not in ("poetry", "uv", "pdm")
        ):
            continue
        if _DEPENDENCY_TABLE.search(name):
            yield f"{path}.{name}", sorted(inner, key=str) if isinstance(inner, list) else inner
        else:
            yield from _tables(inner, f"{path}.{name}")


def _json(text: str) -> object:
    return dict(_tables(json.loads(text or "{}")))


def _toml(text: str) -> object:
    return dict(_tables(tomllib.loads(text)))


def _lines(pattern: str) -> Callable[[str], object]:
    dependency = re.compile(pattern, re.MULTILINE)
    return lambda text: {"".join(line.split()) for line in dependency.findall(text)}


_JAVASCRIPT = ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml")
_MANIFESTS: dict[str, tuple[Callable[[str], object], tuple[str, ...]]] = {
    "package.json": (_json, (*_JAVASCRIPT, "bun.lock", "bun.lockb")),
    "composer.json": (_json, ("composer.lock",)),
    "pyproject.toml": (_toml, ("uv.lock", "poetry.lock", "pdm.lock")),
    "Pipfile": (_toml, ("Pipfile.lock",)),
    "Cargo.toml": (_toml, ("Cargo.lock",)),
    "go.mod": (_lines(r"^[ \t]*(?:require )?([\w./~-]+ v\d\S*)"), ("go.sum",)),
    "Gemfile": (_lines(r"^[ \t]*(gem[ (][^#\n]*)"), ("Gemfile.lock",)),
    "mix.exs": (_lines(r'^[ \t]*(\{:\w+, "[^"\n]*")'), ("mix.lock",)),
}


async def stale_lockfiles(changed: Mapping[str, bool], facts: Facts, files: Files) -> list[Problem]:
    problems = []
    for path, remains in changed.items():
        if not remains or posixpath.basename(path) not in _MANIFESTS:
            continue
        dependencies, names = _MANIFESTS[posixpath.basename(path)]
        lockfile = await _unmoved_lockfile(path, names, changed, files)
        if lockfile and _differ(dependencies, *await facts.versions(path)):
            problems.append(Problem("stale-lockfile", path, detail=lockfile))
    return problems


async def _unmoved_lockfile(
    manifest: str, names: tuple[str, ...], changed: Mapping[str, bool], files: Files
) -> str | None:
    """The nearest one at or above the manifest, as workspaces have it, unless it changed."""
    for parent in PurePosixPath(manifest).parents:
        folder = "/".join(parent.parts)
        if any(posixpath.join(folder, name) in changed for name in names):
            return None
        if found := [entry.path for entry in await files.list(folder) if entry.name in names]:
            return found[0]
    return None


def _differ(dependencies: Callable[[str], object], before: str, after: str) -> bool:
    try:
        return dependencies(before) != dependencies(after)
    except (ValueError, RecursionError):
        # A manifest that does not parse is the code review's to report.
        return False
