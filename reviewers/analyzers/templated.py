"""Files that are not meant to parse until a template engine has filled them in."""

import re

from reviewers.analyzers.analyzer import Source

# Helm, Jinja, ERB and the like. `${{ }}` is a workflow's own.
_TAG = r"(?:(?<!\$)\{\{|\{%|<%)"
_ANYWHERE = re.compile(_TAG)
_OPENS_A_LINE = re.compile(rf"^[ \t]*+(?:{_TAG}|[#%](?:if|for)\b)", re.M)
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"?|'[^']*+'?""")
_PATH = re.compile(r"cookiecutter|\{\{|[._-](?:template|tmpl|tpl)\.\w+$", re.I)


def has_tag_at(source: Source, line: int) -> bool:
    """Whether a tag outside quotes, here or just above, explains a parse error."""
    near = (_QUOTED.sub("", source.line(number)) for number in (line - 1, line))
    return any(map(_ANYWHERE.search, near)) or bool(_PATH.search(source.path))


def has_tag_lines(source: Source) -> bool:
    """A tag on a line of its own, such as a condition, can cause an error anywhere below."""
    return bool(_OPENS_A_LINE.search(source.text))
