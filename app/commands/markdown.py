"""Separates a comment's own words from what it quotes, shows as code or hides."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyromark

HIDDEN, CODE, BLOCK, QUOTE = "\x00", "\x01", "\x02", "\x03"

_MASKS = {"CodeBlock": BLOCK, "Image": BLOCK, "Strikethrough": BLOCK, "BlockQuote": QUOTE}
_MASKED_TAGS = {"blockquote", "code", "del", "kbd", "pre", "q", "s", "samp", "strike", "tt"}
_HTML = re.compile(
    r"""<!--.*?(?:-->|\Z)|<(/?)([a-z][a-z0-9]*+)(?>[^<>"']|"[^"<]*+"|'[^'<]*+')*+>""", re.S | re.I
)
# Outlook quotes a message under its headers, with no `>`. Their names are in the sender's language.
_QUOTED_EMAIL = re.compile(
    r"^(?:From: .*+\nSent: |\w++ ?: (?=.*\S@)(?:.*+\n\w++ ?: ){2})", re.MULTILINE
)
_ODD_SPACE = re.compile(r"[^\S\t\n]|[\x00-\x03\ufeff\ud800-\udfff]")


@dataclass(frozen=True)
class Text:
    source: str
    own: str
    """As long as `source`. Markup is spaces, and what is not the author's own words is masked."""

    def __getitem__(self, span: slice) -> "Text":
        return Text(self.source[span], self.own[span])

    def __len__(self) -> int:
        return len(self.own)

    @property
    def visible(self) -> str:
        return self.source.replace(HIDDEN, "").strip()

    @property
    def unquoted(self) -> str:
        """With inline code and links, which is how commits are written."""
        pairs = zip(self.source, self.own, strict=True)
        return "".join(mask if mask in (BLOCK, QUOTE) else char for char, mask in pairs)

    def until(self, end: re.Pattern[str]) -> "Text":
        found = end.search(self.own)
        return self[: found.start()] if found else self


def read_markdown(body: str) -> Text:
    text = _ODD_SPACE.sub(" ", re.sub(r"\r\n?", "\n", body))
    source, own = list(text), [char if char == "\n" else " " for char in text]
    masks: list[tuple[int, int, str]] = []
    open_tags: Counter[str] = Counter()

    def keep(start: int, end: int) -> None:
        own[start:end] = BLOCK * (end - start) if +open_tags else text[start:end]

    for kind, start, end in _spans(text):
        if kind == "Text":
            keep(start, end)
        elif kind == "Code":
            own[start:end] = CODE * (end - start)
        elif kind in _MASKS and not (masks and end <= masks[-1][1]):
            masks.append((start, start + len(text[start:end].rstrip("\n")), _MASKS[kind]))
        elif kind in ("HtmlBlock", "InlineHtml"):
            for tag in _HTML.finditer(text, start, end):
                keep(start, tag.start())
                start, name = tag.end(), (tag[2] or "").lower()
                if not name:
                    source[tag.start() : start] = HIDDEN * len(tag[0])
                elif name in _MASKED_TAGS:
                    open_tags[name] = max(0, open_tags[name] + (-1 if tag[1] else 1))
            keep(start, end)
    if email := _QUOTED_EMAIL.search(text):
        masks.append((email.start(), len(text), BLOCK))
    for start, end, mask in masks:
        own[start:end] = mask * (end - start)
    return Text("".join(source), "".join(own))


def _spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each element's kind and range. The parser counts bytes, and this counts characters."""
    offsets = list(accumulate((byte & 0xC0 != 0x80 for byte in text.encode()), initial=0))
    events: Any = pyromark.events_with_range(text, options=pyromark.Options.ENABLE_STRIKETHROUGH)
    for event, span in events:
        element = event["Start"] if _kind(event) == "Start" else event
        yield _kind(element), offsets[span["start"]], offsets[span["end"]]


def _kind(tagged: Any) -> str:
    return tagged if isinstance(tagged, str) else str(next(iter(tagged)))
