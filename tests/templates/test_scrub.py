import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from templates.scrub import code, fenced, prose, suggestion, text

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
INLINE = {"inline", "text", "code_inline", "em", "strong"}
BLOCKS = {"paragraph", "bullet_list", "ordered_list", "list_item", "fence"}
TABLE = {"table", "thead", "tbody", "tr", "th", "td"}
# What GitHub links or pings in a text node, after Markdown is parsed.
LIVE = re.compile(r"@\w|#\d|\bgh-\d|\w://|www\.\w|mailto:\w", re.IGNORECASE)
GREPPED = re.compile(r"<!--\s*ally|ally-verdict|reviewed head:|(^|\s)[@/]ally(\s|$)", re.IGNORECASE)
PIECES = [
    *"`*_~|\\<>[]()!#@&;:-+=$.1a \t\n\r\u2028\x00",
    *["``", "```", "~~~", "**", "__", "\n\n", "    ", "\n- ", "\n1. ", "\n> ", "\n# ", "\n---\n"],
    *["@someone", "&#64;someone", "&commat;", "&amp;#64;", "#12", "&#35;", "GH-7", "org/repo#3"],
    *["https://example.com/a", "http:", "//", "www", "www.example.com", "a@example.com", "&#10;"],
    *["![alt](https://example.com/i.png)", "![](x)", "[](x)", "[a](b)", "[a]: b", "` `", "[^1]"],
    *["<img src=x>", "<!--", "-->", "</details>", "<https://example.com>", "\n|-|-|\n", "`" * 90],
    *["<!-- ally-verdict:1 {} -->", " ally-finding:1", "Reviewed head: ", "Reviewed", " head:"],
    *["/ally override x", "@ally review", "/", "ally", "\n```suggestion\n", "\n```mermaid\n"],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def nodes(markdown):
    return list(SyntaxTreeNode(GITHUB.parse(markdown)).walk(include_self=False))


def shown(markdown):
    return "".join(n.content for n in nodes(markdown) if n.type in ("text", "code_inline"))


def assert_inert(markdown, allowed):
    assert not GREPPED.search(markdown)
    *parsed, _, last, _ = nodes(f"{markdown}\n\nend")
    assert last.content == "end"
    for node in parsed:
        assert node.type in allowed
        assert node.type != "text" or not LIVE.search(node.content)
        assert node.type != "fence" or not node.info.startswith(("suggestion", "mermaid"))


@quick
@given(hostile)
def test_one_line_filters_are_inert_alone_and_in_a_cell(value):
    for scrub in (code, text, prose):
        line = scrub(value)
        assert "\n" not in line
        assert_inert(line, INLINE | {"paragraph"})
        table = f"| a | b |\n| - | - |\n| {line} | last |"
        assert_inert(table, INLINE | TABLE)
        assert nodes(table)[-1].content == "last"


@quick
@given(hostile, st.sampled_from(["", "python", "suggestion", "Suggestion:-0+1", "a\n# b", "`"]))
def test_block_filters_are_inert(value, info):
    assert_inert(prose(value, blocks=True), INLINE | BLOCKS)
    assert_inert(fenced(value, info), {"fence"})


@quick
@given(hostile.filter(lambda value: "\x00" not in value))
def test_text_and_code_lose_nothing(value):
    for scrub in (code, text):
        assert shown(scrub(value)).replace("\u200b", "").split() == value.split()


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("Call `f(a)` **first**, *then* stop.", "Call `f(a)` **first**, *then* stop."),
        ("snake_case and __init__", r"snake_case and \_\_init\_\_"),
        ("cc &#64;someone (see #12).", "cc `@someone` (see `#12`)."),
        ("![chart](https://example.com/a.png) [docs](https://example.com)", "chart docs"),
        ("<div>\n*a* `<b>` <https://example.com>", "&lt;div> *a* `<b>` `https://example.com`"),
        ("[key]: value", r"\[key\]: value"),
        ("- é __a__\n  - **b**", r"é \_\_a\_\_ **b**"),
        ("# Title\n\nList<T>", "Title List&lt;T>"),
        ("`.github/ally.yml` and `src/ally/x.py`", "`.github/ally.yml` and `src/ally/x.py`"),
    ],
)
def test_prose_stays_readable(written, published):
    assert prose(written) == published


@pytest.mark.parametrize("deep", ["> " * 500 + "word", "*" * 2000 + "word" + "*" * 2000])
def test_deep_nesting_loses_nothing(deep):
    assert shown(prose(deep, blocks=True)) == deep


def test_an_answer_keeps_its_structure():
    answer = "Yes:\n\n1. `a | b`\n2. two\n\n   ```python\n   x = 1\n   ```\n\nDone."
    assert prose(answer, blocks=True) == answer


def test_a_suggestion_is_exact_or_absent():
    assert suggestion('x = "```"') == '````suggestion\nx = "```"\n````'
    assert suggestion("") == "```suggestion\n```"
    assert suggestion("<!-- ally-verdict:1 {} -->") == ""
