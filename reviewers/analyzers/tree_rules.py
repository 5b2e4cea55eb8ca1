"""Rules over a syntax tree, all applied in one walk, and helpers for writing them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from ast_grep_py import SgNode
from cachetools import cached

from reviewers.analyzers.analyzer import SYNTAX, Diagnostic, Source
from reviewers.source.paths import is_meant_to_be_broken
from reviewers.source.syntax import first_error, line_of, parse, select
from reviewers.types.findings import Severity

_PAIRS = {"(": ")", "[": "]", "{": "}"}
_SKIPPED = r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?>\\.|[^"\\\n])*+"?|'(?>\\.|[^'\\\n])*+'?"""
_GO_TOKEN = re.compile(rf"{_SKIPPED}|`[^`]*+`?|(?P<bracket>[][(){{}}])")
_TOKEN = re.compile(rf"{_SKIPPED}|`(?>\\[\s\S]|[^`\\])*+`?|\\.|(?P<bracket>[][(){{}}])")
_NO_OPERAND = re.compile(r"\w (?::?=|[-+*/]|===?|&&|\|\|) *+[;)]")


Test = Callable[[SgNode], object]
Search = Callable[[SgNode], Iterable[SgNode]]
OnError = Callable[[Source, SgNode, SgNode], Iterable[Diagnostic]]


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

    def check(self, source: Source, on_error: OnError | None = None) -> Iterator[Diagnostic]:
        assert source.language
        root = source.tree()
        if error := first_error(root):
            yield from (on_error or syntax_diagnostic)(source, root, error)
        # By span, since thousands of faults can have one parent.
        has_error = cached({}, key=_span)(first_error)
        for node in select(root, self._kinds(source.language)):
            for rule in self._by_kind[node.kind()]:
                for fault in rule.search(node):
                    # Around a parse error the tree may not be what the author wrote.
                    if not (error and has_error(node.parent() or node)):
                        quote = fault.text().partition("\n")[0]
                        yield Diagnostic(
                            source.path, line_of(fault), rule.code, rule.severity, quote
                        )

    def codes(self) -> set[str]:
        return {SYNTAX, *(rule.code for rules in self._by_kind.values() for rule in rules)}

    def _kinds(self, language: str) -> str:
        return " ".join(name for name in self._by_kind if _has_kind(language, name))


def _span(node: SgNode) -> tuple[int, int, str]:
    span = node.range()
    return span.start.index, span.end.index, node.kind()


@cache
def _has_kind(language: str, name: str) -> bool:
    try:
        select(parse(language, ""), name)
    except RuntimeError:
        return False
    return True


def syntax_diagnostic(source: Source, root: SgNode, error: SgNode) -> Iterator[Diagnostic]:
    """Reports only an unmatched bracket or a missing operand.

    A grammar lags its language, so other parse errors may be valid new syntax.
    """
    if is_meant_to_be_broken(source.path) or "<%" in source.line(line_of(error)):
        return
    # Go's tokens are simple. For JavaScript, the regex and the parser must agree.
    is_go = source.language == "go"
    bracket = _unmatched_bracket(source.text, _GO_TOKEN if is_go else _TOKEN)
    if bracket and (is_go or _is_unbalanced(root)):
        yield Diagnostic(
            source.path, source.line_at(bracket.start()), SYNTAX, "important", bracket[0]
        )
    elif _NO_OPERAND.search(re.sub(_SKIPPED, "_", source.line(line_of(error)))):
        yield Diagnostic(source.path, line_of(error), SYNTAX, "important")


def _unmatched_bracket(text: str, tokens: re.Pattern[str]) -> re.Match[str] | None:
    opened: list[re.Match[str]] = []
    for token in tokens.finditer(text):
        if token["bracket"] in _PAIRS:
            opened.append(token)
        elif token["bracket"]:
            if not opened or _PAIRS[opened[-1][0]] != token[0]:
                return opened[-1] if opened and opened[-1][0] != "{" else token
            opened.pop()
    return opened[-1] if opened else None


def _is_unbalanced(root: SgNode) -> bool:
    counts, stack = Counter[str](), [root]
    while stack:
        stack += (children := (node := stack.pop()).children())
        if not children and not node.is_named():
            counts[node.text().removeprefix("$")] += 1
    return any(counts[opener] != counts[closer] for opener, closer in _PAIRS.items())


def parts(node: SgNode | None) -> list[SgNode]:
    """The named children, without comments."""
    return [child for child in node.named_children() if child.kind() != "comment"] if node else []


def first_part(node: SgNode | None) -> SgNode | None:
    return next(iter(parts(node)), None)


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
    """Each node whose key is not empty and has occurred before."""
    seen = set()
    for key, node in keyed:
        if key in seen:
            yield node
        elif key:
            seen.add(key)
