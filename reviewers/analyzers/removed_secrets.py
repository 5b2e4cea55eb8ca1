"""Credentials that one commit of the change added and a later one removed."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from reviewers.analyzers import cache
from reviewers.analyzers.analyzer import Diagnostic, Side, Source
from reviewers.analyzers.execution import check_each, compute
from reviewers.analyzers.findings import as_findings
from reviewers.analyzers.secrets import ANALYZER, check
from reviewers.git import history
from reviewers.git.content import ASSET_SUFFIXES, SAMPLE_BYTES, suffix, traits
from reviewers.source.paths import is_fixture
from reviewers.source.scope import is_ignored
from reviewers.types.findings import ANALYZERS, NO_FILE, Finding
from reviewers.types.stages import Analysis
from templates import phrase

MAX_COMMITS = 10_000
MAX_VERSIONS = 1_000
MAX_BYTES = 16 * 1024 * 1024
_BATCH_SIZE = 16


class _Version(NamedTuple):
    path: str
    blob: str


async def with_removed_secrets(
    analysis: Analysis, head: Side, tip: str, skipped: Container[str]
) -> Analysis:
    """`tip` is the base branch's commit. `skipped` paths are not searched at the head."""
    git, bases = head.repo.git, (tip, head.change.base)
    commits = await history.newest_commits(git, head.commit, bases, MAX_COMMITS + 1)
    if len(commits) < 2:
        return analysis
    # Newest first, here and in the scan, so that a limit cuts off the oldest commits.
    edits, listed_all = await history.edits(git, commits[::-1][:MAX_COMMITS])
    written, inherited = await compute(lambda: _versions(reversed(edits)))
    final = {it.path: _Version(it.path, it.new_blob) for it in head.change.files if it.new_blob}

    def is_searched(version: _Version) -> bool:
        if version == final.get(version.path) or is_ignored(head.rules, version.path):
            return False
        return head.rules.for_path(version.path).runs(ANALYZERS)

    def order(version: _Version) -> tuple[bool, bool]:
        return version.path in skipped, _has_asset_name(version)

    replaced = await compute(lambda: list(filter(is_searched, written)))
    newest_first = replaced[::-1]
    scanned = await _scan(head, await compute(lambda: sorted(newest_first, key=order)))
    cut_off = not listed_all or len(commits) > MAX_COMMITS
    if cut_off or any(it not in scanned and it.path not in skipped for it in replaced):
        analysis = replace(analysis, findings=(*analysis.findings, _unsearched()))
    if cut_off or len(scanned) < len(replaced):
        note = phrase("report/evidence.md", "history_in_part")
        analysis = replace(analysis, shortfalls=(*analysis.shortfalls, note))
    hits = [
        (it, one)
        for it in replaced
        for one in scanned.get(it, ())
        if one.severity == "critical" and head.rules.level_of(f"secrets/{one.code}") == "default"
    ]
    if not hits:
        return analysis

    # A credential is not reported here if its file still has it, or if the base already had it.
    paths = {version.path for version, _ in hits}
    at_head = await _scan(head, [version for path, version in final.items() if path in paths])
    kept = {(one.path, one.subject) for one in chain(*at_head.values())}
    at_base = await _scan(head, sorted(inherited, key=lambda it: it.path not in paths))
    old = {one.subject for one in chain(*at_base.values())}
    first: dict[str, Finding] = {}
    for version, one in hits:
        if not (one.subject in first or one.subject in old or (one.path, one.subject) in kept):
            first[one.subject] = await _finding(head, version, one, written[version])
    reported = {finding.secret for finding in analysis.findings if finding.serious}
    removed = (finding for finding in first.values() if finding.secret not in reported)
    return replace(analysis, findings=(*analysis.findings, *removed))


def _unsearched() -> Finding:
    """Its rule is not under `secrets/`: there is nothing to revoke, so a full search closes it."""
    return Finding(
        severity="critical",
        lens=ANALYZERS,
        rule="history/unsearched",
        path=NO_FILE,
        line=0,
        message=phrase("report/evidence.md", "unsearched"),
        remedy=phrase("report/evidence.md", "unsearched_remedy"),
    )


def _versions(edits: Iterable[history.Edit]) -> tuple[dict[_Version, str], list[_Version]]:
    """The versions that the commits wrote, each with its first commit, and those they inherited."""
    written: dict[_Version, str] = {}
    inherited: dict[_Version, None] = {}
    for edit in edits:
        before = (_Version(edit.path, blob) for blob in edit.before)
        inherited |= dict.fromkeys(version for version in before if version not in written)
        if edit.after:
            written.setdefault(_Version(edit.path, edit.after), edit.commit)
    return written, list(inherited)


async def _scan(head: Side, versions: Sequence[_Version]) -> dict[_Version, list[Diagnostic]]:
    """Scans in order until a limit is reached. Cached results do not count toward the limits."""
    results: dict[_Version, list[Diagnostic]] = cache.known(head, versions)
    pending = [version for version in versions if version not in results][:MAX_VERSIONS]
    # Assets can be huge, so they are fetched batch by batch, and only within the limit.
    await head.repo.prefetch(it.blob for it in pending if not _has_asset_name(it))
    remaining = MAX_BYTES
    while pending and remaining > 0:
        batch, pending = pending[:_BATCH_SIZE], pending[_BATCH_SIZE:]
        blobs = await head.repo.blobs(version.blob for version in batch)
        sources = []
        for version in batch:
            # As at the head, neither an asset nor an oversized file is searched.
            asset = await _asset_size(head, version)
            sources.append(Source(*version, b"" if asset else blobs.get(version.blob, b"")))
            remaining -= asset
        remaining -= sum(len(source.data) for source in sources)
        for source, found in zip(sources, await check_each(_graded, sources), strict=True):
            version = _Version(source.path, source.blob)
            results[version] = found
            cache.put(head, version, found)
    return results


async def _asset_size(head: Side, version: _Version) -> int:
    """Zero unless both its name and its first bytes are those of an image, an archive or such."""
    if not _has_asset_name(version):
        return 0
    found = traits(await head.repo.blob(version.blob, SAMPLE_BYTES))
    return found.size if found.asset and not found.script else 0


def _has_asset_name(version: _Version) -> bool:
    return suffix(version.path) in ASSET_SUFFIXES


def _graded(source: Source) -> list[Diagnostic]:
    """Lowered by a fixture's path or a waiver, as they would be at the head."""
    return [
        replace(diagnostic, severity="suggestion")
        if is_fixture(source.path) or ANALYZER.waives(source, diagnostic)
        else diagnostic
        for diagnostic in check(source)
    ]


async def _finding(head: Side, version: _Version, diagnostic: Diagnostic, commit: str) -> Finding:
    (source,) = await head.read({version.path: version.blob})
    (finding,) = await as_findings("secrets", [diagnostic], {source.path: source})
    message = phrase("report/evidence.md", "in_commit", message=finding.message, commit=commit)
    return finding.model_copy(update={"commit": commit, "message": message})
