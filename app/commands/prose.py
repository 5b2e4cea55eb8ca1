"""A comment as running text, in which only the author's own words can be matched."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyromark

CODE = "\x01"
ASIDE = "\x02"
OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
)

ASIDES = {"BlockQuote", "CodeBlock", "Image", "Strikethrough", "Table"}
ASIDE_TAGS = {"blockquote", "code", "del", "kbd", "pre", "s", "samp", "strike", "table", "tt"}
BLOCK_TAGS = {"blockquote", "br", "details", "div", "h1", "h2", "h3", "li", "p", "pre", "summary"}
STYLE_TAGS = {"a", "b", "em", "i", "img", "ol", "span", "strong", "sub", "sup", "td", "tr", "ul"}
HTML_PIECE = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)([a-zA-Z][a-zA-Z0-9]*)(?:[\s/][^<>]*)?>", re.S)

# A zero-width space becomes a plain one, so that a handle defused with it stays defused.
ODD_SPACE = re.compile(r"[^\S\r\n]|[\x00-\x02\u200b\u2060\ufeff\ud800-\udfff]")
ODD_HYPHEN = re.compile("[\u2010\u2011]")
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。？！])|\n(?![a-z])\n?")
PADDING = re.compile(r"(?<=\s{8})\s+")
PARAGRAPH_END = re.compile(r"\n\n")


def pattern(source: str) -> re.Pattern[str]:
    """Case is ignored, and a space stands for any run of spaces."""
    return re.compile(source.replace(" ", r"[^\S\n]+"), re.I)


@dataclass(frozen=True)
class Prose:
    shown: str
    own: str
    """As long as `shown`, with inline code masked by CODE, and quotes and code blocks by ASIDE."""

    def __getitem__(self, span: slice) -> "Prose":
        return Prose(self.shown[span], self.own[span])

    def __len__(self) -> int:
        return len(self.own)

    @property
    def with_code(self) -> str:
        """The author's words and inline code, which is how commits and paths are written."""
        pairs = zip(self.shown, self.own, strict=True)
        return "".join(ASIDE if mask == ASIDE else shown for shown, mask in pairs)

    def after(self, prefix: re.Pattern[str]) -> "Prose":
        match = prefix.match(self.own)
        return self[match.end() :] if match else self

    def until(self, end: re.Pattern[str]) -> "Prose":
        match = end.search(self.own)
        return self[: match.start()] if match else self

    def split(self, boundary: re.Pattern[str]) -> Iterator[tuple[int, "Prose"]]:
        """Each part that is not empty, with where it starts."""
        start = 0
        for match in boundary.finditer(self.own):
            if match.start() > start:
                yield start, self[start : match.start()]
            start = match.end()
        if start < len(self):
            yield start, self[start:]


def read_prose(body: str) -> Prose:
    """Blocks are parted by a blank line. An item starts `- ` or `1) `, and a heading `# `."""
    spaced = ODD_SPACE.sub(lambda odd: "\t" if odd[0] == "\t" else " ", body)
    source = ODD_HYPHEN.sub("-", spaced).replace("\r\n", "\n").replace("\r", "\n")
    writer = _Writer(source.encode())
    for event, span in pyromark.events_with_range(source, options=OPTIONS, merge_text=True):
        kind, value = _unwrap(event)
        writer.take(kind, value, span["start"], span["end"])
    # With long runs of space cut short, no pattern can take quadratic time over one.
    parts = [part for _, part in Prose("".join(writer.shown), "".join(writer.own)).split(PADDING)]
    return Prose("".join(part.shown for part in parts), "".join(part.own for part in parts))


def _unwrap(tagged: Any) -> tuple[str, Any]:
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


