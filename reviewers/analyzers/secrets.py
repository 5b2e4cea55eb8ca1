"""Committed credentials: at the head, and in earlier commits of the change."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Side, Source, comment_waiver
from reviewers.analyzers.execution import cache_get, cache_put, compute, compute_each, file_by_file
from reviewers.analyzers.findings import as_findings
from reviewers.git import history
from reviewers.git.content import ASSET_SUFFIXES, suffix
from reviewers.source.paths import is_example, is_fixture, is_test
from reviewers.source.scope import is_ignored
from reviewers.source.secrets import find_secrets
from reviewers.types.change import FileChange
from reviewers.types.findings import ANALYZERS, Finding, Severity
from reviewers.types.stages import Analysis
from templates import phrase

MAX_COMMITS = 500
MAX_VERSIONS = 1_000
MAX_BYTES = 16 * 1024 * 1024
_VERSIONS_AT_ONCE = 16


def adds_secret(file: FileChange) -> bool:
    added = (line.text for hunk in file.hunks for line in hunk.lines if line.mark == "+")
    return bool(find_secrets("\n".join(added)))


def _check(source: Source) -> Iterator[Diagnostic]:
    for secret in find_secrets(source.text):
        severity: Severity = "suggestion" if _is_sample(source.path, secret.kind) else "critical"
        yield Diagnostic(source.path, secret.line, secret.kind, severity, subject=secret.digest)


def _is_sample(path: str, kind: str) -> bool:
    if kind == "private-key":
        return is_test(path) or is_example(path)
    # Every finding in a fixture is lowered later, and a recorded token should still be reported.
    return is_test(path) and not is_fixture(path)


ANALYZER = Analyzer(
    "secrets",
    reads=lambda source: True,
    scan=file_by_file(_check),
    waives=comment_waiver(r"pragma: ?allowlist (?:nextline )?secret|gitleaks:allow|hog:ignore"),
)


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
    diagnostics = await _scan(head, passing)
    if not (listed_all and len(commits) <= MAX_COMMITS and len(diagnostics) == len(passing)):
        note = phrase("report/evidence.md", "history_in_part")
        analysis = replace(analysis, shortfalls=(*analysis.shortfalls, note))
    first: dict[str, tuple[_Version, Diagnostic]] = {}
    for version in passing:
        for diagnostic in diagnostics.get(version, ()):
            if diagnostic.severity == "critical":
                first.setdefault(diagnostic.subject, (version, diagnostic))
    if not first:
        return analysis
    paths = {version.path for version, _ in first.values()}
    for old in (await _scan(head, sorted(inherited, key=lambda it: it.path not in paths))).values():
        for diagnostic in old:
            first.pop(diagnostic.subject, None)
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


async def _scan(head: Side, versions: Sequence[_Version]) -> dict[_Version, list[Diagnostic]]:
    """As many as the limits allow, in their order. An earlier review's results cost nothing."""
    known = {it: diagnostics for it in versions if (diagnostics := cache_get(head, it)) is not None}
    due = [version for version in versions if version not in known][:MAX_VERSIONS]
    await head.repo.prefetch(version.blob for version in due)
    room = MAX_BYTES
    while due and room > 0:
        batch, due = due[:_VERSIONS_AT_ONCE], due[_VERSIONS_AT_ONCE:]
        blobs = await head.repo.blobs(version.blob for version in batch)
        sources = [Source(*it, blobs[it.blob]) for it in batch if it.blob in blobs]
        room -= sum(len(source.data) for source in sources)
        for source, diagnostics in zip(
            sources, await compute_each(_diagnostics, sources), strict=True
        ):
            version = _Version(source.path, source.blob)
            known[version] = diagnostics
            cache_put(head, version, diagnostics)
    return known


def _diagnostics(source: Source) -> list[Diagnostic]:
    """Lowered by a fixture's path or a waiver, as they would be at the head."""
    return [
        replace(diagnostic, severity="suggestion")
        if is_fixture(source.path) or ANALYZER.waives(source, diagnostic)
        else diagnostic
        for diagnostic in _check(source)
    ]


async def _finding(head: Side, version: _Version, diagnostic: Diagnostic, commit: str) -> Finding:
    (source,) = await head.read({version.path: version.blob})
    finding = await compute(
        lambda: next(as_findings("secrets", [diagnostic], {source.path: source}))
    )
    message = phrase("report/evidence.md", "in_commit", message=finding.message, commit=commit)
    return finding.model_copy(update={"commit": commit, "message": message})


def _is_at_head(removed: Finding, findings: Iterable[Finding]) -> bool:
    """A waiver added at its line lowers it. A move to the tests does not."""
    same = (finding for finding in findings if finding.secret == removed.secret)
    return any(finding.serious or finding.path == removed.path for finding in same)
