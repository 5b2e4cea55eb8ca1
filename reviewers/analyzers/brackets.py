"""The parse errors that are certain. A grammar lags its language, so most of its errors are not.

No new syntax leaves a bracket or an operator open, though.
"""

import re
from collections import Counter
from collections.abc import Iterator

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import SYNTAX, Alarm, Source
from reviewers.analyzers.paths import is_meant_to_be_broken
from reviewers.source.syntax import line_of

_PAIRS = {"(": ")", "[": "]", "{": "}"}
_SKIPPED = r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_GO_TOKEN = re.compile(rf"{_SKIPPED}|`[^`]*+`?|(?P<bracket>[][(){{}}])")
_TOKEN = re.compile(rf"{_SKIPPED}|`(?s:\\.|[^`\\])*+`?|\\.|(?P<bracket>[][(){{}}])")
_NO_OPERAND = re.compile(r"\w (?::?=|[-+*/]|===?|&&|\|\|) *+[;)]")


def syntax_alarm(source: Source, root: SgNode, error: SgNode) -> Iterator[Alarm]:
    if is_meant_to_be_broken(source.path) or "<%" in source.line(line_of(error)):
        return
    # Go's tokens are simple. For JavaScript, a scan and the parser each err, so both must agree.
    is_go = source.language == "go"
    lone = _lone_bracket(source.text, _GO_TOKEN if is_go else _TOKEN)
    if lone and (is_go or _is_uneven(root)):
        yield Alarm(source.path, source.line_at(lone.start()), SYNTAX, "important", lone[0])
    elif _NO_OPERAND.search(re.sub(_SKIPPED, "_", source.line(line_of(error)))):
        yield Alarm(source.path, line_of(error), SYNTAX, "important")


def _lone_bracket(text: str, tokens: re.Pattern[str]) -> re.Match[str] | None:
    opened: list[re.Match[str]] = []
    for token in tokens.finditer(text):
        if token["bracket"] in _PAIRS:
            opened.append(token)
        elif token["bracket"]:
            if not opened or _PAIRS[opened[-1][0]] != token[0]:
                return opened[-1] if opened and opened[-1][0] != "{" else token
            opened.pop()
    return opened[-1] if opened else None


def _is_uneven(root: SgNode) -> bool:
    counts, stack = Counter[str](), [root]
    while stack:
        stack += (children := (node := stack.pop()).children())
        if not children and not node.is_named():
            counts[node.text().removeprefix("$")] += 1
    return any(counts[opener] != counts[closer] for opener, closer in _PAIRS.items())
