"""Which Python files a change can break: the edited ones, and those that use what it alters."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import compress

from reviewers.analyzers.analyzer import Side, Source
from reviewers.analyzers.python_excerpts import Edit, Excerpt
from reviewers.analyzers.python_imports import WORD, imports_of
from reviewers.analyzers.python_shapes import breaking
from reviewers.analyzers.running import compute, compute_each
from reviewers.git.repository import Match
from reviewers.source.scope import is_ignored
from templates import phrase

_MAX_MENTIONS = 200_000
_FEW_FILES = 40
_MAX_RENAMINGS = 3
_SPECIAL = re.compile(r"\.__\w+__$")
_RENAMINGS = (
    re.compile(r"\b(?P<old>\w++) as (?P<new>\w++)(?![:\w])"),
    re.compile(r"^(?P<new>\w++) = (?P<old>[\w.]++)(?:\(|\s*+(?:#|$))"),
    re.compile(r"^\s*+class (?P<new>\w++)(?P<old>[(\[].*)"),
)


def _module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").rpartition("/")[2]


async def targets(head: Side, changed: Sequence[Source]) -> tuple[list[Source], list[Excerpt]]:
    """The files whose code changed, and those that may use a definition which did.

    One that the change can affect only in part comes as an excerpt.
    """
    now = {source.path: source for source in changed}
    edited, gone = {}, set()
    for file in head.change.files:
        if file.status in ("deleted", "renamed") and file.old_path.endswith(".py"):
            gone.add(_module_name(file.old_path))
        elif file.path in now and file.old_blob and file.status == "modified":
            edited[file.path] = file.old_blob
    whole = {path: source for path, source in now.items() if path not in edited}
    excerpts: list[Excerpt] = []
    altered: dict[str, list[str]] = {}

    def compare(old: Source) -> None:
        edit = Edit(old, now[old.path])
        if edit.is_inert:
            return
        if not edit.is_inside_functions and (names := breaking(old, edit.new)):
            altered[old.path] = names
        if old.path not in altered and (excerpt := edit.excerpt()):
            excerpts.append(excerpt)
        else:
            whole[old.path] = edit.new

    await compute_each(compare, await head.read(edited))
    whole |= {source.path: source for source in await _users(head, altered, gone)}
    return list(whole.values()), [it for it in excerpts if it.whole.path not in whole]


async def _users(head: Side, altered: dict[str, list[str]], gone: set[str]) -> list[Source]:
    # A special method is used without its name, so its class stands for it.
    qualified = {_SPECIAL.sub("", name) for names in altered.values() for name in names}
    names, mentions = await _with_aliases(head, {name for name in qualified if "." not in name})
    members = {name.rpartition(".")[2] for name in qualified if "." in name}
    mentions += await _mentions(head, members | gone)
    candidates = await head.open(sorted({match.path for match in mentions}))
    if len(candidates) <= _FEW_FILES:
        return candidates
    # A common name is everywhere, so keep the files that import it, its module or its class,
    # or a module that may hand out objects of that class.
    owners = {name.partition(".")[0] for name in qualified if "." in name}
    classes, relays = await _with_aliases(head, owners)
    modules = {_module_name(path) for path in (*altered, *(match.path for match in relays))}
    leads = names | classes | modules | gone

    def imports_a_lead(source: Source) -> bool:
        imported = " ".join(f"{one.module} {one.name}" for one in imports_of(source))
        return "*" in imported or not leads.isdisjoint(WORD.findall(imported))

    return list(compress(candidates, await compute_each(imports_a_lead, candidates)))


async def _with_aliases(head: Side, names: set[str]) -> tuple[set[str], list[Match]]:
    """The names, with those of their aliases and subclasses, and the lines that have any."""
    known, mentions = set[str](), list[Match]()
    for _ in range(_MAX_RENAMINGS + 1):
        known |= names
        found = await _mentions(head, names)
        mentions += found
        names = await compute(partial(_aliases, names, found)) - known
    return known, mentions


def _aliases(names: set[str], mentions: Sequence[Match]) -> set[str]:
    return {
        found["new"]
        for match in mentions
        for renaming in _RENAMINGS
        for found in renaming.finditer(match.text)
        if not names.isdisjoint(WORD.findall(found["old"]))
    }


async def _mentions(head: Side, names: set[str]) -> list[Match]:
    needles = sorted(name for name in names if not name.startswith("__") and name != "*")
    found = await head.repo.grep(
        head.commit, needles, globs=["*.py"], word=True, limit=_MAX_MENTIONS
    )
    if found.partial or len(found) == _MAX_MENTIONS:
        head.shortfalls.add(phrase("report/evidence.md", "callers_in_part"))
    return await compute(lambda: _not_ignored(head, found))


def _not_ignored(head: Side, found: Sequence[Match]) -> list[Match]:
    ignored = {path for path in {match.path for match in found} if is_ignored(head.rules, path)}
    return [match for match in found if match.path not in ignored]
