"""Lockfile entries that are downloaded from another host than before. No model reads a lockfile."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from reviewers.analyzers.analyzer import Alarm, Analyzer, AnalyzerError, Side, Source
from reviewers.analyzers.lockfile_urls import Download, downloads
from reviewers.analyzers.running import compute
from reviewers.git.objects import join, parent
from reviewers.source.scope import is_ignored, is_lockfile, is_manifest
from reviewers.types.change import FileChange
from reviewers.types.findings import ANALYZERS, Severity

_MAX_BYTES = 32 * 1024 * 1024
# A new file of the first name takes the place of the second.
_OVERRIDES = {"npm-shrinkwrap.json": "package-lock.json"}


async def _targets(head: Side, _: Sequence[Source]) -> list[Source]:
    """Whatever their size or bytes, so that neither can hide an entry."""
    return [
        await _read(head, file.path, file.new_blob)
        for file in head.change.files
        if is_lockfile(file.path)
        and file.new_blob
        and not (file.new_link or file.path.endswith(".lockb") or is_ignored(head.rules, file.path))
        and head.rules.for_path(file.path).runs(ANALYZERS)
    ]


async def _read(side: Side, path: str, blob: str) -> Source:
    found = await side.repo.blob(blob, _MAX_BYTES)
    if found.size > _MAX_BYTES:
        raise AnalyzerError(f"{path} is too large to check")
    return Source(path, blob, found.data)


async def _scan(head: Side, sources: Sequence[Source]) -> list[Alarm]:
    files = {file.path: file for file in head.change.files}
    declared = "\n".join(
        line.text.lower()
        for file in files.values()
        if is_manifest(file.path)
        for hunk in file.hunks
        for line in hunk.lines
        if line.mark == "+"
    )
    alarms: list[Alarm] = []
    for source in sources:
        if old := await _before(head, files[source.path]):
            alarms += await compute(partial(list, _compare(old, source, declared)))
    return alarms


async def _before(head: Side, file: FileChange) -> Source | None:
    if file.old_blob:
        return await _read(head, file.old_path, file.old_blob)
    name = _OVERRIDES.get(file.path.rpartition("/")[2])
    paths = [join(parent(file.path), name)] if name else []
    return next(iter(await head.read(await head.repo.lookup(head.change.base, paths))), None)


def _compare(old: Source, new: Source, declared: str) -> Iterator[Alarm]:
    """One alarm for each host, at its first entry."""
    before: dict[str, set[str]] = defaultdict(set)
    for download in downloads(old.lines):
        before[download.entry].add(download.host)
    known = {host for hosts in before.values() for host in hosts if host}
    said = {""}
    for download in downloads(new.lines):
        entry, host, path, line = download
        if host in said or host in before.get(entry, ()):
            continue
        # The package's own place on a registry that the lockfile already uses.
        if host in known and path.startswith(f"/{entry}/-/"):
            continue
        if entry and entry in before:
            code = "changed-host"
        elif host in known or _is_declared(download, declared):
            continue
        else:
            code = "new-host"
        said.add(host)
        # With no host at the base, this one may be the usual registry.
        blocks = code == "changed-host" or known
        severity: Severity = "important" if blocks else "suggestion"
        yield Alarm(new.path, line, code, severity, f"{entry} {host}", subject=host)


def _is_declared(download: Download, declared: str) -> bool:
    """Whether a manifest, which a model reads, asks for it by host or as `owner/repository`."""
    repository = "/".join(download.path.lower().strip("/:").split("/")[:2])
    repository = repository.partition("#")[0].removesuffix(".git")
    shorthand = download.host == "github.com" and "/" in repository and repository in declared
    return shorthand or any(f"{start}{download.host}" in declared for start in ("//", "@"))


# It compares the two sides itself, so it reads nothing at the base.
ANALYZER = Analyzer("lockfiles", reads=lambda source: False, scan=_scan, targets=_targets)
