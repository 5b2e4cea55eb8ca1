"""The one place that decides a verdict."""

from reviewers.types.report import Report, Verdict


def verdict(report: Report, *, overridden: bool = False) -> Verdict:
    """From what was read and what is open. The report's own `verdict` plays no part."""
    if overridden:
        return "overridden"
    if report.open_blocking:
        return "blocked"
    if report.problems or report.unread:
        return "incomplete"
    if not report.in_scope:
        return "exempt"
    return "clear" if report.model and not report.no_lens else "analyzed"


def judged(report: Report, *, overridden: bool = False) -> Report:
    """The report with its verdict derived again."""
    return report.model_copy(update={"verdict": verdict(report, overridden=overridden)})
