"""JSON, YAML and TOML files that parse only once a build has filled in `$NAME` or the like."""

import re
from collections.abc import Iterator
from itertools import count

from reviewers.analyzers.analyzer import SYNTAX, Diagnostic, Source
from reviewers.analyzers.execution import Check
from reviewers.analyzers.templated import unquoted

_NAME = (
    r"(?>\$\{\w(?>[^{}\n]|\{[^{}\n]*+\})*+\}|\$\([\w.-]++\)|\$\w++"
    r"|@[\w.-]++@|%\w++%|__[A-Z_]{1,80}__)"
)
_PLACEHOLDER = re.compile(_NAME)
_STARTS_VALUE = re.compile(r"(?:[:=-] |^[ \t]*)(?:\$\{?\w|@[\w.-]+@|%\w+%|__[A-Z_]+__)")
_WORD = rf"(?>{_NAME}|[\w./+-])++"
_WORD_OR_STRING = re.compile(rf'"(?>[^"\\\n]|\\.)*+"?|{_WORD}')
_OWN_LINE = re.compile(rf"^[ \t]*+{_NAME}++[ \t]*+(?:#.*)?$", re.M)
# Alone on its line, it may stand for any number of entries, or for part of one.
_FRAGMENT = re.compile(rf"[ \t]*+(?={_NAME}){_WORD}[ \t,]*+(?:#|$)")
# Their tools read them as they are, unless they belong to a project's template.
_NEVER_FILLED = re.compile(
    r"(?!.*(?i:templ|skel|scaffold))(?:\.github/workflows/|(?:.*/)?"
    r"(?:action\.ya?ml|package\.json|composer\.json|pyproject\.toml|Cargo\.toml)$)"
)


def despite_placeholders(check: Check, source: Source) -> Iterator[Diagnostic]:
    """A syntax error at a placeholder gives way to the first one that no value would mend."""
    for found in check(source):
        may_be_filled = found.code == SYNTAX and not _NEVER_FILLED.match(source.path)
        if may_be_filled and _STARTS_VALUE.search(unquoted(source.line(found.line))):
            errors = (it for it in check(_filled(source)) if it.code == SYNTAX)
            yield from (it for it in errors if not _is_beside_fragment(source, it.line))
        else:
            yield found


def _filled(source: Source) -> Source:
    """Lines keep their numbers. The values differ, since some are keys."""
    numbers = count()

    def string(word: re.Match[str]) -> str:
        stays = word[0].startswith('"') or not _PLACEHOLDER.search(word[0])
        return word[0] if stays else f'"_{next(numbers)}"'

    text = _OWN_LINE.sub("", source.text)
    if source.language == "yaml":
        text = _PLACEHOLDER.sub(lambda _: f"_{next(numbers)}", text)
    else:
        text = _WORD_OR_STRING.sub(string, text)
    return Source(source.path, f"{source.blob} filled", text.encode())


def _is_beside_fragment(source: Source, line: int) -> bool:
    above, below = reversed(source.lines[: line - 1]), source.lines[line:]
    nearest = (next(filter(str.strip, side), "") for side in (above, below))
    return any(map(_FRAGMENT.match, (source.line(line), *nearest)))
