"""Python, one file at a time: syntax errors, and ruff's rules that mark defects."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from reviewers.analyzers.analyzer import SYNTAX, Analyzer, Diagnostic, Side, Source
from reviewers.analyzers.execution import cached_by_blob, compute, run_tool
from reviewers.analyzers.python import notebooks, tags
from reviewers.analyzers.python.deletions import without_early_deletions
from reviewers.analyzers.python.provided import without_provided
from reviewers.analyzers.templated import is_named_as_template
from reviewers.source.paths import is_meant_to_be_broken, is_test
from reviewers.types.findings import Severity
from reviewers.workers import Task, in_workers

_BLOCKING = (
    *("F821", "F822", "F823", "F50", "F52", "F601", "F631", "F632", "F634", "F70", "F901"),
    *("PLE", "B002", "B016", "B025", "RUF016"),
)
# These also fire on code that works.
_ADVISORY = (
    *("F504", "F522", "F523", "F602", "F811", "B006", "B012", "B015", "B017", "B018", "B020"),
    *("B023", "B032", "B033", "B035", "RUF006", "RUF008", "RUF009", "ASYNC210", "ASYNC251"),
    *("PLE0101", "PLE0237", "PLE0302", "PLE0303", "PLE0304", "PLE0305", "PLE0307", "PLE0308"),
    *("PLE0309", "PLE0604", "PLE0605", "PLE0643", "PLE0704", "PLE1205", "PLE1310", "PLE1519"),
    *("PLE1520", "PLE251"),
)
# Names that gettext, IPython and type checkers put among the built-ins.
_INJECTED = ("_", "ngettext", "get_ipython", "display", "reveal_type", "__IPYTHON__")
_OPTIONS = (
    *("check", "--isolated", "--no-cache", "--ignore-noqa", "--exit-zero"),
    *("--no-respect-gitignore", "--output-format=json", "--target-version=py315"),
    *(f"--select={','.join(_BLOCKING + _ADVISORY)}", f"--config=builtins={list(_INJECTED)}", "."),
)
_program = cache(find_ruff_bin)
_INDEX = re.compile(r"/module(\d+)")
_ABOUT_A_NAME = ("F821", "F822")
_PYTHON_2 = re.compile(r"`(?:unicode|basestring|long|xrange|raw_input|unichr|file|buffer|reload)`")
_ASKS_VERSION = re.compile(r"\bPY[23]\b|version_info")
_LINE_REFERENCE = re.compile(r" (?:from|on|at) line \d+")
_NOQA = r"noqa(?::[ \t]*(?P<codes>[A-Z]+\d+(?:[, \t]+[A-Z]+\d+)*))?"
_LINE_DIRECTIVE = re.compile(rf"#[ \t]*(?i:{_NOQA})")
_FILE_DIRECTIVE = re.compile(rf"^#[ \t]*(?:ruff|flake8)[ \t]*:[ \t]*(?i:{_NOQA})", re.M)
TYPE_IGNORE = re.compile(r"#[ \t]*(?:(?:type|ty|pyright|ruff): ?ignore|pylint: ?disable)")

# A line, a code and a message.
_Entry = tuple[int, str | None, str]


def python_text(source: Source) -> str:
    """As Python reads it, but with git's line numbers wherever the file has such lines."""
    return source.text.replace("\r", " " if "\n" in source.text else "\n")


async def _scan(side: Side, sources: Sequence[Source]) -> list[Diagnostic]:
    """A notebook that does not parse is read again without its commands, which hide the rest."""
    found = await _check(sources)
    errors = {one.path: one for one in found if one.code == SYNTAX}
    unparsed = [source for source in sources if source.path in errors]
    copies = await compute(lambda: list(filter(None, map(notebooks.without_commands, unparsed))))
    if not copies:
        return found
    again, paths = await _check(copies), {copy.path for copy in copies}
    parsed = sorted(paths - {one.path for one in again if one.code == SYNTAX})
    commands = (
        replace(errors[path], severity="suggestion", subject=notebooks.COMMAND) for path in parsed
    )
    return [*(one for one in found if one.path not in paths), *commands, *again]


