"""What other files can rely on in a Python module, and whether a change takes any of it away."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from sys import stdlib_module_names
from typing import NamedTuple

from reviewers.analyzers.analyzer import Source
from reviewers.analyzers.python_imports import imports_of
from reviewers.python_outline import outline
from reviewers.syntax import python_ast

_ASSIGNED = re.compile(r"^(\w+)[ \t]*[:=]", re.M)
_FIELD = re.compile(r"[ \t]++(\w+): [^=]*+(=?)")


@dataclass(frozen=True, slots=True)
class _Shape:
    fixed: str = ""
    """Any change to this may break a user."""
    positions: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()

    def takes_every_call_to(self, old: "_Shape") -> bool:
        return (
            self.fixed == old.fixed
            and self.positions[: len(old.positions)] == old.positions
            and self.names >= old.names
            and self.required <= old.required
        )


class _Header(NamedTuple):
    """A function's. It is parsed only if it changed."""

    decorators: str
    signature: str


def breaking(old: Source, new: Source) -> list[str]:
    """The qualified names that some use of `old` can no longer count on."""
    before, after = dict(_parts(old)), dict(_parts(new))
    return [
        name.removesuffix(".__init__")
        for name, part in before.items()
        if name not in after
        or (after[name] != part and not _shape(after[name]).takes_every_call_to(_shape(part)))
    ]


def _parts(source: Source) -> Iterator[tuple[str, _Shape | _Header]]:
    for name in _ASSIGNED.findall(source.text):
        yield name, _Shape()
    for imported in imports_of(source):
        if imported.name and imported.module.partition(".")[0] not in stdlib_module_names:
            yield imported.bound, _Shape(f"from {imported.module}")
    for one in outline(source.text).blocks:
        if one.in_function:
            continue
        decorators = "".join(one.decorators)
        if one.is_class:
            code = source.text[one.start : one.end]
            yield one.qualified_name, _class(decorators + one.signature, code)
        elif not one.name.startswith("test_"):
            yield one.qualified_name, _Header(decorators, one.signature)


def _shape(part: _Shape | _Header) -> _Shape:
    return _function(*part) if isinstance(part, _Header) else part


def _class(header: str, code: str) -> _Shape:
    """Its fields are the parameters of a dataclass."""
    head = code.partition("def ")[0].split("\n")
    fields = [match for match in map(_FIELD.match, head) if match]
    marks = re.findall(r"abstractmethod|def __(?:init|new)__", code)
    return _Shape(
        " ".join([header, *marks]),
        positions=tuple(field[1] for field in fields),
        required=frozenset(field[1] for field in fields if not field[2]),
    )


def _function(decorators: str, signature: str) -> _Shape:
    try:
        function = next(iter(python_ast(f"{signature} ...").body), None)
    except SyntaxError:
        function = None
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return _Shape(decorators + signature)
    takes = function.args
    positions = [one.arg for one in (*takes.posonlyargs, *takes.args)]
    required = positions[: len(positions) - len(takes.defaults)]
    required += [
        k.arg for k, value in zip(takes.kwonlyargs, takes.kw_defaults, strict=True) if not value
    ]
    names = [one.arg for one in (*takes.args, *takes.kwonlyargs)]
    names += [mark for mark, rest in (("*", takes.vararg), ("**", takes.kwarg)) if rest]
    fixed = decorators + type(function).__name__
    return _Shape(fixed, tuple(positions), frozenset(names), frozenset(required))
