"""What other files can rely on in a Python module, and whether a change takes any of it away."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from keyword import iskeyword
from sys import stdlib_module_names
from typing import NamedTuple

from reviewers.analyzers.analyzer import Source
from reviewers.analyzers.paths import is_test
from reviewers.analyzers.python_imports import WORD, imports_of
from reviewers.source.python_outline import outline
from reviewers.source.syntax import python_ast

# Indented, only constants, such as those under an `if`.
_ASSIGNED = re.compile(r"(?:type |[ \t]++(?=[A-Z]))?(\w++(?:, *+\w++)*+)[ \t]*+[:=\[]")
_CONSTANT = re.compile(r"^[ \t]++([A-Z]\w*+) *+[:=]", re.M)
_FIELD = re.compile(r"[ \t]++(\w+): [^=]*+(=(?! *+(?:\w+\.)?field\((?!.*default)))?")


@dataclass(frozen=True, slots=True)
class _Shape:
    fixed: str = ""
    """Any change to this may break a user."""
    positions: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    returns: str = ""

    def takes_every_call_to(self, old: "_Shape") -> bool:
        return (
            self.fixed == old.fixed
            and self.positions[: len(old.positions)] == old.positions
            and self.names >= old.names
            and self.required <= old.required
            and old.returns in ("", self.returns)
        )


class _Header(NamedTuple):
    """A function's. It is parsed only if it changed."""

    decorators: str
    signature: str


def breaking(old: Source, new: Source) -> list[str]:
    """The qualified names that some use of `old` can no longer count on."""
    before, after = dict(_parts(old)), dict(_parts(new))
    return [
        name
        for name, part in before.items()
        if name not in after
        or (after[name] != part and not _shape(after[name]).takes_every_call_to(_shape(part)))
    ]


def _parts(source: Source) -> Iterator[tuple[str, _Shape | _Header]]:
    for assigned in filter(None, map(_ASSIGNED.match, outline(source.text).loose)):
        yield from ((name, _Shape()) for name in WORD.findall(assigned[1]) if not iskeyword(name))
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
            for constant in _CONSTANT.findall(code.partition("def ")[0]):
                yield f"{one.qualified_name}.{constant}", _Shape()
        elif not (one.name.startswith("test_") and is_test(source.path)):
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
    returns = ast.unparse(function.returns) if function.returns else ""
    return _Shape(fixed, tuple(positions), frozenset(names), frozenset(required), returns)
