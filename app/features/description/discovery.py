"""Finds pull request templates where GitHub looks for them, in a checkout or over the API."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import splitext
from typing import Any, Protocol

_NAME = "pull_request_template"
_FOLDERS = (".github", "", "docs")
_SUFFIXES = (".md", ".markdown", ".txt", "")
_MAX_TEMPLATES = 50
MAX_BYTES = 256 * 1024


class TemplateError(Exception):
    """A template that cannot be used. The message is fit to publish."""


class Entry(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def size(self) -> int: ...


class Files(Protocol):
    async def list(self, path: str) -> Sequence[Entry]:
        """Empty where there is no such folder. "" is the root."""

    async def text(self, entry: Any) -> str: ...

    def url(self, entry: Any) -> str: ...


@dataclass(frozen=True, slots=True)
class TemplateFile:
    path: str
    text: str
    url: str = ""
    default: bool = True
    """GitHub fills a new pull request with it. The others are chosen with `?template=`."""


async def find_templates(files: Files) -> list[TemplateFile]:
    """The default template, if there is one, comes first."""
    listed = await _usual_places(files)
    defaults = [entry for entry in listed if entry.type != "dir" and _stem(entry) == _NAME][:1]
    folders = [entry for entry in listed if entry.type == "dir" and entry.name.lower() == _NAME]
    others = [
        entry
        for folder in folders
        for entry in await files.list(folder.path)
        if entry.type != "dir" and _stem(entry) not in (None, "readme")
    ]
    entries = defaults + others
    if len(entries) > _MAX_TEMPLATES:
        raise TemplateError(f"there are {len(entries)} templates; the limit is {_MAX_TEMPLATES}")
    for entry in entries:
        if entry.size > MAX_BYTES:
            raise TemplateError(f"{entry.path} is over the limit of {MAX_BYTES:,} bytes")
    texts = await asyncio.gather(*map(files.text, entries))
    return [
        TemplateFile(entry.path, text, files.url(entry), default=entry in defaults)
        for entry, text in zip(entries, texts, strict=True)
    ]


async def _usual_places(files: Files) -> list[Entry]:
    """What the three folders hold, in order of precedence. Only those that exist are listed."""
    root = await files.list("")
    folders = {entry.name.lower(): entry.path for entry in root if entry.type == "dir"}
    listed: list[Entry] = []
    for name in _FOLDERS:
        entries = await files.list(folders[name]) if name in folders else () if name else root
        listed += sorted(entries, key=lambda entry: not entry.name.lower().endswith(".md"))
    return listed


def _stem(entry: Entry) -> str | None:
    """None unless the file can be a template."""
    stem, suffix = splitext(entry.name.lower())
    return stem if suffix in _SUFFIXES and not stem.startswith(".") else None
