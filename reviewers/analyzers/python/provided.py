"""Names that a file uses without defining them, because something else provides them.

Only the base, or a file name that a host prescribes, can drop a finding. What a pull request
writes in a file can at most lower one to a Suggestion.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from posixpath import commonpath
from sys import stdlib_module_names

from reviewers.analyzers.analyzer import Diagnostic, Scan, Side, Source
from reviewers.analyzers.execution import compute
from reviewers.analyzers.python.notebooks import is_notebook
from reviewers.source.paths import is_fixture

UNDEFINED = "F821"

_TRAITLETS = "c get_config load_subconfig"
_SPARK = "spark sc sqlContext displayHTML"
_BY_FILE_NAME = {
    re.compile(r"conf\.py"): "tags",
    re.compile(r"(?:jupyter|ipython|nbgrader|binderhub|voila)\w*_config\.py"): _TRAITLETS,
}
_DATABRICKS = f"{_SPARK} dbutils getArgument sql table udf"
# A use shows a host only where the file does not define the name, which is the pattern's group.
_BY_CONTENT = {
    re.compile(r"\A# Databricks notebook source"): _DATABRICKS,
    re.compile(r"\A# Fabric notebook source"): f"{_SPARK} mssparkutils notebookutils",
    re.compile(r"\b(dbutils)\.(?:fs|notebook|secrets|widgets)\."): _DATABRICKS,
    re.compile(r"^c = (get_config)\(\)", re.M): _TRAITLETS,
    re.compile(r"^(c)\.[A-Z]\w*+\.\w", re.M): _TRAITLETS,
    re.compile(r"\b(snakemake)\.(?:input|output|params|config|log|wildcards)\b"): "snakemake",
}
_BINDING = re.compile(
    r"^[ \t]*+(?:from \S++ )?import (?P<imported>\([^()]*+\)|[^#\n]++)"
    r"|^(?P<name>(?:def|class) \w++|\w++(?= = ))",
    re.M,
)
_RUNS_ANOTHER = re.compile(r"^# MAGIC %run\b", re.M)
_RUFF_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml")
_MAX_USERS = 100


def name_of(diagnostic: Diagnostic) -> str:
    return diagnostic.detail.split("`")[1]


async def without_provided(
    scan: Scan,
    head: Side,
    diagnostics: Sequence[Diagnostic],
    now: Mapping[str, Source],
    before: Mapping[str, Source],
) -> list[Diagnostic]:
    """A name that may be provided gets one Suggestion a file, and one that surely is gets none."""
    kept = [one for one in diagnostics if one.code != UNDEFINED]
    uses: dict[str, dict[str, list[Diagnostic]]] = {}
    for one in diagnostics:
        if one.code == UNDEFINED:
            uses.setdefault(one.path, {}).setdefault(name_of(one), []).append(one)
    base, files = replace(head, name="base"), {file.path: file for file in head.change.files}
    declared = await _builtins(base, list(uses))
    for path, by_name in uses.items():
        for name in declared[path] & by_name.keys():
            del by_name[name]
    olds = [before[path] for path in uses if path in before and uses[path]]
    in_own_file = await _undefined(scan, base, olds)
    users = await _users(base, uses)
    anywhere = await compute(partial(_mostly_undefined, users, await _undefined(scan, base, users)))

    def grade() -> list[Diagnostic]:
        for path, by_name in uses.items():
            old, added = before.get(path), files[path].added_lines
            was_undefined = in_own_file.get(old.path, set()) if old else set()
            # An untouched line that is newly undefined has lost its definition.
            lost = {
                name
                for name, found in by_name.items()
                if name not in was_undefined and any(one.line not in added for one in found)
            }
            sure = _hosted_by_name(path) | _hosted(old.text if old else "", was_undefined)
            likely = sure | was_undefined | (anywhere - lost)
            likely |= _hosted(now[path].text, by_name.keys() - lost)
            shares = _shares_names(now[path], old)
            for name, found in by_name.items():
                if name in sure and name not in lost:
                    continue
                if shares or name in likely:
                    kept.append(replace(found[0], severity="suggestion"))
                else:
                    kept.extend(found)
        return kept

    return await compute(grade)


def _hosted_by_name(path: str) -> set[str]:
    matching = (host for host in _BY_FILE_NAME if host.fullmatch(path.rpartition("/")[2]))
    return {name for host in matching for name in _BY_FILE_NAME[host].split()}


def _hosted(text: str, undefined: Collection[str]) -> set[str]:
    signs = filter(None, (host.search(text) for host in _BY_CONTENT))
    shown = (sign.re for sign in signs if all(name in undefined for name in sign.groups()))
    return {name for host in shown for name in _BY_CONTENT[host].split()}


def _shares_names(source: Source, old: Source | None) -> bool:
    """A notebook has every name of one that it runs."""
    return is_notebook(source, old) and bool(_RUNS_ANOTHER.search(source.text))


def _mostly_undefined(users: Sequence[Source], undefined: Mapping[str, set[str]]) -> set[str]:
    """Where more files import or define a name, those that do not have only forgotten to."""
    balance = Counter(name for names in undefined.values() for name in names)
    candidates = balance.keys() - stdlib_module_names
    for source in users if candidates else ():
        bound = "\n".join(it["imported"] or it["name"] for it in _BINDING.finditer(source.text))
        balance.subtract(candidates.intersection(re.findall(r"\w+", bound)))
    return {name for name in candidates if balance[name] >= 0}


async def _builtins(base: Side, paths: Sequence[str]) -> dict[str, set[str]]:
    """For each path, what ruff's settings in the folders above it list under `builtins`."""
    above = {
        path: [str(folder / name) for folder in PurePosixPath(path).parents for name in _RUFF_FILES]
        for path in paths
    }
    files = await base.open(sorted(set[str]().union(*above.values())))
    listed = await compute(lambda: {file.path: _listed(file) for file in files})
    return {path: {name for one in above[path] for name in listed.get(one, ())} for path in paths}


def _listed(file: Source) -> list[str]:
    try:
        table = tomllib.loads(file.text)
        names = (table["tool"]["ruff"] if file.path.endswith(_RUFF_FILES[0]) else table)["builtins"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return []
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


async def _users(base: Side, uses: Mapping[str, Mapping[str, object]]) -> list[Source]:
    """The nearest files that mention the names. No host provides `os`: that import is missing."""
    names = {name for by_name in uses.values() for name in by_name} - stdlib_module_names
    found = await base.repo.grep(base.commit, sorted(names), globs=["*.py"], word=True, limit=5000)

    def nearest() -> list[str]:
        paths = sorted(path for path in {match.path for match in found} if not is_fixture(path))
        near = [path for path in uses if uses[path]][:_MAX_USERS]
        paths.sort(key=lambda path: -max(len(commonpath([path, one])) for one in near))
        return paths[:_MAX_USERS]

    return await base.open(await compute(nearest))


async def _undefined(scan: Scan, base: Side, sources: Sequence[Source]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for one in await scan(base, sources):
        if one.code == UNDEFINED:
            names.setdefault(one.path, set()).add(name_of(one))
    return names
