"""JavaScript and TypeScript: defects that show in one file, without types."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ast_grep_py import SgNode

from reviewers.analyzers import common_rules
from reviewers.analyzers.analyzer import (
    SYNTAX,
    Analyzer,
    Diagnostic,
    Side,
    Source,
    comment_waiver,
)
from reviewers.analyzers.common_rules import LITERALS
from reviewers.analyzers.execution import file_by_file
from reviewers.analyzers.tree_rules import Rules, at, first_part, kind, parts, repeats, text
from reviewers.source.paths import is_test
from reviewers.source.syntax import select

_LANGUAGES = ("javascript", "typescript", "tsx")
RULES = Rules(common_rules.RULES)

_EQUALITY = ("==", "===", "!=", "!==")
_TYPES = "undefined object boolean number string function symbol bigint unknown"
_CONDITIONALS = "if_statement while_statement ternary_expression"

_FUNCTIONS = (
    *("arrow_function", "function_declaration", "function_expression", "method_definition"),
    *("generator_function", "generator_function_declaration"),
)


def _operands(node: SgNode) -> list[SgNode]:
    return parts(node) if text(node, "operator") in _EQUALITY else []


def _condition(node: SgNode) -> SgNode | None:
    condition = node.field("condition")
    if node.kind() != "ternary_expression" and kind(condition) == "parenthesized_expression":
        return first_part(condition)
    return condition


@RULES.flags("debugger", "debugger_statement")
def _debugger(node: SgNode) -> bool:
    """One under an `if` is a deliberate switch."""
    around = node.ancestors()[:2]
    return not any(outer.kind() == "if_statement" for outer in around)


@RULES.flags("nan-comparison", "binary_expression")
def _nan_comparison(node: SgNode) -> bool:
    return any(side.text() in ("NaN", "Number.NaN") for side in _operands(node))


@RULES.flags("literal-comparison", "binary_expression")
def _literal_comparison(node: SgNode) -> bool:
    strict = text(node, "operator") in ("===", "!==")
    return strict and any(side.kind() in ("array", "object") for side in parts(node))


@RULES.flags("invalid-typeof", "binary_expression")
def _invalid_typeof(node: SgNode) -> bool:
    sides = _operands(node)
    return any(text(side, "operator") == "typeof" for side in sides) and any(
        side.kind() == "undefined"
        or (side.kind() == "string" and side.text()[1:-1] not in _TYPES.split())
        for side in sides
    )


@RULES.flags("unsafe-negation", "binary_expression")
def _unsafe_negation(node: SgNode) -> bool:
    return text(node, "operator") in ("in", "instanceof") and text(node, "left", "operator") == "!"


@RULES.finds("assignment-in-condition", _CONDITIONALS)
def _assignment_in_condition(node: SgNode) -> Iterator[SgNode]:
    condition = _condition(node)
    is_constant = kind(condition, "right") in (*LITERALS, "true", "false", "null", "undefined")
    if condition and condition.kind() == "assignment_expression" and is_constant:
        yield condition


@RULES.finds("constant-condition", _CONDITIONALS)
def _constant_condition(node: SgNode) -> Iterator[SgNode]:
    """`x === "a" || "b"`."""
    condition = _condition(node)
    if (
        condition
        and text(condition, "operator") == "||"
        and kind(condition, "right") == "string"
        and text(condition, "left", "operator") in _EQUALITY
    ):
        yield condition


@RULES.flags("self-assignment", "assignment_expression", "suggestion")
def _self_assignment(node: SgNode) -> bool:
    return kind(node, "right") == "identifier" and text(node, "left") == text(node, "right")


@RULES.finds("duplicate-key", "object")
@RULES.finds("duplicate-member", "class_body")
def _duplicate_member(node: SgNode) -> Iterator[SgNode]:
    return repeats((_key(member), member) for member in parts(node))


@RULES.finds("duplicate-key", "jsx_opening_element jsx_self_closing_element")
def _duplicate_attribute(node: SgNode) -> Iterator[SgNode]:
    return repeats(
        (text(one.child(0)), one)
        for one in node.field_children("attribute")
        if one.kind() == "jsx_attribute"
    )


def _key(member: SgNode) -> str:
    if member.kind() == "shorthand_property_identifier":
        return member.text()
    if member.kind() not in ("pair", "method_definition"):
        return ""
    name = member.field("key") or member.field("name")
    roles = [part.kind() for part in member.children() if part.kind() in ("get", "set", "static")]
    if kind(name) == "computed_property_name" or text(member.child(0)) == "static get":
        return ""
    return " ".join([*roles, text(name).strip("'\"")])


@RULES.flags("await-outside-async", "await_expression")
def _await_outside_async(node: SgNode) -> bool:
    outer = next((n for n in node.ancestors() if n.kind() in _FUNCTIONS), None)
    return outer is not None and not any(part.kind() == "async" for part in outer.children())


@RULES.flags("async-foreach", "call_expression", "suggestion")
def _async_foreach(node: SgNode) -> bool:
    if text(node, "function", "property") != "forEach":
        return False
    callback = first_part(node.field("arguments"))
    return (
        callback is not None and kind(callback.child(0)) == "async" and "await " in text(callback)
    )


@RULES.flags("unthrown-error", "expression_statement")
def _unthrown_error(node: SgNode) -> bool:
    in_callback = kind((node.parent() or node).parent()) in ("arrow_function", "try_statement")
    return text(first_part(node), "constructor").endswith("Error") and not in_callback


@RULES.flags("uncalled-matcher", "expression_statement")
def _uncalled_matcher(node: SgNode) -> bool:
    """`expect(x).toBeTruthy;` passes whatever `x` is. Chai's `.to.be.true` is no call."""
    matcher = text(first_part(node), "property")
    return bool(re.match(r"to[A-Z]", matcher)) and node.text().startswith("expect(")


