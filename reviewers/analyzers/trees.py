"""Rules over a syntax tree, all applied in one walk."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import SYNTAX, Alarm, Source
from reviewers.analyzers.paths import is_meant_to_be_broken
from reviewers.findings import Severity
from reviewers.syntax import first_error, line_of, parse, select

Test = Callable[[SgNode], object]
Search = Callable[[SgNode], Iterable[SgNode]]

BRACKETS = {"(": ")", "[": "]", "{": "}", "${": "}"}
_NO_OPERAND = re.compile(r"\w (?::?=|[-+*/]|===?|&&|\|\|) *[;)]")


@dataclass(frozen=True, slots=True)
class _Rule:
    code: str
    severity: Severity
    search: Search


class Rules:
    def __init__(self, *inherited: "Rules") -> None:
        self._by_kind: defaultdict[str, list[_Rule]] = defaultdict(list)
        for other in inherited:
            for kind, rules in other._by_kind.items():
                self._by_kind[kind] += rules

    def finds(
        self, code: str, kinds: str, severity: Severity = "important"
    ) -> Callable[[Search], Search]:
        """Add a rule that is given each node of these kinds and yields the faulty ones in it."""

        def add(search: Search) -> Search:
            for kind in kinds.split():
                self._by_kind[kind].append(_Rule(code, severity, search))
            return search

        return add

    def flags(
        self, code: str, kinds: str, severity: Severity = "important"
    ) -> Callable[[Test], Test]:
        """Add a rule that is given each node of these kinds and says whether it is faulty."""

        def add(test: Test) -> Test:
            self.finds(code, kinds, severity)(lambda node: [node] if test(node) else [])
            return test

        return add

    def check(self, source: Source, pairs: Mapping[str, str] = BRACKETS) -> Iterator[Alarm]:
        """`pairs` are the tokens that open and close in the file's language."""
        assert source.language
        root = parse(source.language, source.text)
        if error := first_error(root):
            yield from _syntax_alarm(source, root, error, pairs)
        for node in select(root, self._kinds(source.language)):
            for rule in self._by_kind[node.kind()]:
                for fault in rule.search(node):
                    # Around a parse error the tree may not be what the author wrote.
                    if not (error and first_error(node.parent() or node)):
                        quote = fault.text().partition("\n")[0]
                        yield Alarm(source.path, line_of(fault), rule.code, rule.severity, quote)

    def _kinds(self, language: str) -> str:
        return " ".join(name for name in self._by_kind if _has_kind(language, name))


@cache
def _has_kind(language: str, name: str) -> bool:
    try:
        select(parse(language, ""), name)
    except RuntimeError:
        return False
    return True


def _syntax_alarm(
    source: Source, root: SgNode, error: SgNode, pairs: Mapping[str, str]
) -> Iterator[Alarm]:
    """A grammar can lag its language, but no new syntax leaves a bracket or an operator open."""
    if is_meant_to_be_broken(source.path):
        return
    tokens = Counter(n.kind() for n in walk(root) if not n.is_named() and n.text())
    opened = Counter[str]()
    for opener, closer in pairs.items():
        opened[closer] += tokens[opener]
    unpaired = [closer for closer, count in opened.items() if count != tokens[closer]]
    line = max(1, min(line_of(error), len(source.lines)))
    severity: Severity = (
        "important" if unpaired or _NO_OPERAND.search(source.line(line)) else "suggestion"
    )
    yield Alarm(source.path, line, SYNTAX, severity, "".join(unpaired[:1]))


def walk(root: SgNode) -> Iterator[SgNode]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children())


def parts(node: SgNode | None) -> list[SgNode]:
    """The named children, without comments."""
    return [child for child in node.named_children() if child.kind() != "comment"] if node else []


def text(node: SgNode | None, *fields: str) -> str:
    """The text at the end of a path of fields; empty if there is none."""
    found = at(node, *fields)
    return found.text() if found else ""


def kind(node: SgNode | None, *fields: str) -> str:
    found = at(node, *fields)
    return found.kind() if found else ""


def at(node: SgNode | None, *fields: str) -> SgNode | None:
    for field in fields:
        node = node.field(field) if node else None
    return node


def repeats(keyed: Iterable[tuple[str, SgNode]]) -> Iterator[SgNode]:
    """Each node whose key, unless empty, came before."""
    seen = set()
    for key, node in keyed:
        if key in seen:
            yield node
        elif key:
            seen.add(key)
