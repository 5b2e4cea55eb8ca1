"""Drops ty's false positives.

ty sees neither a project's dependencies, nor the failures that tests expect, nor the names that
Python creates at run time.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import Diagnostic, Source
from reviewers.analyzers.python.imports import PACKAGE, WORD, Project, copy_name
from reviewers.analyzers.tree_rules import kind, parts, text
from reviewers.git.objects import parent
from reviewers.source.paths import is_test
from reviewers.source.python_outline import Block, outline
from reviewers.source.syntax import select
from reviewers.types.change import Change

NAME_RULES = ("missing-module-member", "missing-attribute", "import-not-found")

_QUOTED_NAME = re.compile(r"`([^`]+)`")
_DEFINES = re.compile(r"[ \t]*(?:async )?(?:def|class) (\w+)|(\w+|[ \t]+[A-Z][A-Z\d_]*) *[:=]")
_DYNAMIC = re.compile(r"\b(?:globals|locals|vars)\(\)|sys\.modules\[|\bexec\(|__path__")
_BUILT = re.compile(r"_.*|version|.*_pb2.*|.*(?:local|secret).*")


CALL_RULES = (
    *("missing-argument", "unknown-argument", "too-many-positional-arguments"),
    *("parameter-already-assigned", "positional-only-parameter-as-kwarg"),
    *("unused-coroutine", "abstract-class-instantiation"),
)

_CLASS = re.compile(r"class[ \t]++(\w++)")
_EXPECTS_FAILURE = re.compile(r"(?i)raises|suppress|hasattr|TYPE_CHECKING")
_CATCHES = re.compile(r"except[^:]*(?:Import|ModuleNotFound|Attribute|Type)Error")
_PLAIN_DECORATOR = re.compile(r"@(?:\w+\.)?(?:dataclass|final|total_ordering|runtime_checkable)\b")
_ABSTRACT = {"ABC", "ABCMeta", "Protocol"}
_PLAIN_BASES = {*_ABSTRACT, "metaclass", "object", "Exception", "Generic", "BaseModel"}
_QUALIFIER_OR_SUBSCRIPT = re.compile(r"\b\w++\.|\[(?>[^\[\]]++|\[[^\[\]]*+\])*+\]")
_FUNCTION = re.compile(r"function `(\w+)`")


@dataclass(frozen=True, slots=True)
class Removals:
    names: frozenset[str]
    """Definitions that the change takes away and does not put back."""
    modules: tuple[str, ...]
    """Paths of the modules that it takes away, as `/a/b/`."""
    new_modules: tuple[str, ...]
    mentioned: frozenset[str]
    """Words that it adds outside Python, such as the name of a new dependency."""


def removals(change: Change) -> Removals:
    defined: dict[str, set[str]] = {"+": set(), "-": set(), " ": set()}
    gone, new, mentioned = [], [], set()
    for file in change.files:
        lines = [line for hunk in file.hunks for line in hunk.lines]
        if file.path.endswith((".toml", ".txt", ".cfg", ".in", "setup.py")):
            added = " ".join(line.text for line in lines if line.mark == "+")
            mentioned.update(WORD.findall(added.lower().replace("-", "_")))
        if file.old_path.endswith(".py") and file.status in ("deleted", "renamed"):
            gone.append(_as_module(file.old_path))
        if file.status in ("added", "renamed") and file.path.endswith((".py", ".pyx")):
            new.append(_as_module(file.path))
        for line in lines if file.path.endswith(".py") else ():
            if match := _DEFINES.match(line.text):
                defined[line.mark].add(match[1] or match[2].lstrip())
    names = frozenset(defined["-"] - defined["+"])
    return Removals(names, tuple(gone), tuple(new), frozenset(mentioned))


def _as_module(path: str) -> str:
    return f"/{path.rpartition('.')[0].removesuffix('/__init__')}/"


class NameChecker:
    """Decides whether a name that ty cannot find is really missing."""

    def __init__(self, project: Project, removed: Removals) -> None:
        self._project = project
        self._removed = removed
        self._modules = {
            copy_name(path).removesuffix("/__init__.py").removesuffix(".py").replace("/", "."): path
            for path in project.sources
        }

    async def verify(self, diagnostic: Diagnostic) -> Diagnostic | None:
        if diagnostic.code not in NAME_RULES:
            return diagnostic
        quoted = _QUOTED_NAME.findall(diagnostic.detail)
        if diagnostic.code == "import-not-found":
            return self._missing_module(diagnostic, quoted[0]) if quoted else None
        diagnostic = replace(diagnostic, subject=quoted[-1])
        if not diagnostic.detail.startswith("Module "):
            return diagnostic if diagnostic.subject in self._removed.names else None
        if not quoted[0].startswith(PACKAGE):
            # The standard library's members differ from one version to the next.
            return (
                None if diagnostic.subject[0] == "_" else replace(diagnostic, severity="suggestion")
            )
        return await self._missing_member(diagnostic, self._modules.get(quoted[0], ""))

    def _missing_module(self, diagnostic: Diagnostic, module: str) -> Diagnostic | None:
        """Anything else that does not resolve is a dependency, or is made by a build."""
        tail = f"/{self._project.original_names(module).strip('.').replace('.', '/')}/"
        if module.startswith("."):
            above = diagnostic.path.split("/")[: len(module.lstrip(".")) - len(module)]
            tail = "".join(f"/{folder}" for folder in above) + tail
        was_here = any(path.endswith(tail) for path in self._removed.modules)
        is_elsewhere = any(path.endswith(tail) for path in self._removed.new_modules)
        if was_here and not is_elsewhere and tail.split("/")[1] not in self._removed.mentioned:
            return replace(
                diagnostic, detail=f"Cannot resolve imported module `{module}`", subject=tail
            )
        return None

    async def _missing_member(self, diagnostic: Diagnostic, path: str) -> Diagnostic | None:
        name = diagnostic.subject
        was_removed = name in self._removed.names or any(
            module.endswith(f"/{name}/") for module in self._removed.modules
        )
        if not path:  # A folder without `__init__.py`, or a stub.
            return (
                diagnostic if was_removed and diagnostic.code == "missing-module-member" else None
            )
        text, own_name = self._project.sources[path].text, _as_module(path).split("/")[-2]
        if _DYNAMIC.search(text):
            return None
        if path.endswith("__init__.py"):
            files, folders = await self._project.listing(parent(path))
            is_submodule = name in folders or any(file.startswith(f"{name}.") for file in files)
            # A package that is empty or nested may only share its name with a library.
            is_nested = "/" in parent(path).removeprefix("src/") and re.search(
                rf"(?:from|import) {re.escape(own_name)}\s",
                self._project.sources[diagnostic.path].text,
            )
            is_doubtful = _BUILT.fullmatch(name) or not text.strip() or is_nested
            if is_submodule or (is_doubtful and not was_removed):
                return None
        elif re.search(rf"^(?:from|import) {re.escape(own_name)}\b", text, re.M):
            return None  # It wraps the library of the same name, which is what others import.
        is_called = f"{name}(" in self._project.sources[diagnostic.path].line(diagnostic.line)
        is_sure = was_removed or diagnostic.code == "missing-module-member"
        return diagnostic if is_sure or (is_called and not is_test(diagnostic.path)) else None


class Classes:
    """The bases and decorators of the definitions in some files, by unqualified name."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources_by_class: defaultdict[str, set[Source]] = defaultdict(set)
        self._blocks: dict[Source, dict[str, list[Block]]] = {}
        self._sources = list(sources)
        self._decorated: dict[str, bool] = {}
        for source in self._sources:
            for name in _CLASS.findall(source.text):
                self._sources_by_class[name].add(source)

    def has_custom_constructor(self, name: str) -> bool:
        """Whether a decorator or a metaclass may have given it another constructor."""
        return any(
            _customizes_constructor(block)
            for one in self._ancestors(name)
            for block in self._named(one)
        )

    def has_external_base(self, name: str) -> bool:
        """A framework's base class can turn methods into something else."""
        return bool(self._named(name)) and not all(
            map(self._named, self._ancestors(name) - _PLAIN_BASES)
        )

    def is_decorated_function(self, name: str) -> bool:
        if name not in self._decorated:
            self._decorated[name] = any(
                block.name == name and block.decorators and not block.is_class
                for source in self._sources
                if f"def {name}" in source.text
                for block in outline(source.text).blocks
            )
        return self._decorated[name]

    def is_abstract(self, name: str) -> bool:
        """`abstractmethod` alone does not stop a class from being instantiated."""
        return not _ABSTRACT.isdisjoint(self._ancestors(name))

    def _ancestors(self, name: str) -> set[str]:
        found, fresh = set[str](), {name}
        while fresh:
            found |= fresh
            listed = " ".join(bases(block) for one in fresh for block in self._named(one))
            fresh = set(re.findall(r"\w+", listed)) - found
        return found

    def _named(self, name: str) -> list[Block]:
        """A file is outlined only once one of its classes is asked for."""
        sources = self._sources_by_class.get(name, set())
        for source in sources - self._blocks.keys():
            by_name = self._blocks[source] = {}
            for block in outline(source.text).blocks:
                if block.is_class:
                    by_name.setdefault(block.name, []).append(block)
        return [block for source in sources for block in self._blocks[source].get(name, ())]


