"""Notebooks saved as Python files, in which `%pip install` and `!ls` are commands to the host."""

import re
from collections.abc import Mapping
from dataclasses import replace

from reviewers.analyzers.analyzer import Diagnostic, Source

COMMAND = "command"
"""The subject of a syntax error that is only such a command."""

_HEADER = re.compile(r"# \w+ notebook source")
_COMMAND = re.compile(rb"^([ \t]*+)(?=[%!][A-Za-z]|![ ./])", re.M)


def is_notebook(source: Source, old: Source | None = None) -> bool:
    """An ordinary file cannot become one."""
    return all(_HEADER.match(one.text) for one in (source, old) if one)


def without_commands(source: Source) -> Source | None:
    """A copy with the same line numbers, if this is a notebook with commands."""
    if not is_notebook(source):
        return None
    data, count = _COMMAND.subn(rb"\1pass  # ", source.data)
    return replace(source, data=data) if count else None


def blocking_outside_notebooks(
    diagnostic: Diagnostic, now: Mapping[str, Source], before: Mapping[str, Source]
) -> Diagnostic:
    path = diagnostic.path
    if diagnostic.subject == COMMAND and not is_notebook(now[path], before.get(path)):
        return replace(diagnostic, severity="important")
    return diagnostic