@RULES.flags("unused-comparison", "expression_statement", "suggestion")
def _unused_comparison(node: SgNode) -> bool:
    return text(first_part(node), "operator") in _EQUALITY


@RULES.finds("jump-in-finally", "finally_clause", "suggestion")
def _jump_in_finally(node: SgNode) -> list[SgNode]:
    return [one for one in parts(at(node, "body")) if one.kind() == "return_statement"]


# Rules on what a name is bound to.

_BLOCKS = "program statement_block"
_WRITES = "assignment_expression augmented_assignment_expression update_expression"


@RULES.finds("redeclared", _BLOCKS)
def _redeclared(block: SgNode) -> Iterator[SgNode]:
    return repeats((name.text(), name) for one in parts(block) for name in _declared(one))


@RULES.finds("redeclared", "program")
def _imported_twice(root: SgNode) -> Iterator[SgNode]:
    """Each `declare module` block has imports of its own, so only the file's are compared."""
    imports = (one for one in parts(root) if one.kind() == "import_statement")
    return repeats(
        (name.text(), name)
        for statement in imports
        for name in select(statement, "identifier")
        if at(name.parent(), "alias") in (None, name)
    )


@RULES.finds("const-assignment", "program")
def _const_assignment(root: SgNode) -> Iterator[SgNode]:
    scopes: dict[SgNode, dict[str, bool]] = {}
    for write in select(root, _WRITES):
        target = write.field("left") or write.field("argument")
        if not target or target.kind() != "identifier" or _is_using(write):
            continue
        for outer in write.ancestors():
            if outer not in scopes:
                scopes[outer] = _bindings(outer)
            if target.text() in scopes[outer]:
                yield from [write] if scopes[outer][target.text()] else []
                break


def _is_using(write: SgNode) -> bool:
    """TypeScript's grammar takes `using x = ...`, a declaration, for an assignment."""
    return kind(write.child(0)) == "using"