def bases(block: Block) -> str:
    return _QUALIFIER_OR_SUBSCRIPT.sub("", block.signature.partition("(")[2])


def _customizes_constructor(block: Block) -> bool:
    has_metaclass = "metaclass" in bases(block) and "ABCMeta" not in bases(block)
    return has_metaclass or not all(map(_PLAIN_DECORATOR.match, block.decorators))


class _Call(NamedTuple):
    lines: set[int]
    owner: str
    callee: str
    is_opaque: bool
    """The syntax alone shows that its signature or its arguments may not be known."""


class Usage(NamedTuple):
    """What the syntax tree says about some lines of a file."""

    guarded: set[int]
    calls: list[_Call]


def usage(source: Source, reported: set[int]) -> Usage:
    root = source.tree()
    calls = [
        _call(call, lines)
        for call in select(root, "call")
        if (lines := reported.intersection(lines_of(call)))
    ]
    return Usage(_guarded_lines(root) & reported, calls)


def real_diagnostics(
    found: Usage, diagnostics: list[Diagnostic], classes: Classes
) -> list[Diagnostic]:
    """Drops expected failures, and calls whose real signature ty may not know."""
    # What each line calls, by the last part of its name.
    doubtful, trusted = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    for call in found.calls:
        callees = doubtful if _is_doubtful(call, classes) else trusted
        for line in call.lines:
            callees[line].add(call.callee)

    def is_real(diagnostic: Diagnostic) -> bool:
        if diagnostic.line in found.guarded or "`object.__" in diagnostic.detail:
            return False
        if diagnostic.code == "abstract-class-instantiation":
            return classes.is_abstract(diagnostic.detail.split("`")[1])
        if diagnostic.code not in CALL_RULES or diagnostic.line not in doubtful:
            return True
        named = _FUNCTION.search(diagnostic.detail)
        return (
            named is not None and named[1] in trusted[diagnostic.line] - doubtful[diagnostic.line]
        )

    def graded(diagnostic: Diagnostic) -> Diagnostic:
        """A wrapper that is typed to keep a signature may still take a keyword of its own."""
        is_unnamed = diagnostic.detail.endswith("does not match any known parameter")
        if is_unnamed and any(map(classes.is_decorated_function, trusted[diagnostic.line])):
            return replace(diagnostic, severity="suggestion")
        return diagnostic

    return list(map(graded, filter(is_real, diagnostics)))


