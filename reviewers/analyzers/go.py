"""Go: what the compiler or `go vet` would reject, as far as one file shows it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from ast_grep_py import SgNode

from reviewers.analyzers import common_rules
from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Source, comment_waiver
from reviewers.analyzers.execution import file_by_file
from reviewers.analyzers.tree_rules import Rules, at, first_part, kind, parts, text
from reviewers.source.syntax import select

RULES = Rules(common_rules.RULES)

# Standard packages whose names are unlikely to be package-level variables of another file.
_STANDARD = "bufio bytes filepath fmt io os slices sort strconv strings sync time errors context"
_STANDARD_PATH = re.compile(
    r"(?:(?:archive|compress|container|crypto|database|encoding|hash|html|io|log|math|mime|net"
    r"|os|path|runtime|sync|testing|text|unicode)/(?:[a-z]+/)?)?(?!v\d)([a-z][a-z0-9]*)"
)
_FORMAT_AT = {
    **dict.fromkeys(("fmt.Printf", "fmt.Sprintf", "fmt.Errorf", "t.Errorf", "t.Fatalf"), 0),
    **dict.fromkeys(("log.Printf", "log.Fatalf", "log.Panicf", "t.Logf"), 0),
    "fmt.Fprintf": 1,
}
_VERB = re.compile(r"%[-+# 0]*(\*|\d*)(?:\.(\*|\d*))?(.?)", re.S)
_PURE = re.compile(
    r"strings\.(?:Trim\w*|To(?:Lower|Upper)|Replace(?:All)?)|fmt\.(?:Errorf|Sprintf?)|errors\.New"
)
_LOCKS = ("sync.Mutex", "sync.RWMutex", "sync.WaitGroup")


def _arguments(call: SgNode) -> list[SgNode]:
    return parts(call.field("arguments"))


def _call(statement: SgNode) -> str:
    """The function that a call statement or a `defer` calls."""
    return text(first_part(statement), "function")


def _qualifiers(root: SgNode) -> list[SgNode]:
    """Each `a` in `a.b`."""
    found = select(root, "selector_expression qualified_type")
    firsts = (node.field("operand") or node.field("package") for node in found)
    return [first for first in firsts if first and first.kind().endswith("identifier")]


@RULES.finds("unused-import", "source_file")
def _unused_import(root: SgNode) -> Iterator[SgNode]:
    """A package's name is certain only from an alias or a standard library path."""
    used = {name.text() for name in _qualifiers(root)}
    for spec in select(root, "import_spec"):
        standard = _STANDARD_PATH.fullmatch(text(spec, "path")[1:-1])
        name = text(spec, "name") or (standard[1] if standard else "_")
        if name not in used and name not in ("_", "."):
            yield spec


@RULES.finds("missing-import", "source_file")
def _missing_import(root: SgNode) -> Iterator[SgNode]:
    imported = " ".join(spec.text() for spec in select(root, "import_spec"))
    absent = {name for name in _STANDARD.split() if name not in imported}
    uses = [name for name in _qualifiers(root) if name.text() in absent]
    qualifying = Counter(name.text() for name in uses)
    names = select(root, "identifier package_identifier") if uses else []
    everywhere = Counter(name.text() for name in names)
    for name in uses:
        # A name that also stands alone is a variable.
        is_exported = text(name.parent()).partition(".")[2][:1].isupper()
        if qualifying.pop(name.text(), 0) == everywhere[name.text()] and is_exported:
            yield name


@RULES.finds("unused-variable", "function_declaration method_declaration")
def _unused_variable(function: SgNode) -> Iterator[SgNode]:
    # The grammar takes some expressions for types, so those count as uses too.
    names = select(function, "identifier type_identifier package_identifier")
    uses = Counter(name.text() for name in names)
    for declaration in select(function, "short_var_declaration range_clause var_spec"):
        if declaration.kind() == "var_spec":
            declared = declaration.field_children("name")
        else:
            defines = any(part.kind() == ":=" for part in declaration.children())
            declared = parts(declaration.field("left")) if defines else []
        for name in declared:
            if name.kind() == "identifier" and name.text() != "_" and uses[name.text()] == 1:
                yield name


