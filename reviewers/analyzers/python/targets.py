"""Which Python files a change can break: the edited ones, and those that use what it alters."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from keyword import iskeyword
from sys import stdlib_module_names
from typing import NamedTuple

from reviewers.analyzers.analyzer import Side, Source
from reviewers.analyzers.execution import compute, compute_each, once_in_workers
from reviewers.analyzers.python.excerpts import Cuts, Edit, Excerpt
from reviewers.analyzers.python.imports import WORD, imports_of
from reviewers.git.repository import Match
from reviewers.source.paths import is_test
from reviewers.source.python_outline import outline
from reviewers.source.scope import is_ignored
from reviewers.source.syntax import python_ast
from reviewers.workers import Task
from templates import phrase

# Indented, only constants, such as those under an `if`.
_ASSIGNED = re.compile(r"(?:type |[ \t]++(?=[A-Z]))?(\w++(?>, *+\w++)*+)[ \t]*+[:=\[]")
_CONSTANT = re.compile(r"^[ \t]++([A-Z]\w*+) *+[:=]", re.M)
_FIELD = re.compile(r"[ \t]++(\w+): [^=]*+(=(?! *+(?:\w+\.)?field\((?!.*default)))?")


_MAX_MENTIONS = 200_000
_FEW_FILES = 40
_MAX_ALIAS_DEPTH = 3
_SPECIAL = re.compile(r"\.__\w+__$")
_ALIASES = (
    re.compile(r"\b(?P<old>\w++) as (?P<new>\w++)(?![:\w])"),
    re.compile(r"^(?P<new>\w++) = (?P<old>[\w.]++)(?:\(|\s*+(?:#|$))"),
    re.compile(r"^\s*+class (?P<new>\w++)(?P<old>[(\[].*)"),
)


async def affected_files(
    head: Side, changed: Sequence[Source]
) -> tuple[list[Source], list[Excerpt]]:
    """The files whose code changed, and those that may use a definition which did.

    A file that the change can affect only in part is returned as an excerpt.
    """
    now = {source.path: source for source in changed}
    edited, gone = {}, set()
    for file in head.change.files:
        if file.status in ("deleted", "renamed") and file.old_path.endswith(".py"):
            gone.add(_module_name(file.old_path))
        elif file.path in now and file.old_blob and file.status == "modified":
            edited[file.path] = file.old_blob
    whole = {path: source for path, source in now.items() if path not in edited}
    cuts: dict[str, Cuts] = {}
    altered: dict[str, list[str]] = {}

    olds = await head.read(edited)
    tasks = {
        (_effect, old.path, old.blob, now[old.path].blob): Task(
            old.path, _effect, old, now[old.path]
        )
        for old in olds
    }
    for old, effect in zip(olds, await once_in_workers(head, tasks), strict=True):
        if isinstance(effect, Cuts):
            cuts[old.path] = effect
        elif effect is not None:
            whole[old.path] = now[old.path]
            altered |= {old.path: effect} if effect else {}
    whole |= {source.path: source for source in await _users(head, altered, gone)}
    in_part = [now[path] for path in cuts if path not in whole]
    return list(whole.values()), await compute_each(lambda it: cuts[it.path].apply(it), in_part)


def _effect(old: Source, new: Source) -> Cuts | list[str] | None:
    """None if the edit affects nothing. If it affects the whole file, the names that it breaks."""
    edit = Edit(old, new)
    if edit.is_irrelevant:
        return None
    names = [] if edit.is_inside_functions else _breaking_changes(old, new)
    return names or edit.cuts() or []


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
    # or a module that may return objects of that class.
    owners = {name.partition(".")[0] for name in qualified if "." in name}
    classes, class_mentions = await _with_aliases(head, owners)
    modules = {_module_name(path) for path in (*altered, *(match.path for match in class_mentions))}
    related = names | classes | modules | gone

    def imports_related(source: Source) -> bool:
        imported = " ".join(f"{one.module} {one.name}" for one in imports_of(source))
        return "*" in imported or not related.isdisjoint(WORD.findall(imported))

    return list(compress(candidates, await compute_each(imports_related, candidates)))


async def _with_aliases(head: Side, names: set[str]) -> tuple[set[str], list[Match]]:
    """The names, with those of their aliases and subclasses, and the lines that have any."""
    known, mentions = set[str](), list[Match]()
    for _ in range(_MAX_ALIAS_DEPTH + 1):
        if not names:
            break
        known |= names
        found = await _mentions(head, names)
        mentions += found
        names = await compute(partial(_aliases, names, found)) - known
    return known, mentions


def _aliases(names: set[str], mentions: Sequence[Match]) -> set[str]:
    return {
        found["new"]
        for match in mentions
        for pattern in _ALIASES
        for found in pattern.finditer(match.text)
        if not names.isdisjoint(WORD.findall(found["old"]))
    }


async def _mentions(head: Side, names: set[str]) -> list[Match]:
    needles = sorted(name for name in names if not name.startswith("__") and name != "*")
    if not needles:
        return []
    found = await head.repo.grep(
        head.commit, needles, globs=["*.py"], word=True, limit=_MAX_MENTIONS
    )
    if found.partial or len(found) == _MAX_MENTIONS:
        head.shortfalls.add(phrase("report/evidence.md", "callers_in_part"))
    return await compute(lambda: _not_ignored(head, found))


def _not_ignored(head: Side, found: Sequence[Match]) -> list[Match]:
    ignored = {path for path in {match.path for match in found} if is_ignored(head.rules, path)}
    return [match for match in found if match.path not in ignored]


def _module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class _Interface:
    """What other files can rely on in a definition."""

    fixed: str = ""
    """Any change to this may break a user."""
    positions: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    returns: str = ""

    def is_compatible_with(self, old: "_Interface") -> bool:
        return (
            self.fixed == old.fixed
            and self.positions[: len(old.positions)] == old.positions
            and self.names >= old.names
            and self.required <= old.required
            and old.returns in ("", self.returns)
        )


class _Header(NamedTuple):
    """A function's header. It is parsed only if it changed."""

    decorators: str
    signature: str


