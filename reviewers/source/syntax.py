"""Source as a syntax tree: what a file defines, and whether it parses."""

import ast
import posixpath
import warnings
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from reviewers.source.python_outline import outline
from reviewers.workers import Task, in_workers

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# ast-grep panics on a name that it does not know, so only these ever reach it.
_SUFFIXES = {
    "bash": ".sh .bash",
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hh .hpp .hxx",
    "csharp": ".cs",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs",
    "json": ".json",
    "kotlin": ".kt .kts",
    "lua": ".lua",
    "php": ".php",
    "python": ".py .pyi",
    "ruby": ".rb .rake",
    "rust": ".rs",
    "scala": ".scala",
    "swift": ".swift",
    "tsx": ".tsx",
    "typescript": ".ts .mts .cts",
    "yaml": ".yml .yaml",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

_JAVASCRIPT = (
    "function_declaration generator_function_declaration class_declaration method_definition"
)
_TYPESCRIPT = (
    f"{_JAVASCRIPT} abstract_class_declaration interface_declaration type_alias_declaration "
    "enum_declaration internal_module method_signature abstract_method_signature function_signature"
)
_JAVA = (
    "class_declaration interface_declaration enum_declaration record_declaration "
    "method_declaration constructor_declaration"
)
_DEFINING_KINDS = {
    "bash": "function_definition",
    "c": "function_definition struct_specifier",
    "cpp": "function_definition struct_specifier class_specifier",
    "csharp": f"{_JAVA} struct_declaration",
    "go": "function_declaration method_declaration type_spec method_elem",
    "java": _JAVA,
    "javascript": _JAVASCRIPT,
    "kotlin": "class_declaration object_declaration function_declaration",
    "lua": "function_declaration",
    "php": "function_definition method_declaration class_declaration interface_declaration "
    "trait_declaration",
    "ruby": "method singleton_method class module",
    "rust": "function_item function_signature_item struct_item enum_item trait_item impl_item",
    "scala": "class_definition object_definition trait_definition function_definition",
    "swift": "class_declaration protocol_declaration function_declaration init_declaration",
    "tsx": _TYPESCRIPT,
    "typescript": _TYPESCRIPT,
}
_FUNCTION_VALUES = "arrow_function function_expression"
CONSTRUCTORS = {"__init__", "__new__", "__construct", "constructor", "init", "initialize"}

# Python warns about the code that it parses, under the file's name.
_REVIEWED = "<reviewed>"
warnings.filterwarnings("ignore", module=_REVIEWED)


class Definition(NamedTuple):
    name: str
    qualified_name: str
    """With the definitions around it, joined by dots."""
    first_line: int
    last_line: int
    signature: str
    """All that comes before the body, on one line."""


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(posixpath.splitext(path)[1].lower())


def parse(language: str, text: str) -> "SgNode":
    """The tree of a language that `language_of` names. Call it only in a worker process."""
    from ast_grep_py import SgRoot

    return SgRoot(text.removeprefix("\ufeff"), language).root()


def select(node: "SgNode", kinds: str) -> "list[SgNode]":
    """The nodes of any of these space-separated kinds, outer before inner."""
    return node.find_all(any=[{"kind": kind} for kind in kinds.split()])


def line_of(node: "SgNode") -> int:
    return node.range().start.line + 1


def first_error(root: "SgNode") -> "SgNode | None":
    """The first place where the parser skipped text or had to make up a token."""
    suspects: Any = [{"kind": "ERROR"}, {"regex": r"\A\z"}]
    for node in root.find_all(any=suspects):
        if node.kind() == "ERROR" or not node.is_named() or node.kind().endswith("identifier"):
            return node
    return None


def python_ast(text: str) -> ast.Module:
    """By the grammar of the Python that runs here. Raises only SyntaxError."""
    try:
        return ast.parse(text.removeprefix("\ufeff"), _REVIEWED)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError from error


def parses(path: str, text: str) -> bool | None:
    """None for an unknown language. Grammars lag their languages: compare with the original."""
    language = language_of(path)
    if language is None:
        return None
    if language == "python":
        try:
            python_ast(text)
        except IndentationError:
            return False
        except SyntaxError:
            pass  # It may be newer than the Python that runs here.
        else:
            return True
    return first_error(parse(language, text)) is None


async def definitions_of(texts: Mapping[str, str]) -> dict[str, list[Definition]]:
    """By path. They only give context, so a file that passes a worker's limit has none."""
    tasks = [Task(path, definitions, path, texts[path]) for path in filter(language_of, texts)]
    found = zip(tasks, await in_workers(tasks, otherwise=[]), strict=True)
    return {path: [] for path in texts} | {task.path: defined for task, defined in found}


def definitions(path: str, text: str) -> list[Definition]:
    """Functions, methods and types in the order of the file, outer before inner."""
    language = language_of(path)
    if language == "python":
        return [
            Definition(one.name, one.qualified_name, one.first_line, one.last_line, one.signature)
            for one in outline(text).blocks
        ]
    if language is None or language not in _DEFINING_KINDS:
        return []
    kinds = _DEFINING_KINDS[language]
    if _JAVASCRIPT in kinds:
        kinds += f" {_FUNCTION_VALUES}"
    return _nested(select(parse(language, text), kinds))


def _nested(nodes: "list[SgNode]") -> list[Definition]:
    found: list[Definition] = []
    around: list[tuple[int, str]] = []
    for node in nodes:
        if not (names := _names(node)):
            continue
        span = node.range()
        while around and around[-1][0] <= span.start.index:
            around.pop()
        qualified = ".".join([around[-1][1], *names] if around else names)
        around.append((span.end.index, qualified))
        last_line = span.end.line + (1 if span.end.column else 0)
        signature = _signature(node, names[-1])
        found.append(Definition(names[-1], qualified, line_of(node), last_line, signature))
    return found


def enclosing(found: Sequence[Definition], lines: Iterable[int]) -> dict[int, Definition]:
    """The innermost definition around each of these lines that has one."""
    return {line: around[-1] for line, around in surrounding(found, lines).items() if around}


def surrounding(found: Sequence[Definition], lines: Iterable[int]) -> dict[int, list[Definition]]:
    """The definitions that hold each of these lines, in the order of `found`."""
    in_order = sorted(set(lines))
    around: dict[int, list[Definition]] = {line: [] for line in in_order}
    for one in found:
        first, end = bisect_left(in_order, one.first_line), bisect_right(in_order, one.last_line)
        for line in in_order[first:end]:
            around[line].append(one)
    return around


def changed_signatures(old: Sequence[Definition], new: Sequence[Definition]) -> list[Definition]:
    """The old definitions that were removed or have a new signature."""
    kept = defaultdict(set)
    for one in new:
        kept[one.qualified_name].add(_without_layout(one.signature))
    return [one for one in old if _without_layout(one.signature) not in kept[one.qualified_name]]


def _without_layout(signature: str) -> str:
    return signature.replace(" ", "").replace(",)", ")").replace("'", '"')


def _names(node: "SgNode") -> list[str]:
    """The name, after any owner that is written with it: `Server.Close`, `Server::close`."""
    name = _name_node(node)
    if name is None:
        return []
    names = name.text().split("<")[0].replace(":", ".").split(".")
    receiver = node.field("receiver")
    if receiver and (owner := receiver.find(kind="type_identifier")):
        names.insert(0, owner.text())
    return [name.strip() for name in names if name.strip()]


def _name_node(node: "SgNode") -> "SgNode | None":
    kind = node.kind()
    if kind in _FUNCTION_VALUES.split():
        holder = node.parent()
        fields = ("name", "key", "property", "left")
        if holder and holder.kind().endswith(
            ("declarator", "pair", "definition", "ment_expression")
        ):
            return next(filter(None, map(holder.field, fields)), None)
        return node.field("name")
    if kind.endswith("_specifier") and not node.field("body"):
        return None
    if kind == "impl_item":
        return node.field("type")
    if declarator := node.field("declarator"):
        function = declarator.find(kind="function_declarator")
        return function.field("declarator") if function else None
    unlabelled = (child for child in node.children() if child.kind().endswith("identifier"))
    return node.field("name") or next(unlabelled, None)


def _signature(node: "SgNode", name: str) -> str:
    parts = [child for child in node.children() if "comment" not in child.kind()]
    body = node.field("body") or next((p for p in parts if p.kind().endswith("_body")), None)
    start = node.range().start.index
    if body:
        parts = [part for part in parts if part.range().end.index <= body.range().start.index]
    header = node.text()[: parts[-1].range().end.index - start] if parts else ""
    prefix = f"{name} = " if node.kind() in _FUNCTION_VALUES.split() else ""
    return prefix + " ".join(header.split())
