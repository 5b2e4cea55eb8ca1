"""Before 3.11.5, Python mismatches a possessive repeat of a group, unless the group is atomic.

Debian 12 has 3.11.2, where such a pattern would make an analyzer miss a defect without a word.
"""

import ast
import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(|\)(?:(?:[*+?]|\{[\d,]+\})\+)?", re.S)


def unsafe_groups(pattern):
    """Where each one opens."""
    opened = []
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            opened.append(token.start())
        elif token[0][0] == ")" and opened:
            start = opened.pop()
            if token[0] != ")" and not pattern.startswith("(?>", start):
                yield start


def strings(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(it.value if isinstance(it, ast.Constant) else "x" for it in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield os.fsdecode(node.value)


@pytest.mark.parametrize(
    ("pattern", "found"), [(r"a(?:b[)]\))*+", [1]), (r"(?>a(b)*)++", []), (r"(a){1,9}+", [0])]
)
def test_an_unsafe_group_is_recognised(pattern, found):
    assert list(unsafe_groups(pattern)) == found


def test_every_possessive_group_is_atomic():
    paths = (it for name in ("app", "reviewers", "templates") for it in (ROOT / name).rglob("*.py"))
    unsafe = [(path.name, it) for path in paths for it in strings(path) if [*unsafe_groups(it)]]
    assert unsafe == []