def _bindings(scope: SgNode) -> dict[str, bool]:
    """Each name that this node binds for the code inside it, and whether it is constant."""
    found: dict[str, bool] = {}
    if scope.kind() in _FUNCTIONS:
        for hoisted in select(scope, "variable_declaration"):
            found |= {n.text(): False for one in parts(hoisted) for n in _bound(at(one, "name"))}
    if scope.kind() in (*_FUNCTIONS, "catch_clause", "for_in_statement"):
        pattern = scope.field("parameters") or scope.field("parameter") or scope.field("left")
        found |= {name.text(): False for name in _bound(pattern)}
    statements = parts(scope)
    if scope.kind() == "switch_body":
        statements = [statement for case in statements for statement in parts(case)]
    for statement in statements:
        is_constant = text(statement.field("declaration") or statement, "kind") == "const"
        found |= {name.text(): is_constant for name in _declared(statement)}
        if kind(statement).endswith(("function_declaration", "class_declaration")):
            found[text(statement, "name")] = False
    return found


def _declared(statement: SgNode) -> Iterator[SgNode]:
    """The names of a `let` or `const`, exported or not."""
    declaration = statement.field("declaration") or statement
    if declaration.kind() == "lexical_declaration":
        for declarator in parts(declaration):
            yield from _bound(declarator.field("name"))


def _bound(pattern: SgNode | None) -> Iterator[SgNode]:
    """The names that a declaration's left side, or a parameter list, binds."""
    stack = [pattern]
    while stack:
        if not (node := stack.pop()):
            continue
        if node.kind() in ("identifier", "shorthand_property_identifier_pattern"):
            yield node
        elif node.kind() == "pair_pattern":
            stack.append(node.field("value"))
        else:
            inner = node.field("pattern") or node.field("left")
            stack += [inner] if inner else reversed(parts(node))


# The rule on names that a module uses and nothing defines.

_UNDEFINED = "undefined-name"

_GLOBALS = frozenset(Path(__file__).with_name("javascript_globals.txt").read_text().split())
# Globals of platforms and frameworks tend to start with a capital or with one of these prefixes.
_OWN_NAME = re.compile(r"(?!use[A-Z]|define[A-Z]|webkit|moz|ms[A-Z])[a-z]\w*")
_COMPONENT = re.compile(r"[A-Z]\w*[a-z]\w*")
_TAGS = ("jsx_opening_element", "jsx_self_closing_element", "jsx_closing_element")
_IS_MODULE = re.compile(r"^(?:import|export) |\brequire\(", re.M)
_GLOBALS_COMMENT = re.compile(r"/\* ?globals? ([^*]*+)")
_MADE_GLOBAL = re.compile(r"\b(?:class |(?:global|globalThis|window|self)\.)(\w+)")
_MAX_NAMES = 3
"""A file with more undefined names than this probably gets them from outside."""

# Where an identifier is a plain read of a value. Anywhere else it may be a binding.
_READ_IN = {
    *("arguments", "array", "await_expression", "binary_expression", "call_expression"),
    *("member_expression", "subscript_expression", "ternary_expression", "template_substitution"),
    *("return_statement", "spread_element", "pair", "jsx_expression", "throw_statement"),
    *("augmented_assignment_expression", "update_expression", "parenthesized_expression"),
    *("expression_statement", "non_null_expression", "as_expression"),
}
_READ_AS = {
    "variable_declarator": "value",
    "assignment_expression": "right",
    "for_in_statement": "right",
    "arrow_function": "body",
}
_MAY_PROVIDE = ("*.d.ts", "*eslint*", "*.config.*", "*.html", "package.json", "*setup*", "*global*")
_PROVIDES = re.compile(
    r"(?:\b(?:var|let|const|function|namespace) "
    r"|\b(?:global\w*|window)\.|^[\"']?(?=\w+[\"']?:))(\w+)"
)
_SCRIPTS = ("*.js", "*.jsx", "*.mjs", "*.ts", "*.tsx")
_MAX_USERS = 20


