"""Shell scripts: lines that do something other than what they say."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import SYNTAX, Alarm, Analyzer, Source, comment_waiver
from reviewers.analyzers.running import file_by_file
from reviewers.analyzers.trees import Rules, kind, parts, text

RULES = Rules()

_PAIRS = {"if": "fi", "do": "done", "case": "esac"}
_READERS = ("awk", "cat", "cut", "envsubst", "grep", "head", "jq", "sed", "sort", "tail", "uniq")
_UNGUARDED = re.compile(r'"?\$(?:\w+|\{\w+\})"?/"?\*?"?')
_NOUNSET = re.compile(r"^(?:#!.*|[ \t]*set) -(?:[a-z]*u|o nounset)", re.M)
_FOREIGN = re.compile(r"\A#!.{0,40}(?:zsh|ksh|fish|csh)|\{%|\{\{ ?[.a-z-]")


def _is_single(test: SgNode) -> bool:
    return kind(test.child(0)) == "["


@RULES.flags("spaced-assignment", "command")
def _spaced_assignment(command: SgNode) -> object:
    name = text(command, "name")
    is_command = name in ("echo", "printf", "test", "tr", "expr", "grep", "column", "sed", "yes")
    return text(command, "argument") == "=" and name.isidentifier() and not is_command


@RULES.flags("dollar-assignment", "command")
def _dollar_assignment(command: SgNode) -> object:
    return re.match(r"\$[A-Za-z_]\w*=", text(command, "name"))


@RULES.flags("test-spacing", "test_command")
def _test_spacing(test: SgNode) -> object:
    return re.search(r"^\[[^\s\[]|[\"\w]\]$", test.text()) and _is_single(test)


@RULES.flags("constant-test", "test_command")
def _constant_test(test: SgNode) -> bool:
    """`[ $a=$b ]` tests one word, which is never empty."""
    words = parts(test)
    if len(words) != 1 or words[0].kind() != "concatenation":
        return False
    return any(one.kind() == "word" and re.match("!?=", one.text()) for one in parts(words[0]))


@RULES.flags("test-operator", "test_command")
def _test_operator(test: SgNode) -> bool:
    """Between single brackets these end the command, or redirect it."""
    operators = {text(one, "operator") for one in parts(test)}
    return (
        _is_single(test) and bool(operators & {"&&", "||", "<", ">"}) and "]" not in text(test)[:-1]
    )


@RULES.flags("truncated-input", "redirected_statement")
def _truncated_input(statement: SgNode) -> bool:
    first = statement.field("body")
    while kind(first) == "pipeline":
        first = parts(first)[0]
    if not first or text(first, "name") not in _READERS:
        return False
    read = [one.text() for one in first.field_children("argument")[-1:]]
    return any(
        kind(redirect.child(0)) == ">" and text(redirect, "destination") in read
        for redirect in statement.field_children("redirect")
    ) and not read[0].startswith("/dev/")


@RULES.flags("unguarded-removal", "command", "suggestion")
def _unguarded_removal(command: SgNode) -> bool:
    if text(command, "name") != "rm":
        return False
    words = [word.text() for word in command.field_children("argument")]
    is_recursive = any(re.fullmatch(r"-[a-z]{0,4}[rR][a-z]{0,4}", word) for word in words)
    return is_recursive and any(map(_UNGUARDED.fullmatch, words))


def _check(source: Source) -> Iterator[Alarm]:
    excused = {
        SYNTAX: _FOREIGN.search(source.text),
        "unguarded-removal": _NOUNSET.search(source.text),
    }
    for alarm in RULES.check(source, _PAIRS):
        # The grammar trips over much that the shell accepts; only an open block is worth a word.
        if not excused.get(alarm.code) and alarm.detail:
            yield alarm


ANALYZER = Analyzer(
    "shell",
    reads=lambda source: source.language == "bash",
    scan=file_by_file(_check),
    waives=comment_waiver(r"# ?shellcheck disable"),
)
