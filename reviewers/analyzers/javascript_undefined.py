"""JavaScript and TypeScript: names that a module uses and nothing defines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import Alarm, Scan, Side
from reviewers.analyzers.paths import is_test
from reviewers.analyzers.trees import Rules, kind, text
from reviewers.source.syntax import select

RULES = Rules()
CODE = "undefined-name"

_GLOBALS = frozenset(Path(__file__).with_name("javascript_globals.txt").read_text().split())
# Capitals, and these prefixes, are how platforms and frameworks name what they provide.
_OWN_NAME = re.compile(r"(?!use[A-Z]|define[A-Z]|webkit|moz|ms[A-Z])[a-z]\w*")
_COMPONENT = re.compile(r"[A-Z]\w*[a-z]\w*")
_TAGS = ("jsx_opening_element", "jsx_self_closing_element", "jsx_closing_element")
_IS_MODULE = re.compile(r"^(?:import|export) |\brequire\(", re.M)
_GLOBALS_COMMENT = re.compile(r"/\* ?globals? ([^*]*+)")
_MADE_GLOBAL = re.compile(r"\b(?:class |(?:global|globalThis|window|self)\.)(\w+)")
_MAX_NAMES = 3
"""A file with more undefined names than this may get them from somewhere that we cannot see."""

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


def _is_read(name: SgNode) -> bool:
    holder = name.parent()
    if holder is None or name.kind() == "shorthand_property_identifier_pattern":
        return False
    if holder.kind() in _READ_AS:
        return holder.field(_READ_AS[holder.kind()]) == name
    is_negated = text(holder, "operator") in ("!", "-")
    return kind(holder) in (*_READ_IN, "object") or is_negated


@RULES.finds(CODE, "program")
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


async def without_globals(side: Side, alarms: Sequence[Alarm], scan: Scan) -> list[Alarm]:
    """Leave out the names that the project provides everywhere."""
    names = {alarm.detail for alarm in alarms if alarm.code == CODE}
    if names and side.name == "head":
        names -= await _declared(side, names)
        names -= await _taken_for_granted(replace(side, name="base"), names, scan)
    counts = Counter(alarm.path for alarm in alarms if alarm.code == CODE)
    return [
        _named(alarm, counts[alarm.path]) if alarm.code == CODE else alarm
        for alarm in alarms
        if alarm.code != CODE or alarm.detail in names
    ]


def _named(alarm: Alarm, in_file: int) -> Alarm:
    """Test runners and their plugins add globals of their own."""
    severity = "suggestion" if is_test(alarm.path) or in_file > _MAX_NAMES else alarm.severity
    return replace(alarm, subject=alarm.detail, severity=severity)


async def _declared(side: Side, names: set[str]) -> set[str]:
    found = await side.repo.grep(side.commit, names, globs=_MAY_PROVIDE, word=True, limit=5000)
    lines = (match.text.strip() for match in found)
    return {name for line in lines for name in _PROVIDES.findall(line)}


async def _taken_for_granted(base: Side, names: set[str], scan: Scan) -> set[str]:
    """The names that several files already use without defining them."""
    found = await base.repo.grep(base.commit, names, globs=_SCRIPTS, word=True)
    users = await base.open(list(dict.fromkeys(match.path for match in found))[:_MAX_USERS])
    counts = Counter(alarm.detail for alarm in await scan(base, users) if alarm.code == CODE)
    return {name for name, count in counts.items() if count > 1}
