"""JavaScript and TypeScript: what a name is bound to, within one file."""

from collections.abc import Iterator

from ast_grep_py import SgNode

from reviewers.analyzers.trees import Rules, at, kind, parts, repeats, text
from reviewers.source.syntax import select

RULES = Rules()

FUNCTIONS = (
    *("arrow_function", "function_declaration", "function_expression", "method_definition"),
    *("generator_function", "generator_function_declaration"),
)
_BLOCKS = "program statement_block"
_WRITES = "assignment_expression augmented_assignment_expression update_expression"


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


def _declared(statement: SgNode) -> Iterator[SgNode]:
    """The names of a `let` or `const`, exported or not."""
    declaration = statement.field("declaration") or statement
    if declaration.kind() == "lexical_declaration":
        for declarator in parts(declaration):
            yield from _bound(declarator.field("name"))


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
    if scope.kind() in FUNCTIONS:
        for hoisted in select(scope, "variable_declaration"):
            found |= {n.text(): False for one in parts(hoisted) for n in _bound(at(one, "name"))}
    if scope.kind() in (*FUNCTIONS, "catch_clause", "for_in_statement"):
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
