"""Markdown as the flat run of lines that a reader sees: headings, boxes, text, code, comments."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import Any, Literal

import pyromark
from pyromark import Options

LineKind = Literal["heading", "box", "text", "code", "comment"]

BOLD = 7
"""The level of a heading that is only a bold line."""
CODE_SPAN = "\ufffc"

_GITHUB = Options.ENABLE_TABLES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS
_HTML_LEVELS = {f"h{level}": level for level in range(1, 7)} | {"summary": BOLD}
_HTML_STYLES = {"b": "Strong", "strong": "Strong", "code": "Code", "pre": "Code"} | dict.fromkeys(
    ("s", "del", "strike"), "Strikethrough"
)
_HTML_BREAKS = {"br", "p", "div", "li", "tr", "details", "blockquote", "hr", "dt", "dd"}
_INLINE = {"Strong", "Emphasis", "Strikethrough", "Link", "Image", "TableCell"}

# Typos that the parser leaves as text: `- [ x]`, `-[x]`, `##Summary`.
_TYPED_BOX = re.compile(r"([-*+] ?)?\[ {0,2}([xX✓✔✅☑]\ufe0f?|[nN]/?[aA]|[-~])? {0,2}\] ?")
_TYPED_HEADING = re.compile(r"#{1,6}(?=\s?[^\W\d_])")
_AFTER_BOLD = re.compile(r"[^\w(（\[]*+(?:[(（\[](?>.*[)）\]])\W*)?")
_BEFORE_BOLD = re.compile(r"(?>:[\w+-]+:|[\W\d])*+")


@dataclass(slots=True)
class Line:
    kind: LineKind
    text: str
    block: int
    """Lines of one paragraph share this number."""
    prose: str = ""
    """The text with each code span replaced by `CODE_SPAN`."""
    source: str = ""
    """A box's Markdown, without its marker."""
    note: str = ""
    """The comments on the line."""
    targets: tuple[str, ...] = ()
    """Where the line's links and images point."""
    lead: str = ""
    """The bold words that open the line."""
    struck: str = ""
    level: int = 0
    underlined: bool = False
    """A heading made by a rule beneath it, which is often an accident."""
    ticked: bool = False
    listed: bool = False
    """The first line of a list item."""
    in_box: bool = False
    """Nested under a box."""


def read(markdown: str) -> list[Line]:
    text = markdown.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = text.replace("\xa0", " ").encode(errors="replace")
    return _Reader(source).read()


