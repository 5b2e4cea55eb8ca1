"""Python across files: calls and imports that no longer fit what they name."""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import PurePosixPath

from ty import find_ty_bin

from reviewers.analyzers.analyzer import Analyzer, AnalyzerError, Diagnostic, Side, Source
from reviewers.analyzers.execution import (
    TOOL_INPUT_TURNS,
    compute,
    once_in_workers,
    run_tool,
    scan_unknown,
)
from reviewers.analyzers.python import ty_filters
from reviewers.analyzers.python.excerpts import Excerpt
from reviewers.analyzers.python.imports import (
    EVERY_FILE,
    WORD,
    Project,
    copy_name,
    imports_of,
    words_of,
)
from reviewers.analyzers.python.overrides import lower_if_overridden
from reviewers.analyzers.python.reach import reach_digests
from reviewers.analyzers.python.ruff import TYPE_IGNORE
from reviewers.analyzers.python.targets import affected_files
from reviewers.source.scope import is_ignored
from reviewers.types.values import digest
from reviewers.workers import Task
from reviewers.workers.budget import current

_program = cache(find_ty_bin)
_RULES = ty_filters.CALL_RULES + ty_filters.NAME_RULES
_OPTIONS = ("check", "--config-file=ty.toml", "--output-format=gitlab", "--exit-zero")
# Without an empty environment of its own, ty would resolve imports to Ally's dependencies.
# By default it skips folders such as `dist` and `_build`, even for a file that is named.
_CONFIGURATION = """
analysis.respect-type-ignore-comments = false
environment = {{ root = ["."], python = "env", python-version = "3.14", python-platform = "all" }}
src = {{ include = {checked}, exclude = ["!**"], respect-ignore-files = false }}
rules = {{ all = "ignore", {rules} }}
"""
_RUN_SIZE = 800_000
"""Bytes of code to check in one run. ty keeps about forty times as much in memory."""
_EMPTY_ENVIRONMENT = {"env/lib/python3.14/site-packages/empty": ""}
# A `# ty:` directive, or a script's inline metadata block.
_DIRECTIVE = re.compile(r"#[ \t]*+(?:ty[ \t]*+:|///)")
# To ty, a function behind one of these takes any arguments.
_MEMOIZER = re.compile(r"@(functools\.)?((?:lru_)?cache)(?:\([\w =]*+\))?$", re.M)
# What such an import shows is not what a module's `__getattr__` must return.
_CHECKING_ONLY = re.compile(r"^if (?:\w++\.)?TYPE_CHECKING:(?>.*+\n(?=[ \t\n]))*+.*+", re.M)
_STAR_IMPORT = re.compile(r"\bfrom [\w.]++ import \*")
# Python does not require the keys that such an annotation lists.
_TYPED_KEYWORDS = re.compile(r"""(\*\*\w++): *+(["']?)(?:\w++\.)?Unpack\[[\w.]++\]\2""")
_QUOTED = re.compile(r"`[^`]+`")
_CALLEE = re.compile(r" (?:of|to) (?:function|bound method|class|method|`).*")


async def _targets(head: Side, changed: Sequence[Source]) -> list[Source]:
    """Checks excerpts first, which is much faster, and keeps the files that have a diagnostic."""
    whole, excerpts = await affected_files(head, changed)
    if not excerpts:
        return whole
    excerpts += [Excerpt(source, source, unaffected=()) for source in whole]
    by_path = {excerpt.whole.path: excerpt for excerpt in excerpts}
    diagnostics = await _scan(
        head,
        [it.source for it in excerpts],
        [it.whole for it in excerpts],
        lambda it: it.path in by_path and by_path[it.path].affects(it.line),
    )
    return [by_path[path].whole for path in dict.fromkeys(it.path for it in diagnostics)]


async def _scan(
    side: Side,
    checked: Sequence[Source],
    whole: Sequence[Source] = (),
    matters: Callable[[Diagnostic], bool] | None = None,
) -> list[Diagnostic]:
    project = Project(side)
    await project.gather(checked, whole or checked)
    async with TOOL_INPUT_TURNS.take(current()):
        diagnostics = list(filter(matters, await _check(project, checked)))
    if not diagnostics:
        return []
    names = await compute(lambda: ty_filters.NameChecker(project, ty_filters.removals(side.change)))
    verified = filter(None, [await names.verify(diagnostic) for diagnostic in diagnostics])
    diagnostics = [
        replace(diagnostic, detail=project.original_names(diagnostic.detail))
        for diagnostic in verified
    ]
    real = await _without_false_calls(diagnostics, project) if diagnostics else []
    return await compute(lambda: _redact_ignored(real, project)) if real else []


async def _check(project: Project, checked: Sequence[Source]) -> list[Diagnostic]:
    copies = await compute(lambda: _copies(project))

    async def run(unknown: Sequence[Source]) -> list[Diagnostic]:
        diagnostics = []
        for part in _parts(unknown):
            settings = {"ty.toml": _configuration(part)}
            output = await run_tool([_program(), *_OPTIONS], copies | settings)
            diagnostics += await compute(partial(_diagnostics, output, project))
        return diagnostics

    keys = await compute(lambda: _cache_keys(project, copies))
    return await scan_unknown(project.side, checked, keys, run)