async def _check(sources: Sequence[Source]) -> list[Diagnostic]:
    copies = await compute(
        lambda: {_copy_name(n, s): python_text(s) for n, s in enumerate(sources)}
    )
    output = await run_tool([_program(), *_OPTIONS], copies)
    entries = await compute(lambda: _by_file(output, sources))
    found = await in_workers(Task(it.path, _diagnostics, entries[it], it) for it in entries)
    return list(chain(*found))


def _by_file(output: bytes, sources: Sequence[Source]) -> dict[Source, list[_Entry]]:
    entries = defaultdict(list)
    for entry in json.loads(output):
        source = sources[int(_INDEX.findall(entry["filename"])[-1])]
        entries[source].append((entry["location"]["row"], entry["code"], entry["message"]))
    return entries


def _copy_name(index: int, source: Source) -> str:
    # Some rules are more lenient in `__init__.py`, so that name is kept.
    rest = "/__init__" if source.path.rpartition("/")[2].startswith("__init__.") else ""
    return f"module{index}{rest}.{'pyi' if source.path.endswith('.pyi') else 'py'}"


def _diagnostics(entries: Sequence[_Entry], source: Source) -> list[Diagnostic]:
    diagnostics, unparsed = [], False
    for row, code, message in entries:
        line, detail = min(row, len(source.lines)), _LINE_REFERENCE.sub("", message)
        if code and code[0].isupper():
            if not _is_idiom(source, line, code):
                diagnostics.append(_diagnostic(source, line, code, detail))
        elif not unparsed:
            unparsed = True
            if not (is_named_as_template(source.path) or is_meant_to_be_broken(source.path)):
                tagged = tags.explain_error(python_text(source), line)
                severity: Severity = "suggestion" if tagged else "important"
                diagnostics.append(Diagnostic(source.path, line, SYNTAX, severity, detail))
    return without_early_deletions(diagnostics, [source])


def _is_idiom(source: Source, line: int, code: str) -> bool:
    """Tests read a property to see it raise."""
    return code == "B018" and is_test(source.path) and "assert" not in source.line(line)


def _diagnostic(source: Source, line: int, code: str, detail: str) -> Diagnostic:
    subject = detail if code in _ABOUT_A_NAME else ""
    for_python_2 = code == "F821" and _PYTHON_2.search(detail) and _ASKS_VERSION.search(source.text)
    severity: Severity = "suggestion" if code.startswith(_ADVISORY) or for_python_2 else "important"
    return Diagnostic(source.path, line, code, severity, detail, subject)


def _covers(directive: re.Pattern[str], text: str, code: str) -> bool:
    return code != SYNTAX and any(
        not match["codes"] or code in match["codes"] for match in directive.finditer(text)
    )


def _waives(source: Source, diagnostic: Diagnostic) -> bool:
    line = source.line(diagnostic.line)
    if diagnostic.code in _ABOUT_A_NAME and TYPE_IGNORE.search(line):
        return True
    return _covers(_LINE_DIRECTIVE, line, diagnostic.code)


def _codes() -> list[str]:
    """Most are selected by a prefix, which only ruff can expand."""
    command = [_program(), "rule", "--all", "--output-format=json"]
    listed = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
    codes = (rule["code"] or "" for rule in json.loads(listed))
    return [SYNTAX, *(code for code in codes if code.startswith(_BLOCKING + _ADVISORY))]


_cached_scan = cached_by_blob(_scan)


async def _regrade(
    head: Side,
    diagnostics: Sequence[Diagnostic],
    now: Mapping[str, Source],
    before: Mapping[str, Source],
) -> list[Diagnostic]:
    graded = [notebooks.blocking_outside_notebooks(one, now, before) for one in diagnostics]
    graded = [tags.blocking_if_it_parsed(one, before) for one in graded]
    return await without_provided(_cached_scan, head, graded, now, before)


ANALYZER = Analyzer(
    "ruff",
    reads=lambda source: source.language == "python",
    scan=_cached_scan,
    codes=_codes,
    regrade=_regrade,
    waives=_waives,
    disables=lambda source, code: _covers(_FILE_DIRECTIVE, source.text, code),
)
