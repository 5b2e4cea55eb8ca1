"""How a run ended: the job's summary, its outputs and its exit code."""

import json
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from app.features.description.job import TOPIC
from app.features.review.rendering import chief_problem
from app.jobs import queue
from app.pulls.checks.lookup import pull_check
from app.pulls.checks.text import in_mode
from app.pulls.jobs import CHECK_NAMES, REVIEW
from app.pulls.reconcile import load_state
from app.pulls.status import status_of
from app.store import comments, pulls, reviews
from app.store.records import CheckState, PullRef
from reviewers.markdown import render_report
from reviewers.types.problems import Problem
from reviewers.types.report import Report
from templates import render


@dataclass
class Outcome:
    """Filled in as the run goes, so that there is a summary wherever it stops."""

    head: str = ""
    verdict: str = "pending"
    found: list[int] = field(default_factory=list)
    """The pull requests that a `workflow_run` event is about, for other jobs to review."""
    checks: dict[str, CheckState] = field(default_factory=dict)
    report: Report | None = None
    unposted: list[str] = field(default_factory=list)
    """Replies that did not reach the pull request."""
    notices: list[str] = field(default_factory=list)
    error: str | None = None
    exit_with_verdict: bool = False
    """No status could be set, so the exit code carries the verdict."""
    advisory: bool = False
    """Not even an error fails the job, which may itself be a required check."""

    @property
    def exit_code(self) -> int:
        if self.advisory:
            return 0
        if self.error:
            return 2
        if not self.exit_with_verdict or all(check.passes for check in self.checks.values()):
            return 0
        return 1 if any(it.conclusion == "failure" for it in self.checks.values()) else 2

    @property
    def outputs(self) -> dict[str, str]:
        outputs = {"verdict": "incomplete" if self.error else self.verdict, "head": self.head}
        return outputs | ({"pull-requests": json.dumps(self.found)} if self.found else {})

    @property
    def summary(self) -> str:
        report = self.report and render_report(self.report, unanchored=self.exit_with_verdict)
        return render("action/summary.md", outcome=self, report=report, review_check=REVIEW)


def read_status(connection: Connection, ref: PullRef, outcome: Outcome) -> None:
    record = pulls.require(connection, ref)
    outcome.head = record.pull.head_sha
    state = load_state(connection, record)
    status = status_of(state)
    if status.phase == "closed":
        outcome.verdict = "closed"
        return
    if status.review and not status.in_progress:
        outcome.report = reviews.report(connection, status.review.id)
        if outcome.exit_with_verdict and outcome.report:
            # The review failed only in that its report could not be posted.
            report = outcome.report
            done = replace(status.review, verdict=report.verdict, problem=chief_problem(report))
            status = replace(status, phase="done", review=done)
    outcome.verdict = status.verdict or "pending"
    for name in CHECK_NAMES:
        outcome.checks[name] = in_mode(
            pull_check(connection, state, status, name, 1).check, state.config
        )
    outcome.unposted = [
        it.body
        for it in comments.of_pull(connection, ref)
        if it.body and not (it.is_shown or it.topic == TOPIC or it.topic.startswith("unreviewed-"))
    ]


def delivery_problem(connection: Connection) -> Problem | None:
    """Why an event was not acted on. Other jobs report their own failures."""
    failed = queue.find(connection, states=["failed"], queues=["deliveries"])
    return failed[0].problem if failed else None