def _parts(checked: Sequence[Source]) -> Iterable[list[Source]]:
    """Of about equal size. Neighbours stay together, since they import the same files."""
    total = 1 + sum(len(source.data) for source in checked)
    parts, size, count = defaultdict(list), 0, math.ceil(total / _RUN_SIZE)
    for source in sorted(checked, key=lambda source: source.path):
        parts[size * count // total].append(source)
        size += len(source.data)
    return parts.values()


def _configuration(checked: Sequence[Source]) -> str:
    return _CONFIGURATION.format(
        checked=json.dumps([copy_name(source.path) for source in checked]),
        rules=", ".join(f'{rule} = "error"' for rule in _RULES),
    )


def _copies(project: Project) -> dict[str, str]:
    copies = {copy_name(path): _copy(project, it) for path, it in project.sources.items()}
    # In a folder that is no package, ty would resolve imports by rules of its own.
    for folder in _folders(copies):
        if f"{folder}.py" not in copies:
            copies.setdefault(f"{folder}/__init__.py", "")
    return copies | _EMPTY_ENVIRONMENT


def _folders(names: Iterable[str]) -> set[str]:
    return {str(above) for name in names for above in PurePosixPath(name).parents[:-1]}


def _copy(project: Project, source: Source) -> str:
    standard = {one.bound for one in imports_of(source) if one.module == "functools"}
    code = _MEMOIZER.sub(
        lambda it: "" if it[1] or it[2] in standard else it[0], project.copy(source)
    )
    if "\ndef __getattr__(" in code:
        code = _CHECKING_ONLY.sub(lambda block: _STAR_IMPORT.sub("pass", block[0]), code)
    return _DIRECTIVE.sub("# -", _TYPED_KEYWORDS.sub(r"\1", code))


def _cache_keys(project: Project, copies: dict[str, str]) -> dict[str, tuple[str, ...]]:
    """A file's result stands until its copy or one that it imports changes, or one comes or goes.

    That a module exists matters without an import: it is an attribute of its package, and it can
    hide a folder of the same name.
    """
    own = {it: hashlib.sha256(copies[copy_name(it)].encode()).digest() for it in project.sources}
    digests = reach_digests(own | {EVERY_FILE: b""}, project.imported())
    names = digest(*sorted(copies))
    # In a hidden folder, ty resolves imports by rules of its own, so any file may be read.
    if any(f"{folder}.py" in copies for folder in _folders(copies)):
        digests = dict.fromkeys(own, digests[EVERY_FILE])
    return {path: ("ty", path, digests[path], names) for path in own}


def _diagnostics(output: bytes, project: Project) -> list[Diagnostic]:
    paths = {copy_name(path): path for path in project.sources}
    diagnostics = []
    for entry in json.loads(output or "[]"):
        code, location = entry["check_name"], entry["location"]
        if code == "panic":
            raise AnalyzerError("crashed on a file")
        if code in _RULES and location["path"] in paths:
            detail = entry["description"].removeprefix(f"{code}: ")
            line, subject = location["positions"]["begin"]["line"], _CALLEE.sub("", detail)
            diagnostics.append(
                Diagnostic(paths[location["path"]], line, code, "important", detail, subject)
            )
    return diagnostics


async def _without_false_calls(diagnostics: list[Diagnostic], project: Project) -> list[Diagnostic]:
    by_path = defaultdict(list)
    for diagnostic in diagnostics:
        by_path[diagnostic.path].append(diagnostic)
    tasks = {}
    for path, in_file in by_path.items():
        source, lines = project.sources[path], frozenset(it.line for it in in_file)
        # By content, since an excerpt has the blob of its whole file.
        key = ty_filters.usage, path, hashlib.sha256(source.data).digest(), lines
        tasks[key] = Task(path, ty_filters.usage, source, {*lines})
    usages = await once_in_workers(project.side, tasks)

    def real() -> list[Diagnostic]:
        classes = ty_filters.Classes(project.sources.values())
        return [
            diagnostic
            for usage, in_file in zip(usages, by_path.values(), strict=True)
            for diagnostic in ty_filters.real_diagnostics(usage, in_file, classes)
        ]

    return await compute(real)


def _redact_ignored(diagnostics: list[Diagnostic], project: Project) -> list[Diagnostic]:
    """Calls into ignored files are checked, but names that occur only there are redacted."""
    ignored = {path for path in project.sources if is_ignored(project.side.rules, path)}
    if not ignored:
        return diagnostics
    private, public = set[str](), set[str]()
    for path, source in project.sources.items():
        (private if path in ignored else public).update(words_of(source.text))
    hidden = private - public

    def redacted(quoted: re.Match[str]) -> str:
        return WORD.sub(lambda word: "…" if word[0] in hidden else word[0], quoted[0])

    return [
        replace(diagnostic, detail=_QUOTED.sub(redacted, diagnostic.detail))
        for diagnostic in diagnostics
    ]


ANALYZER = Analyzer(
    "ty",
    reads=lambda source: source.language == "python" and not source.path.endswith(".pyi"),
    scan=_scan,
    codes=lambda: _RULES,
    targets=_targets,
    regrade=lambda head, diagnostics, now, before: lower_if_overridden(head, diagnostics, now),
    waives=lambda source, diagnostic: bool(TYPE_IGNORE.search(source.line(diagnostic.line))),
)
