"""A Report as GitHub shows it: the review, its inline comments and the check run's summary."""

import json
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Literal

from reviewers.ledger import Entry
from reviewers.types.findings import SEVERITIES, Finding
from reviewers.types.report import Disposition, Report
from templates import phrase, render

MAX_BYTES = 65_535
MAX_INLINE = 50
# More lines than this never fit.
_MAX_LISTED = 1_000
_PARTS = "report/parts.md"

_Form = Literal["review", "summary", "superseded"]


@dataclass(frozen=True, slots=True)
class InlineComment:
    finding_id: str
    path: str
    line: int
    """The last line that it covers."""
    start_line: int | None
    """The first, if it covers several."""
    body: str


def render_report(
    report: Report,
    *,
    current_head: str | None = None,
    requested_by: str | None = None,
    override: tuple[str, str] | None = None,
    unanchored: bool = False,
    marker: str = "",
) -> str:
    """`marker` is a hidden line of the caller's. `unanchored`: GitHub took no inline comments.

    `override` is who passed this head by hand, and why.
    """
    newer_head = current_head if current_head != report.head else None
    return _render_within_limit(
        report,
        "review",
        newer_head=newer_head,
        requested_by=requested_by,
        override=override,
        unanchored=unanchored,
        markers=[marker, _verdict_marker(report)],
    )


def render_superseded(
    report: Report, newer_url: str, marker: str = "", *, newer_head: str | None = None
) -> str:
    """An earlier report, without its verdict marker: a script must find only a current verdict.

    If `newer_head` is this report's head too, the `Reviewed head:` line is left out as well.
    """
    return _render_within_limit(
        report, "superseded", url=newer_url, newer_head=newer_head, markers=[marker]
    )


def render_summary(report: Report, url: str | None = None) -> tuple[str, str]:
    """A check run's title and summary. `url` is the report's."""
    return phrase(_PARTS, "title", report=report), _render_within_limit(
        report, "summary", url=url, markers=[]
    )


def inline_comments(report: Report, *, suggestions: bool) -> list[InlineComment]:
    """For blocking findings that have no comment yet; with `suggestions`, for the others too."""
    wanted = [
        finding
        for finding in sorted(report.findings, key=_urgency)
        if finding.on_diff
        and finding.id not in report.repeated
        and not finding.raised_by
        and (finding.blocking or suggestions)
    ]
    return [
        InlineComment(
            finding_id=finding.id,
            path=finding.path,
            line=finding.last_line,
            start_line=finding.line if finding.line < finding.last_line else None,
            body=render("report/comment.md", finding=finding, entry=None),
        )
        for finding in wanted[:MAX_INLINE]
    ]


def render_finding(entry: Entry) -> str:
    """The body of a finding's inline comment, in its present state."""
    settled = None if entry.state == "open" else entry
    return render("report/comment.md", finding=entry.finding, entry=settled)


def _verdict_marker(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.open_serious)
    fields = {"head": report.head, "verdict": report.verdict}
    totals = {"critical": counts["critical"], "important": counts["important"]}
    return f"<!-- ally-verdict:1 {json.dumps(fields | totals)} -->"


def _urgency(item: Finding | Disposition) -> tuple[bool, int]:
    if isinstance(item, Finding):
        return not item.blocking, item.rank
    return not (item.state == "still-present" and item.finding.blocking), item.finding.rank


def _render_within_limit(report: Report, form: _Form, **values: object) -> str:
    """The whole report if it fits; otherwise with every list cut to the most items that do."""
    items: list[Finding | Disposition] = [*report.findings, *report.dispositions]
    items.sort(key=_urgency)
    blocking = report.open_blocking
    values = dict.fromkeys(("newer_head", "requested_by", "override", "unanchored", "url")) | values

    @cache
    def line(index: int) -> str:
        if isinstance(item := items[index], Disposition):
            return phrase(_PARTS, "disposition", prior=item)
        return phrase(_PARTS, "finding", finding=item, reopened=item.id in report.reopened)

    @cache
    def settlement(index: int) -> str:
        return phrase(_PARTS, "settlement", settled=report.settlements[index])

    def attempt(room: int, whole: bool = False) -> str:
        lines: dict[str, list[str]] = {section: [] for section in ("prior", *SEVERITIES)}
        for index, item in enumerate(items[:room]):
            lines[item.severity if isinstance(item, Finding) else "prior"].append(line(index))
        return render(
            "report/report.md",
            report=report,
            form=form,
            blocking=blocking,
            lines=lines,
            settled=[settlement(index) for index in range(min(room, len(report.settlements)))],
            room=room,
            whole=whole,
            **values,
        )

    def overflows(text: str) -> bool:
        return len(text.encode()) > MAX_BYTES

    if not overflows(text := attempt(_MAX_LISTED, whole=True)):
        return text
    rooms = range(1, _MAX_LISTED + 1)
    return attempt(bisect_left(rooms, True, key=lambda room: overflows(attempt(room))))
