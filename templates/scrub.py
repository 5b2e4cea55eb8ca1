"""Makes untrusted text safe to publish in GitHub's Markdown.

Nothing is filtered out of the source: it is parsed, and written anew from the few forms that are
allowed. Whatever GitHub would turn into a link or a ping is set as code, where it stays text.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, groupby
from textwrap import indent
from typing import Any, NamedTuple

import pyromark

_INVISIBLE_BREAK = "\u200b"
_LINE_BREAK = re.compile(r"\r\n|[\r\v\f\x85\u2028\u2029]")
# The last range is Unicode tags, which a model reads and a person cannot see.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_ADDRESS = re.compile(r"(?:\b[a-z][a-z+]{0,15}://|\bwww\.|(?<=\]\()//)[^\s`'\")>]+", re.IGNORECASE)
# Scripts grep the raw text for these, so they are broken even inside code.
_FORGERY = re.compile(
    r"""review(?=ed[\W_]{0,40}head[\W_]{0,40}:)
      | approv(?=e\ this\ exact\ head)
      | <!--\s*a(?=lly)
      | a(?=lly-(?:verdict|finding|ledger))
      | (?<![\w/.])[@/]a(?=lly(?![\w/-]|\.\w))""",
    re.IGNORECASE | re.VERBOSE,
)
# The last character is escaped. It is never part of JSON's syntax, or of another escape.
_LIVE_IN_JSON = re.compile(rf"[<>&`@]|(?:{_FORGERY.pattern})[el]", _FORGERY.flags)
# Other bots take commands from the start of any raw line, even in a fence or a quotation.
_COMMAND = re.compile(
    r"""^(?:[^\S\n]|>)*
      (?: /(?=[a-z])
        | @(?=(?:[\w-]{0,39}bot|bors|mergify(?:io)?):?[ \t]+\w)
        | b(?=ors:?[ \t]+\w) )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# GitHub's parser stops counting backticks at 80, so no fence could hold a longer run.
