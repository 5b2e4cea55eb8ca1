"""Rules that Go and JavaScript share."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ast_grep_py import SgNode

from reviewers.analyzers.tree_rules import Rules, at, first_part, kind, parts, repeats, text

RULES = Rules()

LITERALS = ("string", "number", "interpreted_string_literal", "int_literal", "rune_literal")
_EFFECTS = re.compile(r"[\w)\]]\(|\+\+|--|<-|\b(?:await|yield|new)\b")
_JUMPS = ("return_statement", "throw_statement", "break_statement", "continue_statement")
_ACTIONS = ("expression_statement", "assignment_statement", "if_statement", "defer_statement")


def _is_pure(code: str) -> bool:
    """Whether it gives the same value each time, as far as its text shows."""
    return not _EFFECTS.search(code)


def _has_equal_sides(node: SgNode) -> bool:
    """Compares lengths first, since the left side of a long chain contains the whole chain."""
    spans = [side.range() for side in (node.field("left"), node.field("right")) if side]
    if len({span.end.index - span.start.index for span in spans}) != 1:
        return False
    return text(node, "left") == text(node, "right") and _is_pure(text(node, "left"))


@RULES.flags("identical-operands", "binary_expression")
def _identical_operands(node: SgNode) -> bool:
    operator = text(node, "operator")
    if operator not in ("==", "===", "!=", "!==", "<", ">", "<=", ">="):
        return False
    # Comparing a value with itself for equality is also the old test for NaN.
    is_nan_test = operator[0] in "!=" and kind(node, "left") == "identifier"
    is_constant = kind(node, "left") in (*LITERALS, "true", "false")
    return (
        _has_equal_sides(node)
        and not is_constant
        and not is_nan_test
        and kind(node.parent()) not in ("arguments", "argument_list")
    )


@RULES.flags("repeated-operand", "binary_expression", "suggestion")
def _repeated_operand(node: SgNode) -> bool:
    is_logical = text(node, "operator") in ("&&", "||")
    return is_logical and _has_equal_sides(node) and kind(node.parent()) != "jsx_expression"


@RULES.flags("impossible-condition", "binary_expression")
def _impossible_condition(node: SgNode) -> bool:
    """`x != 1 || x != 2` is always true, and `x == 1 && x == 2` never."""
    wanted = {"||": ("!=", "!=="), "&&": ("==", "===")}.get(text(node, "operator"))
    if not wanted:
        return False
    one, other = at(node, "left"), at(node, "right")
    return (
        all(text(side, "operator") in wanted for side in (one, other))
        and kind(one, "right") == kind(other, "right") in LITERALS
        and text(one, "right").strip("'\"") != text(other, "right").strip("'\"")
        and text(one, "left") == text(other, "left")
        and _is_pure(text(one, "left"))
    )


@RULES.finds("duplicate-condition", "if_statement")
def _duplicate_condition(node: SgNode) -> Iterator[SgNode]:
    if kind(node.parent()) in ("if_statement", "else_clause"):
        return
    conditions: list[tuple[str, SgNode]] = []
    branch: SgNode | None = node
    while branch and branch.kind() == "if_statement":
        condition = branch.field("condition")
        if branch.field("initializer") or not _is_pure(text(condition)):
            yield from repeats(conditions)
            conditions = []
        if condition and _is_pure(condition.text()):
            conditions.append((condition.text(), condition))
        branch = branch.field("alternative")
        if kind(branch) == "else_clause":
            branch = first_part(branch)
    yield from repeats(conditions)


@RULES.finds("duplicate-case", "switch_body expression_switch_statement")
def _duplicate_case(node: SgNode) -> Iterator[SgNode]:
    labels = []
    for case in parts(node):
        if case.kind().endswith("_case") and (value := case.field("value")):
            labels += parts(value) if value.kind() == "expression_list" else [value]
    return repeats((label.text(), label) for label in labels if _is_pure(label.text()))


@RULES.finds("unreachable", "statement_block switch_case statement_list", "suggestion")
def _unreachable(node: SgNode) -> Iterator[SgNode]:
    for statement, following in pairwise(parts(node)):
        if statement.kind() in _JUMPS and following.kind() in _ACTIONS:
            yield following


@RULES.flags("loop-direction", "for_statement for_clause")
def _loop_direction(node: SgNode) -> bool:
    step = re.fullmatch(r"(\w+)(\+\+|--)", text(node, "increment") or text(node, "update"))
    bound = re.fullmatch(r"(\w+) ?([<>])=? ?[\w.()]+;?", text(node, "condition"))
    if not (step and bound and step[1] == bound[1]):
        return False
    # An unsigned counter may run until it wraps around.
    if step[2] == "--":
        return bound[2] == "<" and text(node, "initializer").rstrip(";").endswith("= 0")
    return bound[2] == ">" and "uint" not in text(node, "initializer")
