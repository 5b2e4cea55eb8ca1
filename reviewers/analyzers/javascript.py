"""JavaScript and TypeScript: defects that show without types."""

import re
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from reviewers.analyzers import javascript_names, javascript_undefined, logic
from reviewers.analyzers.analyzer import SYNTAX, Alarm, Analyzer, Side, Source, comment_waiver
from reviewers.analyzers.logic import LITERALS
from reviewers.analyzers.running import file_by_file
from reviewers.analyzers.trees import Rules, at, kind, parts, repeats, text

LANGUAGES = ("javascript", "typescript", "tsx")
RULES = Rules(logic.RULES, javascript_names.RULES, javascript_undefined.RULES)

_EQUALITY = ("==", "===", "!=", "!==")
_TYPES = "undefined object boolean number string function symbol bigint unknown"
_CONDITIONALS = "if_statement while_statement ternary_expression"
_HAS_GLOBALS = re.compile(r"eslint-env|<reference |eslint-disable .{0,200}no-undef")
_FILE_DIRECTIVE = re.compile(r"/\* ?eslint-disable ?\*/")


def _operands(node: SgNode) -> list[SgNode]:
    return parts(node) if text(node, "operator") in _EQUALITY else []


def _condition(node: SgNode) -> SgNode | None:
    condition = node.field("condition")
    if node.kind() != "ternary_expression" and kind(condition) == "parenthesized_expression":
        return next(iter(parts(condition)), None)
    return condition


def _statement(node: SgNode) -> SgNode | None:
    return next(iter(parts(node)), None)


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
def _duplicate_key(node: SgNode) -> Iterator[SgNode]:
    return repeats((_key(member), member) for member in parts(node))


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
    outer = next((n for n in node.ancestors() if n.kind() in javascript_names.FUNCTIONS), None)
    return outer is not None and not any(part.kind() == "async" for part in outer.children())


@RULES.flags("async-foreach", "call_expression", "suggestion")
def _async_foreach(node: SgNode) -> bool:
    if text(node, "function", "property") != "forEach":
        return False
    callback = next(iter(parts(node.field("arguments"))), None)
    return (
        callback is not None and kind(callback.child(0)) == "async" and "await " in text(callback)
    )


@RULES.flags("unthrown-error", "expression_statement")
def _unthrown_error(node: SgNode) -> bool:
    in_callback = kind((node.parent() or node).parent()) in ("arrow_function", "try_statement")
    return text(_statement(node), "constructor").endswith("Error") and not in_callback


@RULES.flags("uncalled-matcher", "expression_statement")
def _uncalled_matcher(node: SgNode) -> bool:
    """`expect(x).toBeTruthy;` passes whatever `x` is. Chai's `.to.be.true` is no call."""
    matcher = text(_statement(node), "property")
    return bool(re.match(r"to[A-Z]", matcher)) and node.text().startswith("expect(")


@RULES.flags("unused-comparison", "expression_statement", "suggestion")
def _unused_comparison(node: SgNode) -> bool:
    return text(_statement(node), "operator") in _EQUALITY


@RULES.finds("jump-in-finally", "finally_clause", "suggestion")
def _jump_in_finally(node: SgNode) -> list[SgNode]:
    return [one for one in parts(at(node, "body")) if one.kind() == "return_statement"]


def _mutes(source: Source, alarm: Alarm) -> bool:
    if alarm.code == javascript_undefined.CODE and _HAS_GLOBALS.search(source.text):
        return True
    return alarm.code != SYNTAX and bool(_FILE_DIRECTIVE.search(source.text))


_scan_files = file_by_file(RULES.check)


async def _scan(side: Side, sources: Sequence[Source]) -> list[Alarm]:
    alarms = await _scan_files(side, sources)
    return await javascript_undefined.without_globals(side, alarms, _scan_files)


ANALYZER = Analyzer(
    "javascript",
    reads=lambda source: source.language in LANGUAGES,
    scan=_scan,
    waives=comment_waiver(
        r"(?:es|ox)lint-disable-(?:next-)?line|-lint-ignore|biome-ignore|@ts-(?:ig|ex)"
    ),
    mutes=_mutes,
)
