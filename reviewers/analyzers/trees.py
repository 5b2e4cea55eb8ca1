"""Rules over a syntax tree, all applied in one walk."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import Alarm, AnalyzerError, Source
from reviewers.analyzers.brackets import syntax_alarm
from reviewers.source.syntax import first_error, line_of, parse, select
from reviewers.types.findings import Severity

Test = Callable[[SgNode], object]
Search = Callable[[SgNode], Iterable[SgNode]]
OnError = Callable[[Source, SgNode, SgNode], Iterable[Alarm]]

_SECONDS_A_FILE = 20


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

    def check(self, source: Source, on_error: OnError = syntax_alarm) -> Iterator[Alarm]:
        assert source.language
        root, deadline = source.tree(), time.thread_time() + _SECONDS_A_FILE
        if error := first_error(root):
            yield from on_error(source, root, error)
        for node in select(root, self._kinds(source.language)):
            if time.thread_time() > deadline:
                raise AnalyzerError(f"did not finish {source.path} in {_SECONDS_A_FILE} seconds")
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
