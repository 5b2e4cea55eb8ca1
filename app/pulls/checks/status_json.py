"""A head's status for scripts. Pure."""

from collections.abc import Sequence
from functools import partial

from app.config.load import RepoConfig
from app.github.models import first_label
from app.github.status_format import (
    WORDS,
    Action,
    Actor,
    Description,
    Next,
    Overridden,
    PullStatus,
    Result,
    ReviewProblem,
    Seen,
    Settled,
    next_step,
    result_of,
    worst,
)
from app.pulls.checks.shared_heads import PullCheck
from app.pulls.checks.text import description_check
from app.pulls.status import Status
from app.store.records import CheckState, DescriptionResult, PullRecord
from reviewers.types.findings import Finding
from reviewers.types.problems import Code, Problem
from reviewers.types.report import Report
from templates import phrase

_RESULTS: dict[str | None, Result] = {
    None: "pending",
    "blocked": "blocked",
    "incomplete": "incomplete",
}
# After any other problem, whoever may ask for a review can simply try again.
_REMEDIES: dict[Code, tuple[Actor, Action]] = {
    "ANALYSIS_LIMIT": ("author", "fix"),
    "AWAITING_MAINTAINER": ("maintainer", "request_review"),
    "CAP_INSTALLATION": ("operator", "repair"),
    "CAP_PULL_REQUEST": ("operator", "repair"),
    "CHANGE_TOO_LARGE": ("author", "fix"),
    "CONFIG_INVALID": ("maintainer", "repair"),
    "FILE_MOVED": ("author", "fix"),
    "FILE_TOO_LARGE": ("author", "fix"),
    "MODEL_DECLINED": ("operator", "repair"),
    "MODEL_OUTPUT_LIMIT": ("operator", "repair"),
    "MODEL_REFUSED": ("operator", "repair"),
    "MODEL_VANISHED": ("operator", "repair"),
    "NO_MERGE_BASE": ("author", "fix"),
}

_words = partial(phrase, WORDS)


def pull_status(
    review: PullCheck, description: PullCheck, records: Sequence[PullRecord] = ()
) -> PullStatus:
    """Of the two checks as a commit shows them. `records`: every pull request with that head."""
    status, report, record = review.status, review.report, review.record
    verdict = "incomplete" if _awaits_retry(status) else status.verdict
    checked, override = _checked(description.record), status.override
    described = Description(
        result=result_of(description.check.conclusion),
        title=description.check.title,
        problems=checked.problems if checked else (),
    )
    reviewed = _RESULTS.get(verdict, "passed")
    findings = _open_findings(report) if report else ()
    return PullStatus(
        number=record.pull.number,
        head=record.pull.head_sha,
        result=worst((reviewed, described.result)),
        verdict=verdict,
        phase=status.phase,
        waiting_for="maintainer" if status.awaits_maintainer else status.hold,
        title=review.check.title,
        url=review.url,
        next=_next(review, reviewed, description, described.result),
        findings=findings,
        settled=tuple(
            Settled(finding=it.finding, state=it.state, by=it.by, reason=it.reason)
            for it in (report.settlements if report else ())
        ),
        override=override and Overridden(by=override.by, reason=override.reason),
        problems=_problems(status, report),
        unread=report.unread if report else (),
        description=described,
        seen=tuple(_seen(it, review.state.config) for it in records or [record]),
        # An earlier release stored no problems, and a report that was adopted has only its verdict.
        truncated=(described.result == "blocked" and not described.problems)
        or (status.phase == "done" and report is None),
    )


def commit_status(head: str, number: int, check: CheckState, phase: str) -> PullStatus:
    """For a commit that heads no open pull request: a merge group's, or a former head."""
    result = result_of(check.conclusion)
    step = next_step("nobody", "none", check.title)
    if result == "pending":
        step = next_step("ally", "wait", _words("working"))
    return PullStatus(
        number=number, head=head, result=result, phase=phase, title=check.title, next=step
    )


