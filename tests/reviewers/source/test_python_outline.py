import ast
import inspect

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewers.source.python_outline import outline

AWKWARD = '''\
@first
@second(a=[
1])
async def fetch(url,  # a comment with a ( in it
    retries: int = 3,
) -> dict[str, int]:
    text = """
def not_code():
"""
    total = 1 + \\
2
# A comment at the margin.
    return {"#": '(', "x": f"{text!r}"}

class Box: size = 1
if Box:
\tclass Inner(Box):
\t\tdef get(self): return lambda: 1
'''


def by_the_parser(node, above=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(it.lineno for it in (child, *child.decorator_list))
            yield above + child.name, first, child.end_lineno
            yield from by_the_parser(child, f"{above}{child.name}.")
        else:
            yield from by_the_parser(child, above)


@pytest.mark.parametrize(
    "text",
    [AWKWARD, AWKWARD.replace("\n", "\r\n"), AWKWARD.rstrip(), inspect.getsource(inspect)],
    ids=["awkward", "CRLF", "no last newline", "a large module"],
)
def test_it_agrees_with_pythons_own_parser(text):
    found = [(it.qualified_name, it.first_line, it.last_line) for it in outline(text).blocks]
    assert found == list(by_the_parser(ast.parse(text)))


def test_headers_and_loose_statements():
    found = outline("\ufeff" + AWKWARD)
    assert (
        found.blocks[0].signature == "async def fetch(url, retries: int = 3, ) -> dict[str, int]:"
    )
    assert found.blocks[0].decorators == ("@first", "@second(a=[ 1])")
    assert found.loose == ["class Box: size = 1", "if Box:", "\tclass Inner(Box):"]


def test_an_unclosed_bracket_hides_no_later_definition():
    found = outline("def a():\n    call(1,\ndef b():\n    pass\n")
    assert [(it.name, it.last_line) for it in found.blocks] == [("a", 2), ("b", 4)]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["def f", "class C", '"""', *"():'\"#@\\\n\n  \t\f\rx"])))
def test_any_text_gives_blocks_that_lie_within_it(parts):
    text = "".join(parts)
    for block in outline(text).blocks:
        assert 0 <= block.start < block.header_end <= block.end <= len(text)
        assert block.first_line == text.count("\n", 0, block.start) + 1
        assert block.last_line == text.count("\n", 0, block.end) + 1
