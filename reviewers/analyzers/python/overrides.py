"""Calls that do not fit the declared class, but fit a subclass that the object may belong to."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import Diagnostic, Side, Source
from reviewers.analyzers.execution import compute
from reviewers.analyzers.python.imports import words_of
from reviewers.analyzers.python.ty_filters import bases, lines_of
from reviewers.analyzers.tree_rules import at, kind, text
from reviewers.source.paths import is_test
from reviewers.source.python_outline import outline
from reviewers.source.syntax import python_ast, select
from reviewers.workers import Task, in_workers

_EXTRA_ARGUMENT = re.compile(
    r"(?:Argument `(?P<keyword>\w+)` does not match any known parameter of|Too many .*? to)"
    r" (?:bound method )?`(?P<owner>\w+)\.(?P<method>\w+)`(?:: expected \d+, got (?P<count>\d+))?"
)
# A class's header, or a line of one that is wrapped.
_MAY_NAME_A_BASE = re.compile(r"\s*+(?:class\s|[\w.\[\], ]++(?:\):)?$)")
_MAX_GENERATIONS = 5
_MAX_CLASSES = 50
_MAX_FILES = 200

# The path, the signature and the body of each method, by its name.
_Methods = dict[str, list[tuple[str, str, str]]]
# The groups of `_EXTRA_ARGUMENT`.
_Extra = dict[str, str]


async def lower_if_overridden(
    head: Side, diagnostics: Sequence[Diagnostic], now: Mapping[str, Source]
) -> list[Diagnostic]:
    """A Suggestion remains, since the object may also be of a class that refuses the argument."""
    by_path: dict[str, dict[Diagnostic, _Extra]] = defaultdict(dict)
    for one in diagnostics:
        if extra := _EXTRA_ARGUMENT.match(one.detail):
            by_path[one.path][one] = extra.groupdict("")
    found = await in_workers(Task(path, _dispatched, now[path], by_path[path]) for path in by_path)
    extras = {one: extra for in_file in found for one, extra in in_file.items()}
    owners = sorted({extra["owner"] for extra in extras.values()})[:_MAX_CLASSES]
    overrides = {owner: await _overrides(head, owner) for owner in owners}
    accepted = await in_workers(
        Task(one.path, _any_accepts, one.path, overrides.get(it["owner"], {}), it)
        for one, it in extras.items()
    )
    lowered = set(compress(extras, accepted))
    return [replace(one, severity="suggestion") if one in lowered else one for one in diagnostics]


def _dispatched(source: Source, extras: Mapping[Diagnostic, _Extra]) -> dict[Diagnostic, _Extra]:
    """Those in a call that may reach a subclass."""
    callees = defaultdict(list)
    for call in select(source.tree(), "call"):
        for line in lines_of(call):
            callees[line].append(call.field("function"))
    return {
        one: extra
        for one, extra in extras.items()
        if any(_may_dispatch(callee, extra) for callee in callees[one.line])
    }


def _may_dispatch(callee: SgNode | None, extra: _Extra) -> bool:
    """False where the code itself names the class: `Base().go()`, `super().go()`, `Base()`."""
    if extra["method"] in ("__init__", "__new__"):
        return text(callee) in ("cls", "self.__class__")
    receiver = at(callee, "object") if text(callee, "attribute") == extra["method"] else None
    return receiver is not None and not _is_exactly(receiver, extra["owner"])


def _is_exactly(value: SgNode, owner: str) -> bool:
    def names_it(node: SgNode | None) -> bool:
        named = node and (text(node, "function") if node.kind() == "call" else node.text())
        return (named or "").rpartition(".")[2] in (owner, "super")

    if names_it(value) or kind(value) != "identifier":
        return names_it(value)
    name = value.text()
    for scope in value.ancestors():
        if name in words_of(text(scope, "parameters")):
            return False
        if kind(scope) in ("function_definition", "module"):
            if any(name in words_of(text(one, "left")) for one in select(scope, "for_statement")):
                return False
            if assigned := [
                one for one in select(scope, "assignment") if text(one, "left") == name
            ]:
                return all(names_it(one.field("right")) for one in assigned)
    return False


async def _overrides(head: Side, owner: str) -> _Methods:
    """The methods of its subclasses, which are mostly in files that the caller never imports."""
    methods: _Methods = {}
    seen, parents = {owner}, {owner}
    for _ in range(_MAX_GENERATIONS):
        found = await head.repo.grep(head.commit, parents, globs=["*.py"], word=True, limit=5000)
        paths = dict.fromkeys(it.path for it in found if _MAY_NAME_A_BASE.match(it.text))
        sources = await head.open(list(paths)[:_MAX_FILES])
        parents = await compute(partial(_add_children, sources, parents, methods)) - seen
        seen |= parents
    return methods


def _add_children(sources: Iterable[Source], parents: set[str], methods: _Methods) -> set[str]:
    names = set()
    for source in sources:
        children = set()
        for block in outline(source.text).blocks:
            if block.is_class and parents & words_of(bases(block)):
                children.add(block.qualified_name)
                names.add(block.name)
            elif not block.is_class and block.qualified_name.rpartition(".")[0] in children:
                body = source.text[block.header_end : block.end]
                methods.setdefault(block.name, []).append((source.path, block.signature, body))
    return names


def _any_accepts(caller: str, methods: _Methods, extra: _Extra) -> bool:
    """A test's stand-in often takes anything, and only tests can meet it."""
    return any(
        _accepts(signature, body, extra)
        for path, signature, body in methods.get(extra["method"], ())
        if is_test(caller) or not is_test(path)
    )


def _accepts(signature: str, body: str, extra: _Extra) -> bool:
    try:
        tree = python_ast(f"{signature.removesuffix(':')}: ...")
    except SyntaxError:
        return False
    takes = next(node for node in ast.walk(tree) if isinstance(node, ast.arguments))
    if keyword := extra["keyword"]:
        fits, rest = any(one.arg == keyword for one in takes.args + takes.kwonlyargs), takes.kwarg
    else:
        fits, rest = len(takes.posonlyargs + takes.args) >= int(extra["count"] or 0), takes.vararg
    # What is only passed on to the base class is refused there.
    method = extra["method"]
    calls_base = re.search(rf"\bsuper\([^()]*+\)\.{method}\(|\.{method}\(\s*+self,", body)
    passes_on = rest and calls_base and f"*{rest.arg}" in body
    takes_it_out = bool(keyword) and keyword in words_of(body)
    return fits or (rest is not None and (takes_it_out or not passes_on))