class _Writer:
    def __init__(self, source: bytes) -> None:
        self.shown: list[str] = []
        self.own: list[str] = []
        self._source = source
        self._open: Counter[str] = Counter()
        self._numbers: list[int | None] = []
        self._link = ""
        self._prefix: str | None = ""
        """What the next block starts with. None in the middle of one."""

    def take(self, kind: str, value: Any, start: int, end: int) -> None:
        if kind in ("Start", "End"):
            tag, detail = _unwrap(value)
            (self._start if kind == "Start" else self._end)(tag, detail)
            self._open[tag] += 1 if kind == "Start" else -1
            if tag in ("Emphasis", "Strong"):
                self._restore_marks(1 if tag == "Emphasis" else 2, start, end)
            elif tag == "HtmlBlock" and kind == "Start":
                self._html(self._source[start:end].decode())
        elif kind == "Text":
            self._write(value)
        elif kind == "Code":
            self._write(f"`{' '.join(value.split())}`", CODE)
        elif kind == "InlineHtml":
            self._html(value)
        elif kind in ("SoftBreak", "HardBreak"):
            self._write("\n")
        elif kind == "TaskListMarker" and not value:
            self._write("[ ] ")

    def _start(self, tag: str, detail: Any) -> None:
        if tag in ("Paragraph", "HtmlBlock", "CodeBlock", "TableHead", "TableRow"):
            self._break()
        if tag == "CodeBlock":
            self._write("```\n", ASIDE)
        elif tag == "Heading":
            self._prefix = "# "
        elif tag == "List":
            self._numbers.append(detail)
        elif tag == "Item":
            number = self._numbers[-1]
            self._prefix = "- " if number is None else f"{number}) "
            self._numbers[-1] = None if number is None else number + 1
        elif tag == "Link":
            self._link = detail["dest_url"] if detail["link_type"] != "Autolink" else ""

    def _end(self, tag: str, detail: Any) -> None:
        if tag == "CodeBlock":
            self._write("```")
        elif tag == "TableCell":
            self._write(" | ")
        elif tag == "Link" and re.search(r"/(commits?|issues|blob)/", self._link):
            self._write(f" ({self._link})")
        elif tag == "List":
            self._numbers.pop()
        if tag in ("Paragraph", "Heading", "HtmlBlock", "CodeBlock", "Item", "Table"):
            self._prefix = ""

    def _break(self) -> None:
        # A later paragraph of a list item stays with its list.
        self._prefix = self._prefix or ("  " if self._numbers else "")

    def _restore_marks(self, width: int, start: int, end: int) -> None:
        """Markdown reads `src/**/db/**` and `__init__.py` as emphasis. They are paths."""
        source = self._source
        beside_slash = (
            b"/" in source[max(start - 1, 0) : start] + source[end - width - 1 : end - width]
        )
        if beside_slash or re.match(rb"/|\.\w", source[end : end + 2]):
            self._write(source[start : start + width].decode())

    def _html(self, markup: str) -> None:
        position = 0
        for piece in HTML_PIECE.finditer(markup):
            self._write(html.unescape(markup[position : piece.start()]))
            position = piece.end()
            name = (piece[2] or "").lower()
            if name in BLOCK_TAGS:
                self._break()
            if name in ASIDE_TAGS:
                self._open["html"] = max(0, self._open["html"] + (-1 if piece[1] else 1))
            elif name and name not in BLOCK_TAGS | STYLE_TAGS:
                self._write(piece[0])  # Not markup, but `List<T>` or `<reason>`.
        self._write(html.unescape(markup[position:]).rstrip("\n"))

    def _write(self, text: str, mask: str = "") -> None:
        if self._prefix is not None:
            if not (text := text.lstrip()):
                return
            quoted = "> " if self._open["BlockQuote"] else ""
            self._append("\n\n" if self.own else "", "")
            self._append(quoted + self._prefix, ASIDE if quoted else "")
            self._prefix = None
        is_aside = self._open["html"] or any(self._open[tag] for tag in ASIDES)
        self._append(text, ASIDE if is_aside else mask)

    def _append(self, text: str, mask: str) -> None:
        if text:
            self.shown.append(text)
            self.own.append(mask * len(text) if mask else text)