def as_advisory(status: PullStatus) -> PullStatus:
    """Nothing blocks, but what has not been read is still not called passed."""
    parts = [status.result]
    if status.description:
        reviewed = _RESULTS.get(status.verdict, "passed")
        unread = reviewed == "blocked" and status.phase == "done" and status.problems
        parts = ["incomplete" if unread else reviewed, status.description.result]
    result = worst("passed" if it == "blocked" else it for it in parts)
    return status.model_copy(update={"advisory": True, "result": result})


def can_wait(status: Status, before: CheckState | None, description: CheckState) -> bool:
    """Whether a description's new result can go out with the review check's next write.

    That spares a request for most pushes, and changes neither `result` nor `next`.
    """
    under_way = status.phase in ("queued", "running") and not _awaits_retry(status)
    return under_way and description.passes and (before is None or before.passes)


def _open_findings(report: Report) -> tuple[Finding, ...]:
    others = (it for it in report.findings if not it.serious)
    return tuple(sorted((*report.open_serious, *others), key=lambda it: (not it.blocking, it.rank)))


def _problems(status: Status, report: Report | None) -> tuple[ReviewProblem, ...]:
    own = [status.review.problem] if status.review and status.review.problem else []
    return (
        *(ReviewProblem(code="CONFIG_INVALID", message=it) for it in status.mistakes),
        *(
            ReviewProblem(code=it.code, message=_explained(it))
            for it in (report.problems if report else own)
        ),
    )


def _explained(problem: Problem) -> str:
    """As the check words it, which leaves out the operator's private details."""
    return _words("explain", problem=problem)


def _checked(record: PullRecord) -> DescriptionResult | None:
    """The stored result, if it is what the check shows."""
    stored = record.description
    return stored if stored and description_check(record) is stored.check else None


def _seen(record: PullRecord, config: RepoConfig) -> Seen:
    checked, settings = _checked(record), config.settings
    exempting = settings.review.exempt.labels, settings.description.exempt.labels
    return Seen(
        number=record.pull.number,
        base=record.pull.base_ref,
        description=checked.text_digest if checked else "",
        labels=tuple(filter(None, (first_label(record.pull.labels, it) for it in exempting))),
        last_command=record.last_command,
    )


def _awaits_retry(status: Status) -> bool:
    """It failed, and the sweep's next attempt may be an hour away, which is too long to wait."""
    review = status.review
    if status.override or status.phase != "queued" or review is None:
        return False
    return bool(review.problem) and review.runs > 1 and not review.spec.asked_by


def _next(review: PullCheck, reviewed: Result, description: PullCheck, described: Result) -> Next:
    status, url = review.status, review.record.pull.html_url
    description_url = description.record.pull.html_url
    # A record that came from a listing lacks the author's permission, which asking looks up.
    may_ask = review.state.trusted or review.record.insider is None
    asker: Actor = "author" if may_ask else "maintainer"
    reviewing = reviewed == "pending" and status.in_progress
    is_checked = _checked(description.record) is not None
    checking = described == "pending" and not (is_checked or description.state.untouched)
    if reviewing or checking or (status.hold == "description" and described == "passed"):
        return next_step("ally", "wait", _words("working"), url)
    if reviewed == "blocked":
        count = len(review.report.open_blocking) if review.report else 0
        message = _words("fix_settings") if status.mistakes else _words("fix", count=count)
        return next_step("author", "fix", message, url)
    if described == "blocked":
        return next_step("author", "edit_description", _words("edit_description"), description_url)
    if reviewed != "passed" and status.review and (problem := status.review.problem):
        actor, action = _REMEDIES.get(problem.code, (asker, "retry"))
        return next_step(actor, action, _explained(problem), url)
    if described == "incomplete":
        return next_step("maintainer", "repair", description.check.summary, description_url)
    if reviewed == described == "passed":
        return next_step("nobody", "none", _words("passed"))
    if status.hold == "draft":
        return next_step("author", "mark_ready", _words("mark_ready"), url)
    if described == "pending" and is_checked:  # Only a draft's stored result is pending.
        return next_step("author", "mark_ready", _words("mark_ready"), description_url)
    waiting = description.check if reviewed == "passed" else review.check
    if status.hold == "paused":
        return next_step("maintainer", "resume", waiting.summary, url)
    return next_step(asker, "request_review", waiting.summary, url)