class _Reader(HTMLParser):
    """Folds the Markdown parser's events, and the HTML among them, into lines."""

    def __init__(self, source: bytes) -> None:
        super().__init__()
        self._source = source
        self._lines: list[Line] = []
        self._block = 0
        self._open = {"Strong": 0, "Strikethrough": 0, "Code": 0}
        self._depth = 0
        self._box_depths: list[int] = []
        self._opens_item = False
        self._level = 0
        self._underlined = False
        self._in_fence = False
        self._html: list[str] = []
        self._start_line()

    def _start_line(self) -> None:
        self._pieces: list[tuple[str, bool, bool, bool]] = []
        self._targets: list[str] = []
        self._comments: list[str] = []
        self._ticked: bool | None = None
        self._first = self._last = 0

    def read(self) -> list[Line]:
        events: Any = pyromark.events_with_range(
            self._source.decode(), options=_GITHUB, merge_text=True
        )
        for event, span in events:
            if isinstance(event, str):
                self._break(span["end"])
                continue
            ((name, value),) = event.items()
            if name == "Start" or name == "End":
                tag = value if isinstance(value, str) else next(iter(value))
                if tag not in _INLINE:
                    self._boundary(tag, value, span, opening=name == "Start")
                    continue
                self._inline(tag, value, opening=name == "Start")
            else:
                self._content(name, value)
            if name == "TaskListMarker":
                self._first = span["end"]
            if name != "InlineHtml" or not value.startswith("<!--"):
                self._last = span["end"]
        self._end_line()
        return self._lines

    def _content(self, name: str, value: Any) -> None:
        if name == "Html":
            self._html.append(value)
        elif name == "InlineHtml":
            self._read_html(value)
        elif name == "TaskListMarker":
            self._ticked = value
        elif self._in_fence:
            rows = filter(None, map(str.strip, value.split("\n")))
            self._lines += [Line("code", row, self._block) for row in rows]
        else:
            self._add(value, code=name == "Code")

    def _add(self, text: str, *, code: bool = False) -> None:
        bold, struck, in_code = self._open.values()
        self._pieces.append((text, bold > 0, struck > 0, code or in_code > 0))

    def _inline(self, tag: str, value: Any, *, opening: bool) -> None:
        if tag in self._open:
            self._open[tag] += 1 if opening else -1
        elif tag == "TableCell":
            self._add("| ")
        elif opening and tag in ("Link", "Image"):
            self._targets.append(value[tag]["dest_url"])

    def _boundary(self, tag: str, value: Any, span: dict[str, int], *, opening: bool) -> None:
        if tag == "HtmlBlock" and not opening:
            self._read_html("".join(self._html))
            self._html.clear()
        self._end_line()
        self._block += 1
        if tag == "Item":
            if not opening and self._box_depths and self._box_depths[-1] == self._depth:
                self._box_depths.pop()
            self._depth += 1 if opening else -1
            self._opens_item = opening
        elif tag == "CodeBlock":
            self._in_fence = opening
        elif tag == "Heading":
            self._level = int(value[tag]["level"][1]) if opening else 0
            self._underlined = opening and b"\n" in self._source[span["start"] : span["end"] - 1]
        elif not opening:
            # An HTML tag left open styles nothing past its block.
            self._open = dict.fromkeys(self._open, 0)
            self._level = 0

    def _break(self, position: int) -> None:
        """End the line, unless it is a box whose sentence runs on."""
        following = self._source[position : position + 1]
        if self._ticked is not None and (following in b" \t" or following.islower()):
            self._add(" ")
        else:
            self._end_line()

    def _end_line(self) -> None:
        if not (self._pieces or self._targets or self._comments or self._ticked is not None):
            return
        text = " ".join("".join(piece[0] for piece in self._pieces).split())
        if text or self._targets or self._ticked is not None:
            self._lines.append(self._line(text))
            self._opens_item = False
        in_box = bool(self._box_depths)
        self._lines += [Line("comment", c, self._block, in_box=in_box) for c in self._comments]
        self._start_line()

    def _line(self, text: str) -> Line:
        line = Line("text", text, self._block, prose=text, targets=tuple(self._targets))
        line.listed, line.in_box = self._opens_item, bool(self._box_depths)
        if any(bold or struck or code for _, bold, struck, code in self._pieces):
            self._read_styles(line)
        if self._ticked is not None:
            line.kind, line.ticked = "box", self._ticked
            line.note = ". ".join(self._comments)
            line.source = " ".join(self._source[self._first : self._last].decode().split())
        elif self._level:
            line.kind, line.level, line.underlined = "heading", self._level, self._underlined
        elif (typed := _TYPED_BOX.match(line.prose)) and (typed[1] or self._opens_item):
            mark = typed[2] or ""
            waived = mark[:1] in ("n", "N", "-", "~")
            line.kind, line.ticked = "box", bool(mark) and not waived
            line.source = text[typed.end() :]
            line.text = f"{line.source} N/A" if waived else line.source
        elif typed := _TYPED_HEADING.match(line.prose):
            line.kind, line.level, line.underlined = "heading", typed.end(), True
        elif line.lead and _AFTER_BOLD.fullmatch(text.partition(line.lead)[2]):
            line.kind, line.level = "heading", BOLD
        if line.kind == "box" and self._opens_item:
            self._box_depths.append(self._depth)
        return line

    def _read_styles(self, line: Line) -> None:
        pieces = self._pieces
        line.prose = "".join(CODE_SPAN if code else text for text, _, _, code in pieces).strip()
        line.struck = " ".join(text for text, _, struck, _ in pieces if struck)
        start = next((at for at, piece in enumerate(pieces) if piece[1]), len(pieces))
        end = next((at for at in range(start, len(pieces)) if not pieces[at][1]), len(pieces))
        before = "".join(piece[0] for piece in pieces[:start])
        if len(before) < 40 and _BEFORE_BOLD.fullmatch(before) and not before.startswith("|"):
            line.lead = " ".join("".join(piece[0] for piece in pieces[start:end]).split())

    def _read_html(self, html: str) -> None:
        # `close` is quadratic on unfinished tags, so what `feed` leaves over is handled here.
        self.feed(html.replace("<![", "&lt;!["))
        unfinished = self.rawdata
        self.reset()
        if unfinished.startswith("<!--"):
            self.handle_comment(unfinished[4:])
        elif unfinished:
            self.handle_data(unfinished)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._html_tag(tag, opening=True)
        self._targets += [value for name, value in attrs if name in ("src", "href") and value]

    def handle_endtag(self, tag: str) -> None:
        self._html_tag(tag, opening=False)

    def _html_tag(self, tag: str, *, opening: bool) -> None:
        if style := _HTML_STYLES.get(tag):
            self._open[style] += 1 if opening else -1
        elif tag in _HTML_LEVELS:
            self._end_line()
            self._level = _HTML_LEVELS[tag] if opening else 0
        elif tag in _HTML_BREAKS and self._ticked is None:
            self._end_line()
        elif tag in ("td", "th", "br"):
            self._add(" ")

    def handle_data(self, data: str) -> None:
        first, *rest = (data.replace("\n", " ") if self._level else data).split("\n")
        self._add(first)
        for row in rest:
            self._end_line()
            self._add(row)

    def handle_comment(self, data: str) -> None:
        self._comments.append(data.strip("- \t\n"))
        # A comment that opens a line is listed before it: it may mark the start of a block.
        if self._ticked is None and not (
            self._targets or any(it[0].strip() for it in self._pieces)
        ):
            self._end_line()
