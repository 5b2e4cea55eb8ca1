"""How a report appears on the pull request: where it goes, and its text. Pure."""

from collections.abc import Iterable
from typing import Literal

from app.config.model import ReviewSettings
from app.github.markers import digest, marker
from app.github.models import Json
from app.pulls.backup import backup_marker
from app.store.records import Event, Post, PullRecord, ReviewSpec
from reviewers import markdown
from reviewers.ledger import Ledger
from reviewers.types.findings import Finding
from reviewers.types.problems import Problem
from reviewers.types.report import Report
from reviewers.verdict import judged

Placement = Literal["check only", "in place", "new"]


def placement(
    report: Report, spec: ReviewSpec, before: Report | None, *, notifies: bool, optional: bool
) -> Placement:
    """`before` is the newest report. `notifies`: it approves, or opens threads, as no edit can.

    `optional`: if it is clean, the check alone will do.
    """
    unsettled = all(prior.state == "still-present" for prior in report.dispositions)
    found_nothing = unsettled and not report.findings and not report.answers
    will_be_redone = bool(report.problems) and all(map(_is_temporary, report.problems))
    if report.verdict == "exempt" or (found_nothing and will_be_redone):
        return "check only"
    if optional and not notifies and _is_clean(report):
        return "check only"
    if before is None or notifies or not spec.current or _is_news(report, before):
        return "new"
    if spec.asked_by:
        failed_again = before.head == report.head and report.problems and found_nothing
        return "in place" if failed_again else "new"
    return "in place"


def _is_clean(report: Report) -> bool:
    """It has nothing to tell, and nothing that recovery would need a copy of."""
    said = report.findings, report.dispositions, report.settlements, report.answers, report.advice
    return report.verdict in ("clear", "analyzed") and not (any(said) or report.weakens)


def _is_news(report: Report, before: Report) -> bool:
    """Whether rewriting `before` would hide something new, or erase an answer."""
    new_serious = _ids(report.open_serious) - _ids(before.open_serious)
    new_blocking = _ids(report.open_blocking) - _ids(before.open_blocking)
    changed = (before.verdict, before.approves) != (report.verdict, report.approves)
    changed = changed or not {*report.weakens} <= {*before.weakens}
    return changed or bool(new_serious or new_blocking or report.answers or before.answers)


def _ids(findings: Iterable[Finding]) -> set[str]:
    return {finding.id for finding in findings}


def needs_own_review(event: Event, previous: Post | None) -> bool:
    """An approval is of one commit, but a request for changes lasts until it is dismissed."""
    repeats = event == "REQUEST_CHANGES" and previous is not None and previous.event == event
    return event != "COMMENT" and not repeats


def event_for(report: Report, spec: ReviewSpec, settings: ReviewSettings) -> Event:
    if settings.event != "verdict" or not spec.current:
        return "COMMENT"
    if report.verdict == "blocked":
        return "COMMENT" if settings.mode == "advisory" else "REQUEST_CHANGES"
    return "APPROVE" if report.approves else "COMMENT"


def chief_problem(report: Report) -> Problem | None:
    """The one that says what happens next: a retry helps as long as any problem is transient."""
    return min(report.problems, key=lambda problem: not _is_temporary(problem), default=None)


def _is_temporary(problem: Problem) -> bool:
    return problem.transient or problem.code == "AWAITING_MAINTAINER"


def keeping_suggestions(report: Report, ledger: Ledger) -> Report:
    """Earlier reports are rewritten or collapsed, so each lists every open Suggestion."""
    listed = _ids(report.findings)
    kept = tuple(
        entry.finding
        for entry in ledger.entries
        if entry.state == "open" and not (entry.finding.serious or entry.lost or entry.id in listed)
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
    backup = "" if newer_url else f"{backup_marker(ledger)}\n"
    own = f"{backup}{marker('report', spec.key)}"
    return markdown.collapse_posted(body, newer_url, newer_head, own)


def inline_comments(report: Report, settings: ReviewSettings) -> dict[str, Json]:
    """By finding id."""
    shaped = {}
    for comment in markdown.inline_comments(report, suggestions=settings.inline_suggestions):
        anchor: Json = {"path": comment.path, "line": comment.line, "side": "RIGHT"}
        if comment.start_line:
            anchor |= {"start_line": comment.start_line, "start_side": "RIGHT"}
        shaped[comment.finding_id] = anchor | {"body": comment.body}
    return shaped
