"""A Report as GitHub shows it: the review, its inline comments and the check run's summary."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal
from urllib.parse import quote

from reviewers.ledger import Entry
from reviewers.types.findings import NO_FILE, SEVERITIES, Finding, Severity
from reviewers.types.report import Report
from templates import phrase, render

MAX_BYTES = 65_535
MAX_INLINE = 50
# More lines than this never fit.
_MAX_LISTED = 1_000
_PARTS = "report/parts.md"
_MAX_LINKED_PATH = 500
# GitHub renders these, and honours a line's anchor only in the plain view.
_RENDERED = re.compile(r"\.(?:md|mdx|markdown|rst|adoc|asciidoc|org|[ct]sv|svg|ipynb)$", re.I)
# What a posted report tells its reader to do, and its markers. Release 0.1 put the advice last.
_ADVICE_AND_MARKERS = re.compile(
    r"^\*\*Next:\*\*[^\n]*|^<details><summary>For coding agents<.*?^</details>"
    r"|^(?:### Recommended Action|<!-- ally-).*",
    re.MULTILINE | re.DOTALL,
)

_Form = Literal["review", "summary", "superseded"]


@dataclass(frozen=True, slots=True)
class Links:
    """The addresses of lines at one commit. Without a repository, there are none."""

    repository_url: str = ""
    head: str = ""

    def to(self, path: str, line: int, last_line: int = 0, commit: str = "") -> str:
        if not self.repository_url or path == NO_FILE or len(path) > _MAX_LINKED_PATH:
            return ""
        url = f"{self.repository_url}/blob/{commit or self.head}/{quote(path, errors='replace')}"
        if not line:
            return url
        view = "?plain=1" if _RENDERED.search(path) else ""
        return f"{url}{view}#L{line}" + (f"-L{last_line}" if last_line > line else "")


@dataclass(frozen=True, slots=True)
class _Section:
    """The open findings of one severity. Those that do not fit are only in `total`."""

    severity: Severity
    total: int
    shown: list[str]
    folded: list[str]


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


def collapse_posted(body: str, newer_url: str, newer_head: str, marker: str = "") -> str:
    """As `render_superseded`, from the text of a report that is no longer stored."""
    title, _, rest = _ADVICE_AND_MARKERS.sub("", body).partition("\n")
    rest = rest.replace(f"Reviewed head: {newer_head}", f"Commit: {newer_head}")
    lines = rest.split("\n")

    def attempt(room: int) -> str:
        kept = lines[:room]
        if room < len(lines):
            folds = sum(it.startswith("<details") - it.startswith("</details") for it in kept)
            kept += ["", "…", "", *["</details>"] * folds]
        text = phrase(_PARTS, "collapsed", title=title, url=newer_url, rest="\n".join(kept))
        return f"{text}\n\n{marker}".rstrip()

    whole = attempt(len(lines))
    return _longest_that_fits(attempt, len(lines)) if _overflows(whole) else whole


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
    links = Links(report.repository_url, report.head)
    return [
        InlineComment(
            finding_id=finding.id,
            path=finding.path,
            line=finding.last_line,
            start_line=finding.line if finding.line < finding.last_line else None,
            body=_comment(finding, None, links),
        )
        for finding in wanted[:MAX_INLINE]
    ]


def render_finding(entry: Entry, links: Links) -> str:
    """The body of a finding's inline comment, in its present state."""
    settled = None if entry.state == "open" else entry
    return _comment(entry.finding, settled, links)


def _comment(finding: Finding, settled: Entry | None, links: Links) -> str:
    """The template clips its words. Only the addresses of many long paths can overflow it."""
    attempt = partial(render, "report/comment.md", finding=finding, entry=settled)
    text = attempt(links=links)
    return attempt(links=Links()) if _overflows(text) else text


def _overflows(text: str) -> bool:
    return len(text.encode()) > MAX_BYTES


def _longest_that_fits(attempt: Callable[[int], str], most: int) -> str:
    rooms = range(1, most + 1)
    return attempt(bisect_left(rooms, True, key=lambda room: _overflows(attempt(room))))


def _verdict_marker(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.open_serious)
    fields = {"head": report.head, "verdict": report.verdict}
    totals = {"critical": counts["critical"], "important": counts["important"]}
    return f"<!-- ally-verdict:1 {json.dumps(fields | totals)} -->"


def _urgency(finding: Finding) -> tuple[bool, int]:
    """Sorting by it keeps the report's order, best first, among equals."""
    return not finding.blocking, finding.rank


def _render_within_limit(report: Report, form: _Form, **values: object) -> str:
    """The whole report if it fits; otherwise with every list cut to the most items that do."""
    earlier = [prior for prior in report.dispositions if prior.state == "still-present"]
    since = {prior.finding.id: prior.first_head for prior in earlier}
    findings = sorted((*report.findings, *(prior.finding for prior in earlier)), key=_urgency)
    totals = Counter(finding.severity for finding in findings)
    blocking, links = report.open_blocking, Links(report.repository_url, report.head)
    unfolded = len(blocking) + report.max_suggestions
    priors = sorted(
        report.dispositions, key=lambda it: (it.state != "still-present", it.finding.rank)
    )
    values = dict.fromkeys(("newer_head", "requested_by", "override", "unanchored", "url")) | values

    @cache
    def line(index: int) -> str:
        finding = findings[index]
        history = {"reopened": finding.id in report.reopened, "since": since.get(finding.id, "")}
        return phrase(_PARTS, "finding", finding=finding, links=links, **history)

    @cache
    def disposition(index: int) -> str:
        return phrase(_PARTS, "disposition", prior=priors[index], links=links)

    @cache
    def settlement(index: int) -> str:
        return phrase(_PARTS, "settlement", settled=report.settlements[index], links=links)

    def attempt(room: int, whole: bool = False) -> str:
        sections = {it: _Section(it, totals[it], [], []) for it in SEVERITIES}
        for index, finding in enumerate(findings[:room]):
            section = sections[finding.severity]
            (section.shown if index < unfolded else section.folded).append(line(index))
        return render(
            "report/report.md",
            report=report,
            form=form,
            blocking=blocking,
            links=links,
            sections=sections.values(),
            priors=[disposition(index) for index in range(min(room, len(priors)))],
            settled=[settlement(index) for index in range(min(room, len(report.settlements)))],
            room=room,
            whole=whole,
            **values,
        )

    text = attempt(_MAX_LISTED, whole=True)
    return _longest_that_fits(attempt, _MAX_LISTED) if _overflows(text) else text