@RULES.flags("format-arguments", "call_expression")
def _format_arguments(call: SgNode) -> bool:
    position = _FORMAT_AT.get(text(call, "function"))
    if position is None or len(arguments := _arguments(call)) <= position:
        return False
    template, *values = arguments[position:]
    if not template.kind().endswith("string_literal") or "variadic_argument" in map(kind, values):
        return False
    verbs = _VERB.findall(template.text()[1:-1])
    if any(verb == "[" for *_, verb in verbs):
        return False
    wanted = sum((verb not in "%") + sizes.count("*") for *sizes, verb in verbs)
    return wanted != len(values)


@RULES.flags("discarded-result", "expression_statement")
def _discarded_result(statement: SgNode) -> object:
    return _PURE.fullmatch(_call(statement))


@RULES.flags("self-assignment", "assignment_statement", "suggestion")
def _self_assignment(node: SgNode) -> bool:
    left = text(node, "left")
    return text(node, "operator") == "=" and left == text(node, "right") and "(" not in left


@RULES.finds("defer-before-check", "statement_list")
def _defer_before_check(block: SgNode) -> Iterator[SgNode]:
    for opened, deferred, check in zip(*(parts(block)[skip:] for skip in range(3)), strict=False):
        if deferred.kind() == "defer_statement" and text(check, "condition") == "err != nil":
            response = _call(deferred).removesuffix(".Body.Close")
            if text(opened, "left") == f"{response}, err":
                yield deferred


@RULES.finds("deferred-lock", "statement_list")
def _deferred_lock(block: SgNode) -> Iterator[SgNode]:
    for first, second in pairwise(parts(block)):
        if second.kind() == "defer_statement" and first.kind() == "expression_statement":
            lock, _, taken = _call(first).rpartition(".")
            wrong = {"Lock": ("Lock", "RUnlock"), "RLock": ("RLock", "Unlock")}.get(taken, ())
            if any(_call(second) == f"{lock}.{method}" for method in wrong):
                yield second


@RULES.flags("copied-lock", "parameter_declaration")
def _copied_lock(node: SgNode) -> bool:
    return text(node, "type") in _LOCKS


@RULES.finds("nil-map", "function_declaration method_declaration")
def _nil_map(function: SgNode) -> Iterator[SgNode]:
    for spec in select(function, "var_spec"):
        if kind(spec, "type") != "map_type" or spec.field("value"):
            continue
        uses = [n for n in select(function, "identifier") if n.text() == text(spec, "name")]
        if not any(_may_set(use) for use in uses):
            yield from list(filter(None, map(_entry_write, uses)))[:1]


def _may_set(name: SgNode) -> bool:
    holder = name.parent()
    if kind(holder) == "expression_list":
        return kind(holder and holder.parent()) != "return_statement"
    return kind(holder) in ("unary_expression", "parameter_declaration") or bool(
        kind(holder) == "var_spec" and at(holder, "value")
    )


def _entry_write(name: SgNode) -> SgNode | None:
    entry, holder, statement = name.ancestors()[:3]
    if entry.kind() != "index_expression" or entry.field("operand") != name:
        return None
    if holder.kind() == "inc_statement":
        return holder
    is_write = statement.kind() == "assignment_statement" and statement.field("left") == holder
    return statement if is_write else None


@RULES.flags("lost-cancel", "short_var_declaration", "suggestion")
def _lost_cancel(node: SgNode) -> bool:
    creates = ("context.WithCancel(", "context.WithTimeout(", "context.WithDeadline(")
    return text(node, "left").endswith(", _") and text(node, "right").startswith(creates)


@RULES.flags("time-layout", "call_expression")
def _time_layout(call: SgNode) -> object:
    callee = text(call, "function")
    is_time = callee == "time.Parse" or (callee.startswith("time.") and callee.endswith(".Format"))
    return is_time and re.match(r'\("[^"]{0,10}(?:YYYY|yyyy|%Y)', text(call, "arguments"))


@RULES.flags("decimal-file-mode", "call_expression")
def _decimal_file_mode(call: SgNode) -> object:
    takes_mode = ("os.WriteFile", "os.OpenFile", "os.Mkdir", "os.MkdirAll", "os.Chmod")
    return text(call, "function") in takes_mode and any(
        re.fullmatch(r"[67][04567][04567]", mode.text()) for mode in _arguments(call)[-1:]
    )


def _check(source: Source) -> Iterator[Diagnostic]:
    return RULES.check(source)


ANALYZER = Analyzer(
    "go",
    reads=lambda source: source.language == "go",
    scan=file_by_file(_check),
    codes=RULES.codes,
    waives=comment_waiver(r"// ?(?:nolint|lint:ignore)"),
)
