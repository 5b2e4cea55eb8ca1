"""Lockfile entries that are downloaded from another host than before. No model reads a lockfile."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from reviewers.analyzers.analyzer import Analyzer, AnalyzerError, Diagnostic, Side, Source
from reviewers.analyzers.execution import check_each
from reviewers.git.objects import join, parent
from reviewers.source.scope import is_ignored, is_lockfile, is_manifest
from reviewers.types.change import FileChange
from reviewers.types.findings import ANALYZERS, Severity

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
_METADATA = frozenset(
    """
    $schema _readme authors bugs changelog deprecated description docs documentation extra funding
    homepage issues license licenses notification-url scripts suggest support
    """.split()  # noqa: SIM905
)
_ALWAYS_DOWNLOADED = frozenset({"resolved", "resolution", "tarball"})
_SAME_HOST = {"api.github.com": "github.com", "codeload.github.com": "github.com"}
_FORGES = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}


_MAX_BYTES = 32 * 1024 * 1024
# A new file of the first name takes the place of the second.
_OVERRIDES = {"npm-shrinkwrap.json": "package-lock.json"}


class _Download(NamedTuple):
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


async def _targets(head: Side, _: Sequence[Source]) -> list[Source]:
    """Includes lockfiles that look binary or oversized, so that neither hides an entry."""
    return [
        await _read(head, file.path, file.new_blob)
        for file in head.change.files
        if is_lockfile(file.path)
        and file.new_blob
        and not (file.new_link or file.path.endswith(".lockb") or is_ignored(head.rules, file.path))
        and head.rules.for_path(file.path).runs(ANALYZERS)
    ]


async def _scan(head: Side, sources: Sequence[Source]) -> list[Diagnostic]:
    files = {file.path: file for file in head.change.files}
    declared = "\n".join(
        line.text.lower()
        for file in files.values()
        if is_manifest(file.path)
        for hunk in file.hunks
        for line in hunk.lines
        if line.mark == "+"
    )
    diagnostics: list[Diagnostic] = []
    for source in sources:
        if old := await _before(head, files[source.path]):
            (found,) = await check_each(partial(_compare, old, declared), [source])
            diagnostics += found
    return diagnostics


async def _read(side: Side, path: str, blob: str) -> Source:
    found = await side.repo.blob(blob, _MAX_BYTES)
    if found.size > _MAX_BYTES:
        raise AnalyzerError(f"{path} is too large to check")
    return Source(path, blob, found.data)


async def _before(head: Side, file: FileChange) -> Source | None:
    if file.old_blob:
        return await _read(head, file.old_path, file.old_blob)
    name = _OVERRIDES.get(file.path.rpartition("/")[2])
    paths = [join(parent(file.path), name)] if name else []
    return next(iter(await head.read(await head.repo.lookup(head.change.base, paths))), None)


def _compare(old: Source, declared: str, new: Source) -> Iterator[Diagnostic]:
    """One diagnostic for each host, at its first entry."""
    before: dict[str, set[str]] = defaultdict(set)
    for download in _downloads(old.lines):
        before[download.entry].add(download.host)
    known = {host for hosts in before.values() for host in hosts if host}
    reported = {""}
    for download in _downloads(new.lines):
        entry, host, path, line = download
        if host in reported or host in before.get(entry, ()):
            continue
        # The package's own path on a registry that the lockfile already uses.
        if host in known and path.startswith(f"/{entry}/-/"):
            continue
        if entry and entry in before:
            code = "changed-host"
        elif host in known or _is_declared(download, declared):
            continue
        else:
            code = "new-host"
        reported.add(host)
        # With no host at the base, this one may be the usual registry.
        blocks = code == "changed-host" or known
        severity: Severity = "important" if blocks else "suggestion"
        yield Diagnostic(new.path, line, code, severity, f"{entry} {host}", subject=host)


def _is_declared(download: _Download, declared: str) -> bool:
    """Whether a manifest, which a model reads, asks for it by host or as `owner/repository`."""
    repository = "/".join(download.path.lower().strip("/:").split("/")[:2])
    repository = repository.partition("#")[0].removesuffix(".git")
    shorthand = download.host == "github.com" and "/" in repository and repository in declared
    return shorthand or any(f"{start}{download.host}" in declared for start in ("//", "@"))


def _downloads(lines: Iterable[str]) -> Iterator[_Download]:
    """Reads JSON, TOML, YAML and similar formats with one rule, by indentation.

    A URL belongs to the nearest outer key that names a package, or else to the `name` beside it.
    """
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
            yield _Download(_entry(blocks), "", "", number)
        for url in _URL.finditer(text):
            if _is_downloaded(text[max(url.start() - 60, 0) : url.start()], blocks):
                yield _Download(_entry(blocks), *_host_and_path(url), number)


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
    return key not in _METADATA and not above & _METADATA


def _host_and_path(url: re.Match[str]) -> tuple[str, str]:
    if url["forge"]:
        return _FORGES[url["forge"].lower()], url["repository"]
    host = url["host"].lower().rstrip(".")
    # Cargo names a registry by its index, which is on a host that anyone can publish to.
    return host + url["path"] if url["index"] else _SAME_HOST.get(host, host), url["path"]


# It compares the two sides itself, so it reads nothing at the base.
ANALYZER = Analyzer(
    "lockfiles",
    reads=lambda source: False,
    scan=_scan,
    codes=lambda: ("changed-host", "new-host"),
    targets=_targets,
)
