"""How a finished review appears on the pull request. Pure."""

from typing import Literal

from app.config.model import ReviewSettings
from app.store.records import Event, ReviewSpec
from reviewers.ledger import Ledger
from reviewers.types.problems import Problem
from reviewers.types.report import Report

Placement = Literal["check only", "in place", "new"]


def choose(report: Report, spec: ReviewSpec, before: Report | None, *, notifies: bool) -> Placement:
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
    """Whether rewriting `before` would slip something in unseen, or erase an answer."""
    said = {finding.id for finding in before.findings}
    graver = any(it.serious and it.id not in said for it in report.findings)
    changed = (before.verdict, before.approves) != (report.verdict, report.approves)
    return graver or changed or bool(report.answers or before.answers)


def event_for(report: Report, spec: ReviewSpec, settings: ReviewSettings) -> Event:
    if settings.event != "verdict" or not spec.current:
        return "COMMENT"
    if report.verdict == "blocked":
        return "REQUEST_CHANGES"
    return "APPROVE" if report.approves else "COMMENT"


def chief_problem(report: Report) -> Problem | None:
    """The one that says what happens next: a retry helps as long as any problem may pass."""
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
