"""Files that do not parse because they are templates, such as a Helm chart's."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from reviewers.analyzers.analyzer import SYNTAX, Diagnostic, Scan, Side, Source
from reviewers.analyzers.execution import compute

# Template tags of Helm, Jinja, ERB and the like, but not a workflow's `${{ }}` or `{{"key":`.
_TAG = r"""(?:(?<!\$)\{\{(?!\s*+(?:"[^"\n]*+")?:)|\{%|<%)"""
_TAG_ANYWHERE = re.compile(_TAG)
_TAG_AT_LINE_START = re.compile(rf"^[ \t]*+(?:{_TAG}|[#%](?:if|for)\b)", re.M)
_QUOTED = re.compile(r""""(?>[^"\\]|\\.)*+"?|'[^']*+'?""")
_TEMPLATE_PATH = re.compile(r"cookiecutter|\{\{|[._-](?:template|tmpl|tpl)\.\w+$", re.I)
_MAYBE_TEMPLATE = "template"
"""The subject of a syntax error that a tag elsewhere in the file may explain."""
_NOT_CODE = "@ & & "
"""Where a tag could stand, each format accepts this only in a string or a comment."""


def unquoted(line: str) -> str:
    """With its strings emptied, since what is in one explains no parse error."""
    return _QUOTED.sub('""', line)


def _has_tag_at(source: Source, line: int) -> bool:
    """Whether an unquoted template tag on this line or the one above explains a parse error."""
    near = (unquoted(source.line(number)) for number in (line - 1, line))
    return any(map(_TAG_ANYWHERE.search, near)) or is_named_as_template(source.path)


def is_named_as_template(path: str) -> bool:
    return bool(_TEMPLATE_PATH.search(path))


def has_tag_lines(source: Source) -> bool:
    """A template tag that starts a line, such as an `if`, can cause an error anywhere below."""
    return bool(_TAG_AT_LINE_START.search(source.text))


def unless_explained(source: Source, error: Diagnostic) -> list[Diagnostic]:
    """An analyzer that reports its syntax errors so must regrade with `without_templates`."""
    if _has_tag_at(source, error.line):
        return []
    return [replace(error, subject=_MAYBE_TEMPLATE) if has_tag_lines(source) else error]


async def without_templates(
    scan: Scan,
    head: Side,
    diagnostics: Sequence[Diagnostic],
    now: Mapping[str, Source],
    before: Mapping[str, Source],
) -> list[Diagnostic]:
    """Tags explain nothing if none is new, and the file parsed with all of them in strings."""
    doubtful = {one.path for one in diagnostics if one.subject == _MAYBE_TEMPLATE}
    if not doubtful:
        return list(diagnostics)
    probes = await compute(
        lambda: [
            _with_tags_spoiled(path, before[path])
            for path in sorted(doubtful & before.keys())
            if _tagged_lines(now[path]) <= _tagged_lines(before[path])
        ]
    )
    errors = {it.path for it in await scan(replace(head, name="base"), probes) if it.code == SYNTAX}
    plain = {probe.path for probe in probes} - errors
    return [one for one in diagnostics if one.subject != _MAYBE_TEMPLATE or one.path in plain]


def _tagged_lines(source: Source) -> Counter[str]:
    return Counter(
        line
        for line in source.lines
        if _TAG_ANYWHERE.search(line) or _TAG_AT_LINE_START.match(line)
    )


def _with_tags_spoiled(path: str, source: Source) -> Source:
    """A tag can parse by accident: to YAML, `{{ a }}` is a mapping, and to bash a command."""
    return Source(
        path, f"{source.blob} spoiled", _TAG_ANYWHERE.sub(_NOT_CODE, source.text).encode()
    )
