"""The checks that need the changed files as well as the description.

Claims such as a ticked "tests added" get advice. The opt-in rules (tests with source, a lockfile
with its manifest) give problems.
"""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from app.config.model import OptInRules
from app.features.description import vocabulary, words
from app.features.description.discovery import Files
from app.features.description.filling import FilledTemplate, is_marked_not_applicable
from app.features.description.markdown import Line
from app.features.description.model import Advice, Facts, Problem
from reviewers.source.paths import is_test
from reviewers.types.settings import matches

_DONE = r"(?:add(?:ed)?|wrote|written|updated?|included|extended|created|adjusted)"
_HEDGED = re.compile(
    r"\b(?:no|not|t|none|relevant|necessary|needed|appropriate|any|either|comments?|docstrings?|"
    r"inline|separate|existing|manual|plan|steps|instructions|results|evidence)\b"
)
_ON_COMMIT = re.compile(
    r"(?:\b(?:verified|tested|validated|checked|pass(?:ed|es|ing)?|green)\b[^.;]{0,60}?"
    r"\b(?:on|at|against) (?:the )?(?:exact |current |latest )?head|\bexact[ -]head)"
    r"(?: commit| sha)?:? \(?([0-9a-f]{7,40})\b",
    re.IGNORECASE,
)


def _claim(subject: str) -> re.Pattern[str]:
    return re.compile(
        rf"\b{_DONE} (?:(?!for |to |in |by |ran |run )\w+ ){{0,4}}{subject}\b"
        rf"|\b{subject} (?:\w+ ){{0,6}}(?:added|written|updated|included)\b"
    )


_TESTS_CLAIM = _claim(r"(?:tests?|specs|test cases?)")
_DOCS_CLAIM = _claim(r"(?:docs|documentation|readme)")
_EITHER = re.compile(r"\b(?:tests?|docs|documentation) (?:and )?or (?!updated|added)")


_MORE_TESTS = ("*_unittest.*", "*.cy.*", "*Spec.*", "*IT.java", "*.feature", "*.bats", "*.t")
_DOCS = (
    *("[Dd]oc/", "[Dd]ocs/", "[Dd]ocumentation/", "man/", "website/", "wiki/", "guides/"),
    *("*.md", "*.mdx", "*.markdown", "*.rst", "*.adoc", "*.rdoc", "*.pod", "*.Rd", "*.[1-8]"),
    *("README*", "CHANGELOG*", "CHANGES*", "NEWS*", "openapi.*", "swagger.*"),
)
_SOURCE = (
    ".py .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .go .rs .java .kt .scala .rb .php .cs "
    ".fs .c .h .cc .cpp .cxx .hpp .m .mm .swift .dart .ex .exs .erl .hs .clj .lua .pl .pm .jl .zig"
)
_SOURCE_SUFFIXES = tuple(_SOURCE.split())
_NOT_PRODUCT = ("examples/", "/.github/", "*.config.*", "*.d.ts", "/setup.py", "/vendor/")
_INLINE_TESTS = "#[cfg(test)]"
_MAX_OPENED = 10

_DEPENDENCY_TABLE = re.compile(
    r"dependenc|^(?:require|(?:dev-)?packages|require-dev|overrides|resolutions|patch)$", re.I
)


@dataclass(frozen=True, slots=True)
class Claims:
    tests: str | None
    """The ticked box that says tests were changed."""
    docs: str | None
    heads: tuple[str, ...]


def read_claims(filled: FilledTemplate) -> Claims:
    ticked = list(_plainly_ticked(filled))
    said = (line.text for line in filled.lines if line.kind in ("text", "box"))
    return Claims(
        tests=next((text for text, key in ticked if _TESTS_CLAIM.search(key)), None),
        docs=next((text for text, key in ticked if _DOCS_CLAIM.search(key)), None),
        heads=tuple(sha.lower() for text in said for sha in _ON_COMMIT.findall(text)),
    )


def _plainly_ticked(filled: FilledTemplate) -> Iterator[tuple[str, str]]:
    """Ticking "tests added where applicable", or a kind of change, claims nothing."""
    options = {
        id(line)
        for section in filled.template.sections
        for choice in section.choices
        for box in choice.boxes
        for line in filled.boxes.get(box, ())
    }
    for line in filled.lines:
        if line.ticked and id(line) not in options and _mentions_work(line):
            key = words.key(line.text)
            hedged = _HEDGED.search(key) or _EITHER.search(key) or vocabulary.is_conditional(key)
            if not hedged and not is_marked_not_applicable(line):
                yield line.text, key


def _mentions_work(line: Line) -> bool:
    text = line.text.lower()
    return any(word in text for word in ("test", "spec", "doc", "readme"))


async def claim_advice(claims: Claims, facts: Facts) -> list[Advice]:
    advice = []
    if (claims.tests or claims.docs) and (changed := await facts.changed()):
        if claims.tests and not await _changes_a_test(changed, facts):
            advice.append(Advice("tests-claim", claims.tests))
        if claims.docs and not any(map(_is_documentation, changed)):
            advice.append(Advice("docs-claim", claims.docs))
    if claims.heads and (head := await facts.head()) and not head.startswith(claims.heads):
        advice.append(Advice("stale-head", claims.heads[-1], head))
    return advice


async def change_problems(rules: OptInRules, facts: Facts, files: Files) -> list[Problem]:
    if not (rules.tests_with_source or rules.lockfile_with_manifest):
        return []
    changed = await facts.changed() or {}
    problems = []
    if rules.tests_with_source:
        source = [path for path, exists in changed.items() if exists and _is_source(path)]
        if source and not await _changes_a_test(changed, facts):
            problems.append(Problem("no-tests", source[0]))
    if rules.lockfile_with_manifest:
        problems += await _stale_lockfiles(changed, facts, files)
    return problems


def _is_documentation(path: str) -> bool:
    return matches(_DOCS, path)


def _is_source(path: str) -> bool:
    excluded = _is_test(path) or matches((*_DOCS, *_NOT_PRODUCT), path)
    return path.endswith(_SOURCE_SUFFIXES) and not excluded


def _is_test(path: str) -> bool:
    return is_test(path) or matches(_MORE_TESTS, path)


async def _changes_a_test(changed: Mapping[str, bool], facts: Facts) -> bool:
    if any(map(_is_test, changed)):
        return True
    # Rust keeps unit tests at the end of the source file. With many files, assume one changed.
    rust = [path for path, exists in changed.items() if exists and path.endswith(".rs")]
    if len(rust) > _MAX_OPENED:
        return True
    for path in rust:
        before, after = await facts.versions(path)
        if before.partition(_INLINE_TESTS)[2] != after.partition(_INLINE_TESTS)[2]:
            return True
    return False


async def _stale_lockfiles(
    changed: Mapping[str, bool], facts: Facts, files: Files
) -> list[Problem]:
    problems = []
    for path, exists in changed.items():
        if not exists or posixpath.basename(path) not in _MANIFESTS:
            continue
        dependencies, names = _MANIFESTS[posixpath.basename(path)]
        lockfile = await _unchanged_lockfile(path, names, changed, files)
        if lockfile and _differ(dependencies, *await facts.versions(path)):
            problems.append(Problem("stale-lockfile", path, detail=lockfile))
    return problems


async def _unchanged_lockfile(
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
        # A manifest that does not parse is for the code review to report.
        return False


def _tables(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        # Under [tool], only the tables of the tools that write lockfiles.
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