def _breaking_changes(old: Source, new: Source) -> list[str]:
    """The qualified names that some use of `old` can no longer rely on."""
    before, after = dict(_definitions(old)), dict(_definitions(new))
    return [
        name
        for name, part in before.items()
        if name not in after
        or (
            after[name] != part and not _interface(after[name]).is_compatible_with(_interface(part))
        )
    ]


def _definitions(source: Source) -> Iterator[tuple[str, _Interface | _Header]]:
    for assigned in filter(None, map(_ASSIGNED.match, outline(source.text).loose)):
        yield from (
            (name, _Interface()) for name in WORD.findall(assigned[1]) if not iskeyword(name)
        )
    for imported in imports_of(source):
        if imported.name and imported.module.partition(".")[0] not in stdlib_module_names:
            yield imported.bound, _Interface(f"from {imported.module}")
    for one in outline(source.text).blocks:
        if one.in_function:
            continue
        decorators = "".join(one.decorators)
        if one.is_class:
            code = source.text[one.start : one.end]
            yield one.qualified_name, _class(decorators + one.signature, code)
            for constant in _CONSTANT.findall(code.partition("def ")[0]):
                yield f"{one.qualified_name}.{constant}", _Interface()
        elif not (one.name.startswith("test_") and is_test(source.path)):
            yield one.qualified_name, _Header(decorators, one.signature)


def _interface(part: _Interface | _Header) -> _Interface:
    return _function(*part) if isinstance(part, _Header) else part


def _class(header: str, code: str) -> _Interface:
    """Its fields are the parameters of a dataclass."""
    head = code.partition("def ")[0].split("\n")
    fields = [match for match in map(_FIELD.match, head) if match]
    marks = re.findall(r"abstractmethod|def __(?:init|new)__", code)
    return _Interface(
        " ".join([header, *marks]),
        positions=tuple(field[1] for field in fields),
        required=frozenset(field[1] for field in fields if not field[2]),
    )


def _function(decorators: str, signature: str) -> _Interface:
    try:
        function = next(iter(python_ast(f"{signature} ...").body), None)
    except SyntaxError:
        function = None
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return _Interface(decorators + signature)
    takes = function.args
    positions = [one.arg for one in (*takes.posonlyargs, *takes.args)]
    required = positions[: len(positions) - len(takes.defaults)]
    required += [
        k.arg for k, value in zip(takes.kwonlyargs, takes.kw_defaults, strict=True) if not value
    ]
    names = [one.arg for one in (*takes.args, *takes.kwonlyargs)]
    names += [mark for mark, rest in (("*", takes.vararg), ("**", takes.kwarg)) if rest]
    fixed = decorators + type(function).__name__
    returns = ast.unparse(function.returns) if function.returns else ""
    return _Interface(fixed, tuple(positions), frozenset(names), frozenset(required), returns)
