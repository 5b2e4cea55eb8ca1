"""Credentials that one commit of a change added and a later one removed."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewers.analyzers import secrets
from reviewers.analyzers.analyzer import Alarm, Side, Source
from reviewers.analyzers.paths import is_fixture
from reviewers.analyzers.running import compute, compute_each, recall, remember
from reviewers.analyzers.wording import as_findings
from reviewers.git import history
from reviewers.git.content import ASSET_SUFFIXES, suffix
from reviewers.source.scope import is_ignored
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.stages import Analysis
from templates import phrase

MAX_COMMITS = 500
MAX_VERSIONS = 1_000
MAX_BYTES = 16 * 1024 * 1024
_VERSIONS_AT_ONCE = 16


class _Version(NamedTuple):
    path: str
    blob: str


async def with_removed_secrets(
    analysis: Analysis, head: Side, tip: str, unscreened: Container[str]
) -> Analysis:
    """`tip` is the base branch's. `unscreened` paths are not searched at the head, nor here."""
    git, bases = head.repo.git, (tip, head.change.base)
    commits = await history.newest_commits(git, head.commit, bases, MAX_COMMITS + 1)
    if len(commits) < 2:
        return analysis
    edits, listed_all = await history.edits(git, commits[-MAX_COMMITS:])
    written, inherited = _versions(edits)
    final = {_Version(file.path, file.new_blob or "") for file in head.change.files}

    def wanted(version: _Version) -> bool:
        path = version.path
        if version in final or path in unscreened or suffix(path) in ASSET_SUFFIXES:
            return False
        return head.rules.for_path(path).runs(ANALYZERS) and not is_ignored(head.rules, path)

    passing = await compute(lambda: list(filter(wanted, written)))
    alarms = await _scan(head, passing)
    if not (listed_all and len(commits) <= MAX_COMMITS and len(alarms) == len(passing)):
        note = phrase("report/evidence.md", "history_in_part")
        analysis = replace(analysis, shortfalls=(*analysis.shortfalls, note))
    first: dict[str, tuple[_Version, Alarm]] = {}
    for version in passing:
        for alarm in alarms.get(version, ()):
            if alarm.severity == "critical":
                first.setdefault(alarm.subject, (version, alarm))
    if not first:
        return analysis
    paths = {version.path for version, _ in first.values()}
    for old in (await _scan(head, sorted(inherited, key=lambda it: it.path not in paths))).values():
        for alarm in old:
            first.pop(alarm.subject, None)
    found = [await _finding(head, *it, written[it[0]]) for it in first.values()]
    removed = (it for it in found if not _is_at_head(it, analysis.findings))
    return replace(analysis, findings=(*analysis.findings, *removed))


def _versions(edits: Iterable[history.Edit]) -> tuple[dict[_Version, str], list[_Version]]:
    """Those that the commits wrote, each with its first commit, and those that they began from."""
    written: dict[_Version, str] = {}
    inherited: dict[_Version, None] = {}
    for edit in edits:
        before = (_Version(edit.path, blob) for blob in edit.before)
        inherited |= dict.fromkeys(version for version in before if version not in written)
        if edit.after:
            written.setdefault(_Version(edit.path, edit.after), edit.commit)
    return written, list(inherited)


async def _scan(head: Side, versions: Sequence[_Version]) -> dict[_Version, list[Alarm]]:
    """As many as the limits allow, in their order. An earlier review's results cost nothing."""
    known = {it: alarms for it in versions if (alarms := recall(head, it)) is not None}
    due = [version for version in versions if version not in known][:MAX_VERSIONS]
    await head.repo.prefetch(version.blob for version in due)
    room = MAX_BYTES
    while due and room > 0:
        batch, due = due[:_VERSIONS_AT_ONCE], due[_VERSIONS_AT_ONCE:]
        blobs = await head.repo.blobs(version.blob for version in batch)
        sources = [Source(*it, blobs[it.blob]) for it in batch if it.blob in blobs]
        room -= sum(len(source.data) for source in sources)
        for source, alarms in zip(sources, await compute_each(_alarms, sources), strict=True):
            version = _Version(source.path, source.blob)
            known[version] = alarms
            remember(head, version, alarms)
    return known


def _alarms(source: Source) -> list[Alarm]:
    """Lowered by a fixture's path or a waiver, as they would be at the head."""
    return [
        replace(alarm, severity="suggestion")
        if is_fixture(source.path) or secrets.ANALYZER.waives(source, alarm)
        else alarm
        for alarm in secrets.check(source)
    ]


async def _finding(head: Side, version: _Version, alarm: Alarm, commit: str) -> Finding:
    (source,) = await head.read({version.path: version.blob})
    finding = await compute(lambda: next(as_findings("secrets", [alarm], {source.path: source})))
    message = phrase("report/evidence.md", "in_commit", message=finding.message, commit=commit)
    return finding.model_copy(update={"commit": commit, "message": message})


def _is_at_head(removed: Finding, findings: Iterable[Finding]) -> bool:
    """A waiver added at its line lowers it. A move to the tests does not."""
    same = (finding for finding in findings if finding.secret == removed.secret)
    return any(finding.serious or finding.path == removed.path for finding in same)
