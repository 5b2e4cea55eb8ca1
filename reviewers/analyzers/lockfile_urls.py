"""Where a lockfile downloads each entry from, by one rule for JSON, TOML, YAML and their kin.

A URL belongs to the nearest key around it that names a package, or else to the `name` beside it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(/))")
_URL = re.compile(
    r"(?:(?P<index>registry\+)?\b(?:(?:https?|ssh|git|ftp|svn)://|https?:(?=\S{1,200}\.))[/\\]*"
    r"""(?:[^\s"/\\?#]{0,500}@)?|\bgit@(?=[\w.-]{1,200}:))"""
    r"""(?P<host>\[[\w:.]+\]|[^\s"'/\\?#:,)}\]]+)(?::\d+)?(?P<path>[^\s"',)}]*)"""
    r"""|(?<=["@ ])(?P<forge>github|gitlab|bitbucket):(?P<repository>[\w.-]+/[\w.-]+)""",
    re.I,
)
_KEY = re.compile(r"""[\s-]*+(?:"([^"]*)"|'([^']*)'|:?([^\s"'=:,{}\[\]]+))(?:\s*[:=]|, | "|$)""")
_LAST_KEY = re.compile(r"""([\w$-]+)["']?\s*[:=]\s*["']?[\w+]*$""")
_NAME = re.compile(r"""[\s{-]*+"?(?:name|identity)"?\s*[:=]\s*["']?([^\s"',]+)""")
_INLINE_RECORD = re.compile(r'"[^"]*": [\[{]')
_VERSION = re.compile(r"(?<=.)@.*|/\d.*")
# Keys that are part of a format, and name no package.
_FIELDS = frozenset(
    """
    archive conda description direct dist git index location locked original package packages path
    pins pypi registry remote repo repositoryurl resolution resolved sdist source sources tarball
    url vcs version wheels
    """.split()  # noqa: SIM905
)
# Nothing is downloaded from a URL under these.
_ABOUT = frozenset(
    """
    $schema _readme authors bugs changelog deprecated description docs documentation extra funding
    homepage issues license licenses notification-url scripts suggest support
    """.split()  # noqa: SIM905
)
_ALWAYS_DOWNLOADED = frozenset({"resolved", "resolution", "tarball"})
_SAME_HOST = {"api.github.com": "github.com", "codeload.github.com": "github.com"}
_FORGES = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}


class Download(NamedTuple):
    entry: str
    host: str
    """Empty where the line only shows that the entry exists."""
    path: str
    line: int


@dataclass(slots=True)
class _Block:
    indent: int
    key: str
    name: str = ""


def downloads(lines: Iterable[str]) -> Iterator[Download]:
    blocks = [_Block(-1, "")]
    for number, raw in enumerate(lines, 1):
        text = _ESCAPE.sub(lambda it: it[3] or chr(int(it[1] or it[2], 16)), raw).lstrip()
        if not text or text.startswith(("#", "//")):
            continue
        indent = len(raw) - len(raw.lstrip())
        while blocks[-1].indent >= indent:
            blocks.pop()
        found, name = _KEY.match(text), _NAME.match(text)
        block = _Block(indent, next(filter(None, found.groups()), "") if found else "")
        if name:
            # A name in braces or after a dash opens a record. Any other is a field of one.
            block.key = ""
            (block if text[0] in "{-" else blocks[-1]).name = name[1]
        blocks.append(block)
        if name or text.endswith(("{", ":")) or _INLINE_RECORD.match(text):
            yield Download(_entry(blocks), "", "", number)
        for url in _URL.finditer(text):
            if _is_downloaded(text[max(url.start() - 60, 0) : url.start()], blocks):
                yield Download(_entry(blocks), *_place(url), number)


def _entry(blocks: list[_Block]) -> str:
    for block in reversed(blocks):
        if block.key and block.key.lower() not in _FIELDS and not _URL.match(block.key):
            return _VERSION.sub("", block.key.rpartition("node_modules/")[2].lstrip("/"))
        if block.name:
            return block.name
    return ""


def _is_downloaded(before: str, blocks: list[_Block]) -> bool:
    key = (found[1] if (found := _LAST_KEY.search(before)) else blocks[-1].key).lower()
    if key in _ALWAYS_DOWNLOADED:
        return True
    # A requirement or a reference to another entry, which has its own URL.
    if re.search(r"(?: @ | \()[\w+]*$", before):
        return False
    above = {block.key.lower() for block in blocks[:-1]} - _FIELDS
    return key not in _ABOUT and not above & _ABOUT


def _place(url: re.Match[str]) -> tuple[str, str]:
    if url["forge"]:
        return _FORGES[url["forge"].lower()], url["repository"]
    host = url["host"].lower().rstrip(".")
    # Cargo names a registry by its index, which lies on a host that anyone can publish to.
    return host + url["path"] if url["index"] else _SAME_HOST.get(host, host), url["path"]
