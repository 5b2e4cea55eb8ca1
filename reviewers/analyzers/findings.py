"""Runs one analyzer over a change, and turns its new diagnostics into findings."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import templates
from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Side, Source
from reviewers.analyzers.baseline import move_sources, new_diagnostics, unparsed
from reviewers.analyzers.execution import compute
from reviewers.git.text import decode, split_lines
from reviewers.source.paths import is_fixture, is_meant_to_be_broken
from reviewers.source.secrets import mask
from reviewers.source.syntax import Definition, definitions_of, enclosing
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.settings import ReviewRules
from reviewers.workers import FileError

# Findings are matched and stored in the process that serves everyone, outside any worker's budget.
_MAX_FINDINGS = 5_000
_MAX_LINE_CHARACTERS = 50_000_000
"""Of the lines that have a diagnostic. Each diagnostic reads its whole line."""
_MAX_DETAIL = 200
_MAX_EVIDENCE = 500
_SECRET_DIGITS = 10


async def find_new(
    analyzer: Analyzer, head: Side, changed: Sequence[Source], left_out: Collection[str]
) -> list[Finding]:
    """Scans the head, and then the base of only those files that have a diagnostic."""
    changed = [source for source in changed if source.path not in left_out]
    targets = await compute(lambda: list(filter(analyzer.reads, changed)))
    if analyzer.targets:
        targets = [it for it in await analyzer.targets(head, targets) if it.path not in left_out]
    diagnostics = await analyzer.scan(head, targets) if targets else []
    diagnostics = [
        diagnostic
        for diagnostic in diagnostics
        if head.rules.for_path(diagnostic.path).runs(ANALYZERS)
    ]
    if not diagnostics:
        return []
    files, base = head.change.files, replace(head, name="base")
    now = {source.path: source for source in targets}
    long_lines = f"{analyzer.name} reports too much on very long lines"

    def line_length(diagnostic: Diagnostic) -> int:
        return len(now[diagnostic.path].line(diagnostic.line))

    await compute(lambda: _limit(diagnostics, _MAX_LINE_CHARACTERS, long_lines, line_length))
    old_paths = {diagnostic.path: diagnostic.path for diagnostic in diagnostics}
    if analyzer.targets:
        # What is resolved across files depends on which are scanned together.
        old_paths |= {path: path for path in now}
    old_paths |= {file.path: file.old_path for file in files if file.path in old_paths}
    moved = await compute(lambda: move_sources(files, diagnostics, now))
    before = {old.path: old for old in await base.open([*old_paths.values(), *moved])}
    readable = await compute(lambda: list(filter(analyzer.reads, before.values())))
    old_diagnostics = await analyzer.scan(base, readable) if readable else []
    new = await compute(lambda: new_diagnostics(files, diagnostics, old_diagnostics, now, before))
    if paths := sorted(unparsed(diagnostics) - unparsed(new)):
        head.shortfalls.add(
            templates.phrase("report/evidence.md", "unparsed", analyzer=analyzer.name, paths=paths)
        )
    earlier = {path: before[old] for path, old in old_paths.items() if old in before}
    if analyzer.regrade:
        new = await analyzer.regrade(head, new, now, earlier)

    def wanted() -> list[Diagnostic]:
        rules = {(one.path, one.code) for one in new if one.path in earlier}
        disabled = {(path, code) for path, code in rules if analyzer.disables(earlier[path], code)}
        enabled = (one for one in new if (one.path, one.code) not in disabled)
        kept = (_with_waivers(analyzer, one, now) for one in enabled)
        return list(filter(None, (_at_level(analyzer, one, head.rules) for one in kept if one)))

    kept = await compute(wanted)
    _limit(kept, _MAX_FINDINGS, f"{analyzer.name} has over {_MAX_FINDINGS:,} findings", lambda _: 1)
    return await as_findings(analyzer.name, kept, now)


def _limit(
    diagnostics: Sequence[Diagnostic], most: int, cause: str, cost: Callable[[Diagnostic], int]
) -> None:
    """Names the costliest file, so that the others can be analyzed without it."""
    by_path = Counter[str]()
    for diagnostic in diagnostics:
        by_path[diagnostic.path] += cost(diagnostic)
    if by_path.total() > most:
        [(path, _)] = by_path.most_common(1)
        raise FileError(path, "ANALYSIS_LIMIT", f"{cause}, and {path} has the most")


def _at_level(analyzer: Analyzer, diagnostic: Diagnostic, rules: ReviewRules) -> Diagnostic | None:
    level = rules.level_of(f"{analyzer.name}/{diagnostic.code}")
    if level == "default":
        return diagnostic
    return None if level == "off" else replace(diagnostic, severity="suggestion")


def _with_waivers(
    analyzer: Analyzer, diagnostic: Diagnostic, now: Mapping[str, Source]
) -> Diagnostic | None:
    """A waiver or a fixture's path lowers it by one step, so a blocking one stays visible."""
    if is_fixture(diagnostic.path) and is_meant_to_be_broken(diagnostic.path):
        return None
    if is_fixture(diagnostic.path) or analyzer.waives(now[diagnostic.path], diagnostic):
        return (
            None
            if diagnostic.severity == "suggestion"
            else replace(diagnostic, severity="suggestion")
        )
    return diagnostic


async def as_findings(
    analyzer: str, diagnostics: Sequence[Diagnostic], sources: Mapping[str, Source]
) -> list[Finding]:
    defined = await definitions_of({one.path: sources[one.path].text for one in diagnostics})
    return await compute(lambda: list(_findings(analyzer, diagnostics, sources, defined)))


def _findings(
    analyzer: str,
    diagnostics: Sequence[Diagnostic],
    sources: Mapping[str, Source],
    defined: Mapping[str, Sequence[Definition]],
) -> Iterator[Finding]:
    in_order = sorted(
        diagnostics,
        key=lambda diagnostic: (
            diagnostic.path,
            diagnostic.line,
            diagnostic.code,
            diagnostic.detail,
        ),
    )
    for path, in_file in groupby(in_order, lambda diagnostic: diagnostic.path):
        masked = split_lines(mask(decode(sources[path].data)))
        distinct = {(it.line, it.code, it.detail, _secret_id(analyzer, it)): it for it in in_file}
        inside = enclosing(defined[path], (it.line for it in distinct.values()))
        for diagnostic in distinct.values():
            message, remedy = _message_and_remedy(analyzer, diagnostic)
            around = inside.get(diagnostic.line)
            yield Finding(
                severity=diagnostic.severity,
                lens=ANALYZERS,
                rule=f"{analyzer}/{diagnostic.code}",
                path=path,
                line=max(1, min(diagnostic.line, len(masked))),
                message=message,
                remedy=remedy,
                evidence="".join(masked[diagnostic.line - 1 : diagnostic.line])[:_MAX_EVIDENCE],
                symbol=around.qualified_name if around else "",
                secret=_secret_id(analyzer, diagnostic),
            )


def _secret_id(analyzer: str, diagnostic: Diagnostic) -> str:
    return diagnostic.subject[:_SECRET_DIGITS] if analyzer == "secrets" else ""


def _message_and_remedy(analyzer: str, diagnostic: Diagnostic) -> tuple[str, str]:
    """Each template gives the message on its first line and the remedy on its second."""
    detail = " ".join(mask(diagnostic.detail).split())
    if len(detail) > _MAX_DETAIL:
        detail = detail[:_MAX_DETAIL] + "…"
    message, remedy = templates.render(
        f"analyzers/{analyzer}.md", code=diagnostic.code, detail=detail
    ).split("\n")
    return message, remedy
