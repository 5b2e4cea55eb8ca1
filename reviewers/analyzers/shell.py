"""Shell scripts: lines that do something other than what they say."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import partial

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import SYNTAX, Analyzer, Diagnostic, Side, Source, comment_waiver
from reviewers.analyzers.execution import cached_by_blob, check_each, run_tool
from reviewers.analyzers.templated import unless_explained, without_templates
from reviewers.analyzers.tree_rules import Rules, kind, parts, text
from reviewers.source.paths import is_meant_to_be_broken
from reviewers.source.syntax import line_of, select

RULES = Rules()

_READERS = ("awk", "cat", "cut", "envsubst", "grep", "head", "jq", "sed", "sort", "tail", "uniq")
_RESERVED = ("then", "elif", "else", "fi", "do", "done", "in", "esac", "}", "]]")
_UNGUARDED = re.compile(r'"?\$(?:\w+|\{\w+\})"?/"?\*?"?')
_NOUNSET = re.compile(r"^(?:#!.*|[ \t]*set) -(?:[a-z]*u|o nounset)", re.M)
_OTHER_SHEBANG = re.compile(r"#!(?!.{0,80}\b(?:ba|da)?sh\b)")
# With -n, bash reads a script and runs none of it. One that a signal ends has confirmed nothing.
_PARSE_ONLY = (
    'for script in *; do "$0" --norc -O extglob -n "$script" 2>&1; [ $? -le 128 ] || exit 1; done'
)
_BASH_ERROR = re.compile(r"^(\d+): line (\d+): (?!warning)(.*?)(?: on line \d+)?$", re.M)


def _is_single(test: SgNode) -> bool:
    return kind(test.child(0)) == "["


@RULES.flags("spaced-assignment", "command")
def _spaced_assignment(command: SgNode) -> object:
    name = text(command, "name")
    is_command = name in ("echo", "printf", "test", "tr", "expr", "grep", "column", "sed", "yes")
    return text(command, "argument") == "=" and name.isidentifier() and not is_command


@RULES.flags("spaced-assignment", "declaration_command")
def _spaced_declaration(command: SgNode) -> object:
    return re.match(r"\w+ (?:-\w+ )?\w+ = ", command.text())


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


@RULES.finds(SYNTAX, "program")
def _stray_reserved_word(script: SgNode) -> list[SgNode]:
    """The grammar takes it for a command. One is enough, since bash then reads the whole file."""
    return [name for name in select(script, "command_name") if name.text() in _RESERVED][:1]


def _possible_syntax_error(source: Source, root: SgNode, error: SgNode) -> list[Diagnostic]:
    return [Diagnostic(source.path, min(line_of(error), len(source.lines)), SYNTAX, "important")]


def _check(source: Source) -> list[Diagnostic]:
    exempt = {
        SYNTAX: is_meant_to_be_broken(source.path),
        "unguarded-removal": _NOUNSET.search(source.text),
    }
    return [
        diagnostic
        for diagnostic in RULES.check(source, _possible_syntax_error)
        if not exempt.get(diagnostic.code)
    ]


async def _scan(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
    """The grammar rejects much valid code, so a syntax error counts only if bash confirms it."""
    diagnostics = [
        diagnostic for found in await check_each(_check, sources) for diagnostic in found
    ]
    unconfirmed = [diagnostic for diagnostic in diagnostics if diagnostic.code == SYNTAX]
    diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic.code != SYNTAX]
    if not unconfirmed or not (bash := shutil.which("bash", path=os.defpath)):
        return diagnostics
    by_path = {source.path: source for source in sources}
    copies = {
        str(index): by_path[diagnostic.path].text for index, diagnostic in enumerate(unconfirmed)
    }
    output = await run_tool([bash, "--norc", "-c", _PARSE_ONLY, bash], copies)
    errors = _BASH_ERROR.findall(output.decode(errors="replace"))
    for index, (line, problem) in {name: rest for name, *rest in reversed(errors)}.items():
        candidate = unconfirmed[int(index)]
        line = candidate.line if "end of file" in problem else int(line)
        error = Diagnostic(candidate.path, line, SYNTAX, "important", problem.replace("`", "'"))
        diagnostics += unless_explained(by_path[candidate.path], error)
    return diagnostics


_cached_scan = cached_by_blob(_scan)

ANALYZER = Analyzer(
    "shell",
    reads=lambda source: source.language == "bash" and not _OTHER_SHEBANG.match(source.text),
    scan=_cached_scan,
    codes=RULES.codes,
    regrade=partial(without_templates, _cached_scan),
    waives=comment_waiver(r"# ?shellcheck disable"),
)