def _call(call: SgNode, lines: set[int]) -> _Call:
    owner, _, callee = text(call, "function").rpartition(".")
    is_opaque = (
        kind(call, "function") not in ("identifier", "attribute")
        or any(one.kind() == "list_splat" for one in parts(call.field("arguments")))
        or (not owner and callee != "cls" and _is_parameter(callee, call))
    )
    return _Call(lines, owner, callee, is_opaque)


def _is_doubtful(call: _Call, classes: Classes) -> bool:
    return (
        call.is_opaque
        or classes.has_custom_constructor(call.callee)
        or classes.has_external_base(call.owner)
    )


def _is_parameter(name: str, use: SgNode) -> bool:
    """Then only an annotation says what it takes, and nothing enforces that."""
    lists = (text(outer, "parameters") for outer in use.ancestors())
    return any(re.search(rf"[(,]\s*{re.escape(name)}\s*:", one) for one in lists)


def _guarded_lines(root: SgNode) -> set[int]:
    """Where the code expects a call or an import to fail."""
    lines: set[int] = set()
    for node in select(root, "try_statement with_statement if_statement"):
        body = node.field("body") or node.field("consequence")
        if node.kind() == "try_statement":
            guards = any(_CATCHES.match(clause.text()) for clause in node.children())
        else:
            guards = any(_EXPECTS_FAILURE.search(part.text()) for part in node.children()[1:2])
        if body and guards:
            lines.update(lines_of(body))
    return lines


def lines_of(node: SgNode) -> range:
    return range(node.range().start.line + 1, node.range().end.line + 2)
