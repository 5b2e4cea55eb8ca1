"""What each check shows for one pull request, and for a commit that several share. Pure."""

from dataclasses import dataclass

from app.pulls.decide import covers
from app.store.records import CheckState, Conclusion, PullRecord
from app.store.reviews import Review
from reviewers.markdown import render_summary
from reviewers.types.report import Report, Verdict
from templates import phrase

CONCLUSIONS: dict[Verdict, Conclusion] = {
    "overridden": "neutral",
    "exempt": "skipped",
    "blocked": "failure",
    "incomplete": "action_required",
    "analyzed": "neutral",
    "clear": "success",
}


@dataclass(frozen=True, slots=True)
class Line:
    """A queued review's place at its installation's gate."""

    position: int
    slots: int
    expected_wait: float | None


def worded(
    name: str, conclusion: Conclusion | None = None, *, running: bool = False, **values: object
) -> CheckState:
    return titled("checks.md", name, conclusion, running, **values)


def titled(
    file: str, name: str, conclusion: Conclusion | None, running: bool = False, /, **values: object
) -> CheckState:
    """The macro gives the title on its first line, and the summary after it."""
    title, _, summary = phrase(file, name, **values).partition("\n")
    return CheckState(title=title, summary=summary.strip(), conclusion=conclusion, running=running)


def review_standing(
    record: PullRecord, latest: Review | None, report: Report | None, line: Line | None
) -> CheckState:
    if override := record.active_override:
        return worded("overridden", CONCLUSIONS["overridden"], override=override)
    if record.exemption and record.mistakes:
        return worded("breaks_settings", CONCLUSIONS["blocked"], mistakes=record.mistakes)
    if record.exemption:
        return worded("exempt", CONCLUSIONS["exempt"], exemption=record.exemption)
    if record.hold:
        return worded(record.hold)
    if latest is None or not covers(latest, record.pull) or latest.status == "queued":
        return worded("queued", line=line, problem=latest and line and latest.problem)
    if latest.status == "running":
        return worded("running", running=True, head=latest.spec.head)
    if report is None or latest.status == "failed":
        return worded("failed", CONCLUSIONS["incomplete"], problem=latest.problem)
    title, summary = render_summary(report, latest.post.url if latest.post else None)
    awaits = any(problem.code == "AWAITING_MAINTAINER" for problem in report.problems)
    conclusion = None if awaits and report.verdict == "incomplete" else CONCLUSIONS[report.verdict]
    return CheckState(title=title, summary=summary, conclusion=conclusion)


def description_standing(record: PullRecord) -> CheckState | None:
    """None until this head's description has been checked."""
    if override := record.active_override:
        return worded("overridden", CONCLUSIONS["overridden"], override=override)
    result = record.description
    return result.check if result and result.head == record.pull.head_sha else None
