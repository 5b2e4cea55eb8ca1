"""Focused tests, which make the runner skip all the others and still pass."""

import re
from collections.abc import Iterator

from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Source, comment_waiver
from reviewers.analyzers.execution import file_by_file
from reviewers.analyzers.tree_rules import text
from reviewers.source.syntax import line_of, select

_JAVASCRIPT = (
    "call_expression",
    r"(?:it|test|describe|context|suite|specify|bench|Deno\.test|QUnit\.(?:test|module))"
    r"(?:\.[a-z]+){0,2}\.only\b|f(?:it|describe)(?:\.each\b|\(\s*['\"`])",
)
# For each language: the kind of node that is a call, and how a focused one starts.
_CALLS = {
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "go": ("call_expression", r'(?:ginkgo\.)?F(?:It|Describe|Context|When|Specify|Entry)\(\s*"'),
    "ruby": (
        "call",
        r"(?:RSpec\.)?(?:f(?:it|describe|context)[ (]['\"A-Z]"
        r"|(?:it|describe|context)[ (].{1,200}, (?::focus|focus: true)\)? do)",
    ),
    "python": ("decorator", r"@pytest\.mark\.only\b"),
}


def _check(source: Source) -> Iterator[Diagnostic]:
    assert source.language
    kinds, pattern = _CALLS[source.language]
    if re.search(pattern, source.text):
        calls = select(source.tree(), kinds)
        for line in {line_of(call) for call in calls if re.match(pattern, text(call))}:
            yield Diagnostic(source.path, line, "focused-test", "important")


ANALYZER = Analyzer(
    "focus",
    reads=lambda source: source.language in _CALLS,
    scan=file_by_file(_check),
    codes=lambda: ["focused-test"],
    waives=comment_waiver(r"no-(?:focused|only|exclusive)-tests|noFocusedTests|RSpec/Focus"),
)
