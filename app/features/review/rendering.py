"""How a report appears on the pull request: where it goes, and its text. Pure."""

from typing import Literal

from app.config.model import ReviewSettings
from app.github.markers import digest, marker
from app.github.models import Json
from app.pulls.backup import backup_marker
from app.store.records import Event, PullRecord, ReviewSpec
from reviewers import markdown
from reviewers.ledger import Ledger
from reviewers.types.problems import Problem
from reviewers.types.report import Report
from reviewers.verdict import judged
from templates import phrase

Placement = Literal["check only", "in place", "new"]


def placement(
    report: Report, spec: ReviewSpec, before: Report | None, *, notifies: bool
) -> Placement:
    """`before` is the newest report. `notifies`: it approves, or opens threads, as no edit can."""
    unsettled = all(prior.state == "still-present" for prior in report.dispositions)
    found_nothing = unsettled and not report.findings and not report.answers
    will_be_redone = bool(report.problems) and all(map(_is_temporary, report.problems))
    if report.verdict == "exempt" or (found_nothing and will_be_redone):
        return "check only"
    if before is None or notifies or not spec.current or _is_news(report, before):
        return "new"
    same_head = before.head == report.head
    if spec.asked_by:
        return "in place" if same_head and report.problems and found_nothing else "new"
    return "in place" if same_head or report.verdict != "blocked" else "new"


def _is_news(report: Report, before: Report) -> bool:
    """Whether rewriting `before` would hide something new, or erase an answer."""
    known = {finding.id for finding in before.findings}
    new_serious = any(it.serious and it.id not in known for it in report.findings)
    changed = (before.verdict, before.approves) != (report.verdict, report.approves)
    return new_serious or changed or bool(report.answers or before.answers)


def event_for(report: Report, spec: ReviewSpec, settings: ReviewSettings) -> Event:
    if settings.event != "verdict" or not spec.current:
        return "COMMENT"
    if report.verdict == "blocked":
        return "REQUEST_CHANGES"
    return "APPROVE" if report.approves else "COMMENT"


def chief_problem(report: Report) -> Problem | None:
    """The one that says what happens next: a retry helps as long as any problem is transient."""
    return min(report.problems, key=lambda problem: not _is_temporary(problem), default=None)


def _is_temporary(problem: Problem) -> bool:
    return problem.transient or problem.code == "AWAITING_MAINTAINER"


def keeping_suggestions(report: Report, before: Report, ledger: Ledger) -> Report:
    """A report that is rewritten in place must not erase what was said only there."""
    said = {finding.id for finding in before.findings} - {finding.id for finding in report.findings}
    kept = tuple(
        entry.finding
        for entry in ledger.entries
        if entry.id in said and entry.state == "open" and not entry.finding.serious
    )
    findings = sorted((*report.findings, *kept), key=lambda finding: finding.rank)
    repeated = (*report.repeated, *(finding.id for finding in kept))
    return report.model_copy(update={"findings": tuple(findings), "repeated": repeated})


def report_body(
    report: Report, ledger: Ledger, spec: ReviewSpec, record: PullRecord, *, anchored: bool
) -> str:
    keys = {"change": report.change_key, "base": digest(spec.base_ref), "report": spec.key}
    markers = [marker(kind, key) for kind, key in keys.items() if key]
    override = record.active_override if spec.head == record.pull.head_sha else None
    return markdown.render_report(
        judged(report, overridden=bool(override)),
        override=(override.by, override.reason) if override else None,
        current_head=None if spec.current else record.pull.head_sha,
        requested_by=spec.asked_by,
        unanchored=not anchored,
        marker="\n".join([backup_marker(ledger), *markers] if spec.current else markers),
    )


def superseded_body(
    report: Report, spec: ReviewSpec, newer_url: str, newer_head: str, ledger: Ledger | None = None
) -> str:
    """It keeps the copy of `ledger` for as long as no newer report has one."""
    own = marker("report", spec.key)
    own = f"{backup_marker(ledger)}\n{own}" if ledger else own
    return markdown.render_superseded(report, newer_url, own, newer_head=newer_head)


def superseded_text(
    body: str, spec: ReviewSpec, ledger: Ledger, newer_url: str, newer_head: str
) -> str:
    """For a report that Ally has only as it stands on GitHub."""
    kept = phrase("sweep.md", "superseded_text", body=body, url=newer_url, head=newer_head)
    backup = "" if newer_url else f"{backup_marker(ledger)}\n"
    return f"{kept}\n\n{backup}{marker('report', spec.key)}"


def inline_comments(report: Report, settings: ReviewSettings) -> dict[str, Json]:
    """By finding id."""
    shaped = {}
    for comment in markdown.inline_comments(report, suggestions=settings.inline_suggestions):
        anchor: Json = {"path": comment.path, "line": comment.line, "side": "RIGHT"}
        if comment.start_line:
            anchor |= {"start_line": comment.start_line, "start_side": "RIGHT"}
        shaped[comment.finding_id] = anchor | {"body": comment.body}
    return shaped
