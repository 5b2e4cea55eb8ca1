"""Python files that do not parse because they are templates, such as a project generator's."""

import re
from collections.abc import Mapping
from dataclasses import replace

from reviewers.analyzers.analyzer import SYNTAX, Diagnostic, Source
from reviewers.source.python_outline import STRING

_STRING_OR_COMMENT = re.compile(rf"{STRING}|#.*+")
_WHOLE_TAG = re.compile(r"\{\{[^{}:]*+\}\}|\{%[^%]*+%\}|<%[^%]*+%>")


def explain_error(text: str, line: int) -> bool:
    """Whether this line or the one above has a template tag, outside strings and comments."""
    code = _STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text)
    return any(map(_WHOLE_TAG.search, code.split("\n")[max(line - 2, 0) : line]))


def blocking_if_it_parsed(diagnostic: Diagnostic, before: Mapping[str, Source]) -> Diagnostic:
    """A syntax error is new in a file of the base only if that parsed, and so was no template."""
    if diagnostic.code == SYNTAX and not diagnostic.subject and diagnostic.path in before:
        return replace(diagnostic, severity="important")
    return diagnostic