_LONG_RUN = re.compile(r"`{32}(?=`)")
_BACKTICKS = re.compile(r"`+")
_LIVE_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|mailto:|xmpp:", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\\*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])")
_ENTITY_START = re.compile(r"&(?=#|\w+;)")
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?:\s|$))|(?=[-+#>=:]))")
_LANGUAGE = re.compile(r"[\w+#-]{1,30}")
# GitHub draws or acts on these blocks instead of showing them.
_ACTIVE_FENCES = ("suggestion", "mermaid", "math", "geojson", "topojson", "stl")
# The parser has no option to leave these as text, so a separator breaks them up while it runs.
_HTML_OR_DEFINITION = re.compile(r"<(?=[a-z/!?])(?![\w+.-]+[:@][^\s<>]*>)|\](?=:)", re.IGNORECASE)
_SEPARATOR = "\x01"
_MAX_DEPTH = 20
_EMPHASIS = {"Emphasis": "*", "Strong": "**"}
_BLOCKS = {
    *("Paragraph", "Heading", "BlockQuote", "CodeBlock", "Rule", "List", "Item"),
    *("Table", "TableHead", "TableRow", "TableCell"),
}


@dataclass(slots=True)
class _Node:
    tag: str
    detail: Any = None
    """An ordered list's first number, or a code block's kind."""
    text: str = ""
    children: list["_Node"] = field(default_factory=list)


class _Run(NamedTuple):
    text: str
    is_code: bool = False
    emphasis: str = ""


def code(value: object) -> str:
    """A code span that shows `value` on one line, also in a table cell."""
    return _break_triggers(_span(_clean(value).strip(), in_table=True))


def fenced(value: object, info: str = "") -> str:
    """A code block. It must start on a line of its own."""
    shown = _LANGUAGE.fullmatch(info) and not info.lower().startswith(_ACTIVE_FENCES)
    return _break_triggers(_fence(_clean(value), info if shown else ""))


def unlinked(value: object) -> str:
    """For text that a person hands to a coding agent, which can fetch what it is pointed to."""
    return _ADDRESS.sub("URL", str(value))


def suggestion(replacement: str) -> str:
    """A block that GitHub offers to commit, or nothing if scrubbing would alter the code."""
    intact = _break_triggers(_LONG_RUN.sub("", _clean(replacement))) == replacement.replace(
        "\r\n", "\n"
    )
    return _fence(_clean(replacement), "suggestion") if intact else ""


def whole_lines(markdown: str, limit: int, *, in_bytes: bool = False) -> str:
    """The lines that fit. Half a line could leave a code span open, and what it quotes live."""
    kept = markdown.encode()[:limit].decode(errors="ignore") if in_bytes else markdown[:limit]
    return kept if kept == markdown else kept.rpartition("\n")[0]


def text(value: object) -> str:
    """Plain text on one line, shown as it was written."""
    return _break_triggers(_line([_Run(str(value))], in_table=True))


def prose(value: object, blocks: bool = False, in_table: bool = True) -> str:
    """A model's Markdown on one line, with its inline code and emphasis.

    `blocks` keeps paragraphs, lists and code blocks too. Outside a table, `in_table=False` leaves
    a pipe inside its code span.
    """
    if (root := _parse(_clean(value))) is None:
        return text(value)
    return _break_triggers(_blocks(root) if blocks else _line(_runs(root.children), in_table))


def json_text(value: object) -> str:
    """JSON on one line, for an HTML comment. It decodes to `value`, but is inert as it stands."""
    return _LIVE_IN_JSON.sub(
        lambda found: f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}",
        json.dumps(value, separators=(",", ":")),
    )


def _clean(value: object) -> str:
    return _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", str(value)))


def _break_triggers(markdown: str) -> str:
    for live in (_FORGERY, _COMMAND):
        markdown = live.sub(rf"\g<0>{_INVISIBLE_BREAK}", markdown)
    return markdown


def _fenceable(content: str) -> tuple[str, set[int]]:
    content = _LONG_RUN.sub(rf"\g<0>{_INVISIBLE_BREAK}", content)
    return content, {len(run) for run in _BACKTICKS.findall(content)}


def _fence(content: str, info: str) -> str:
    content, runs = _fenceable(content)
    fence = "`" * (max(runs | {2}) + 1)
    ending = "\n" if content and not content.endswith("\n") else ""
    return f"{fence}{info}\n{content}{ending}{fence}"


def _span(content: str, in_table: bool) -> str:
    if in_table and "|" in content:
        # A pipe ends a cell even inside code, and only in a table can it be escaped there.
        return r"\|".join(_span(part, in_table) for part in content.split("|"))
    content, runs = _fenceable(content.replace("\n", " "))
    if not content.strip():
        return content
    fence = "`" * next(length for length in count(1) if length not in runs)
    pad = " " if "`" in (content[0], content[-1]) or content[0] == content[-1] == " " else ""
    return f"{fence}{pad}{content}{pad}{fence}"


def _escape(plain: str) -> str:
    plain = _ENTITY_START.sub("&amp;", plain).replace("<", "&lt;").replace("`", "&#96;")
    return _PUNCTUATION.sub(r"\\\g<0>", plain)


def _joined(runs: Iterable[_Run]) -> Iterator[_Run]:
    for is_code, group in groupby(runs, lambda run: run.is_code and bool(run.text.strip())):
        yield _Run("".join(run.text for run in group), is_code)


def _live_words_as_code(runs: Iterable[_Run]) -> Iterator[_Run]:
    for run in _joined(run._replace(text=_clean(run.text)) for run in runs):
        if run.is_code:
            yield run
            continue
        for word in re.split(r"(?<= )", re.sub(r"\s+", " ", run.text)):
            core = word.lstrip("(\"'").rstrip(" .,;:!?)\"'")
            if not _LIVE_WORD.search(core):
                core = word.strip() if _LIVE_WORD.search(word) else ""
            before, core, after = word.partition(core) if core else (word, "", "")
            yield from (part for part in (_Run(before), _Run(core, True), _Run(after)) if part.text)


def _line(runs: Iterable[_Run], in_table: bool) -> str:
    parts = []
    for emphasis, group in groupby(runs, lambda run: run.emphasis):
        inner = "".join(
            _span(run.text, in_table) if run.is_code else _escape(run.text)
            for run in _joined(_live_words_as_code(group))
        )
        core = inner.strip()
        parts.append(inner.replace(core, f"{emphasis}{core}{emphasis}", 1) if core else inner)
    return _BLOCK_START.sub(r"\g<0>\\", "".join(parts).strip())


def _parse(markdown: str) -> _Node | None:
    """None if it is nested too deeply to render. HTML and link definitions stay text."""
    source = _HTML_OR_DEFINITION.sub(rf"\g<0>{_SEPARATOR}", markdown)
    events: Any = pyromark.events_with_range(source, options=pyromark.Options.ENABLE_TABLES)
    encoded, stack = source.encode(), [_Node("Document")]
    for event, span in events:
        ((name, value),) = event.items() if isinstance(event, dict) else [(event, " ")]
        if name == "End":
            stack.pop()
        elif name == "Start":
            ((tag, detail),) = value.items() if isinstance(value, dict) else [(value, None)]
            if tag == "Strong" and encoded.startswith(b"_", span["start"]):
                tag = "Dunder"  # In a code review this is a name such as __init__, not bold type.
            stack[-1].children.append(node := _Node(tag, detail))
            stack.append(node)
            if len(stack) > _MAX_DEPTH:
                return None
        else:
            stack[-1].children.append(_Node(name, text=value.replace(_SEPARATOR, "")))
    return stack[0]


def _code_text(block: _Node) -> str:
    return "".join(child.text for child in block.children)


def _runs(nodes: Iterable[_Node], emphasis: str = "") -> Iterator[_Run]:
    for node in nodes:
        if node.tag == "CodeBlock":
            runs = [_Run(_code_text(node).strip(), True)]
        elif node.tag == "Dunder":
            mark = _Run("__", False, emphasis)
            runs = [mark, *_runs(node.children, emphasis), mark]
        elif node.text:
            runs = [_Run(node.text, node.tag == "Code", emphasis)]
        else:
            runs = list(_runs(node.children, emphasis or _EMPHASIS.get(node.tag, "")))
        if node.tag in _BLOCKS:
            runs = [_Run(" "), *runs, _Run(" ")]
        yield from (run for run in runs if run.text)


def _blocks(parent: _Node) -> str:
    parts: list[str] = []
    # The items of a tight list hold their text without a paragraph around it.
    for is_block, group in groupby(parent.children, lambda node: node.tag in _BLOCKS):
        nodes = list(group)
        parts += map(_block, nodes) if is_block else [_line(_runs(nodes), in_table=False)]
    return "\n\n".join(filter(None, parts))


def _block(node: _Node) -> str:
    if node.tag == "CodeBlock":
        info = node.detail["Fenced"] if isinstance(node.detail, dict) else ""
        return fenced(_code_text(node), info.strip())
    if node.tag == "List" and node.detail is None:
        return _list(("- ", _blocks(item)) for item in node.children)
    if node.tag == "List":
        numbered = enumerate(node.children, node.detail)
        return _list((f"{number % 10**9}. ", _blocks(item)) for number, item in numbered)
    if node.tag == "Table":
        rows = (filter(None, map(_blocks, row.children)) for row in node.children)
        return _list(("- ", " — ".join(cells)) for cells in rows)
    return _blocks(node)


def _list(items: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        bullet + indent(body, " " * len(bullet)).lstrip() for bullet, body in items if body
    )
