"""What other files can rely on in a Python module, and whether a change takes any of it away."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from sys import stdlib_module_names

from reviewers.analyzers.analyzer import Source
from reviewers.analyzers.python_imports import imports_of
from reviewers.syntax import Definition, definitions, python_ast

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


def breaking(old: Source, new: Source) -> list[str]:
    """The qualified names that some use of `old` can no longer count on."""
    after = dict(_shapes(new))
    return [
        name.removesuffix(".__init__")
        for name, shape in dict(_shapes(old)).items()
        if name not in after or not after[name].takes_every_call_to(shape)
    ]


def _shapes(source: Source) -> Iterator[tuple[str, _Shape]]:
    for name in _ASSIGNED.findall(source.text):
        yield name, _Shape()
    for imported in imports_of(source):
        if imported.name and imported.module.partition(".")[0] not in stdlib_module_names:
            yield imported.bound, _Shape(f"from {imported.module}")
    classes = {""}
    for one in definitions("module.py", source.text):
        if one.qualified_name.rpartition(".")[0] in classes:
            lines = source.lines[one.first_line - 1 : one.last_line]
            decorators = "".join(takewhile(lambda line: line.lstrip().startswith("@"), lines))
            if one.signature.startswith("class "):
                classes.add(one.qualified_name)
                yield one.qualified_name, _class(decorators + one.signature, lines)
            elif not one.name.startswith("test_"):
                yield one.qualified_name, _function(decorators, one)


def _class(header: str, lines: Sequence[str]) -> _Shape:
    """Its fields are the parameters of a dataclass."""
    head = takewhile(lambda line: "def " not in line, lines)
    fields = [match for match in map(_FIELD.match, head) if match]
    marks = re.findall(r"abstractmethod|def __(?:init|new)__", "\n".join(lines))
    return _Shape(
        " ".join([header, *marks]),
        positions=tuple(field[1] for field in fields),
        required=frozenset(field[1] for field in fields if not field[2]),
    )


def _function(decorators: str, definition: Definition) -> _Shape:
    try:
        function = next(iter(python_ast(f"{definition.signature} ...").body), None)
    except SyntaxError:
        function = None
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return _Shape(decorators + definition.signature)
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
