"""What a check shows for a status. Pure."""

from dataclasses import dataclass

from app.config.load import RepoConfig
from app.pulls.status import PullState, Status, description_result, exemption_of
from app.store.records import CheckState, Conclusion, PullRecord
from reviewers.markdown import render_summary
from reviewers.types.report import Report, Verdict
from templates import phrase

_CONCLUSIONS: dict[Verdict, Conclusion] = {
    "overridden": "neutral",
    "exempt": "skipped",
    "blocked": "failure",
    "incomplete": "action_required",
    "analyzed": "neutral",
    "clear": "success",
}
_WORST_FIRST = ("failure", "action_required", "cancelled", None, "neutral", "skipped", "success")


@dataclass(frozen=True, slots=True)
class QueuePosition:
    position: int
    slots: int
    expected_wait: float | None


def from_template(
    file: str, name: str, conclusion: Conclusion | None, running: bool = False, /, **values: object
) -> CheckState:
    """The macro gives the title on its first line, and the summary after it."""
    title, _, summary = phrase(file, name, **values).partition("\n")
    return CheckState(title=title, summary=summary.strip(), conclusion=conclusion, running=running)


def review_check(
    status: Status, report: Report | None = None, queued: QueuePosition | None = None
) -> CheckState:
    conclusion, review = status.verdict and _CONCLUSIONS[status.verdict], status.review

    def text(name: str, **values: object) -> CheckState:
        return from_template("checks.md", name, conclusion, name == "running", **values)

    if status.override:
        return text("overridden", override=status.override)
    if status.mistakes:
        return text("breaks_settings", mistakes=status.mistakes)
    if status.exemption:
        return text("exempt", exemption=status.exemption)
    if status.hold:
        return text(status.hold)
    if review is None or status.phase == "queued":
        return text("queued", line=queued, problem=review and queued and review.problem)
    if status.phase == "running":
        return text("running", head=review.spec.head)
    if status.phase == "failed":
        return text("failed", problem=review.problem)
    url = review.post.url if review.post else None
    if report is None:
        return from_template("sweep.md", "adopted", conclusion, verdict=review.verdict, url=url)
    title, summary = render_summary(report, url)
    return CheckState(title=title, summary=summary, conclusion=conclusion)


def with_exemption_note(check: CheckState, state: PullState) -> CheckState:
    exemption = exemption_of(state.record.pull, state.config.settings.review.exempt)
    if not (exemption and state.blocked and check.conclusion == "failure"):
        return check
    note = phrase("checks.md", "not_exempt", exemption=exemption)
    return check.model_copy(update={"summary": f"{note}\n\n{check.summary}"})


def description_check(record: PullRecord) -> CheckState | None:
    """None while this head's description is about to be checked."""
    if override := record.active_override:
        return from_template("checks.md", "overridden", "neutral", override=override)
    if record.dormant and record.description is None:
        return from_template("checks.md", "dormant", None)
    return description_result(record)


def in_mode(check: CheckState, config: RepoConfig) -> CheckState:
    """The last step before any check is shown, so shared heads and groups compare true results."""
    if not config.advisory:
        return check
    would = check.conclusion or "pending"
    title = phrase("checks.md", "advisory_title", title=check.title)
    summary = f"{phrase('checks.md', 'advisory', would=would)}\n\n{check.summary}"
    shown = {"title": title, "summary": summary, "conclusion": "neutral", "running": False}
    return check.model_copy(update=shown | {"instead_of": would})


def severity(check: CheckState) -> int:
    """0 for the worst."""
    return _WORST_FIRST.index(check.conclusion)