@RULES.finds(_UNDEFINED, "program")
def _undefined(root: SgNode) -> Iterator[SgNode]:
    """A name that is bound anywhere in the file, or probed with `typeof`, counts as defined."""
    code = root.text()
    if not _IS_MODULE.search(code):
        return
    uses = defaultdict(list)
    kinds = "identifier shorthand_property_identifier shorthand_property_identifier_pattern"
    for node in select(root, kinds):
        uses[node.text()].append(node)
    known = {*re.findall(r"\w+", " ".join(_GLOBALS_COMMENT.findall(code))), *_GLOBALS}
    known.update(_MADE_GLOBAL.findall(code))
    for name, nodes in uses.items():
        if name in known:
            continue
        if _OWN_NAME.fullmatch(name) and all(map(_is_read, nodes)):
            yield nodes[0]
        elif _COMPONENT.fullmatch(name) and all(kind(node.parent()) in _TAGS for node in nodes):
            # Vue looks a tag up among the components that are registered with it.
            yield from nodes[:1] if "vue" not in code else ()


def _is_read(name: SgNode) -> bool:
    holder = name.parent()
    if holder is None or name.kind() == "shorthand_property_identifier_pattern":
        return False
    if holder.kind() in _READ_AS:
        return holder.field(_READ_AS[holder.kind()]) == name
    is_negated = text(holder, "operator") in ("!", "-")
    return kind(holder) in (*_READ_IN, "object") or is_negated


async def _without_globals(side: Side, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Leave out the names that the project provides everywhere."""
    names = {diagnostic.detail for diagnostic in diagnostics if diagnostic.code == _UNDEFINED}
    if names and side.name == "head":
        names -= await _project_globals(side, names)
        names -= await _assumed_globals(replace(side, name="base"), names)
    counts = Counter(diagnostic.path for diagnostic in diagnostics if diagnostic.code == _UNDEFINED)
    return [
        _graded(diagnostic, counts[diagnostic.path])
        if diagnostic.code == _UNDEFINED
        else diagnostic
        for diagnostic in diagnostics
        if diagnostic.code != _UNDEFINED or diagnostic.detail in names
    ]


def _graded(diagnostic: Diagnostic, in_file: int) -> Diagnostic:
    """Test runners and their plugins add globals of their own."""
    severity = (
        "suggestion" if is_test(diagnostic.path) or in_file > _MAX_NAMES else diagnostic.severity
    )
    return replace(diagnostic, subject=diagnostic.detail, severity=severity)


async def _project_globals(side: Side, names: set[str]) -> set[str]:
    found = await side.repo.grep(side.commit, names, globs=_MAY_PROVIDE, word=True, limit=5000)
    lines = (match.text.strip() for match in found)
    return {name for line in lines for name in _PROVIDES.findall(line)}


async def _assumed_globals(base: Side, names: set[str]) -> set[str]:
    """The names that several files already use without defining them."""
    found = await base.repo.grep(base.commit, names, globs=_SCRIPTS, word=True)
    users = await base.open(list(dict.fromkeys(match.path for match in found))[:_MAX_USERS])
    counts = Counter(
        diagnostic.detail
        for diagnostic in await _scan_files(base, users)
        if diagnostic.code == _UNDEFINED
    )
    return {name for name, count in counts.items() if count > 1}


_HAS_GLOBALS = re.compile(r"eslint-env|<reference |eslint-disable .{0,200}no-undef")
_FILE_DIRECTIVE = re.compile(r"/\* ?eslint-disable ?\*/")


def _disables(source: Source, code: str) -> bool:
    if code == _UNDEFINED and _HAS_GLOBALS.search(source.text):
        return True
    return code != SYNTAX and bool(_FILE_DIRECTIVE.search(source.text))


def _check(source: Source) -> Iterator[Diagnostic]:
    return RULES.check(source)


_scan_files = file_by_file(_check)


async def _scan(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
    return await _without_globals(side, await _scan_files(side, sources))


ANALYZER = Analyzer(
    "javascript",
    reads=lambda source: source.language in _LANGUAGES,
    scan=_scan,
    codes=RULES.codes,
    waives=comment_waiver(
        r"(?:es|ox)lint-disable-(?:next-)?line|-lint-ignore|biome-ignore|@ts-(?:ig|ex)"
    ),
    disables=_disables,
)
