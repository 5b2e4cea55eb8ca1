"""How a run ended: the job's summary, its outputs and its exit code."""

from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, select

from app.features.description.job import TOPIC
from app.github.markers import digest
from app.jobs import queue
from app.jobs.job import PullRef
from app.pulls.check_text import review_standing
from app.pulls.checks import for_pull
from app.pulls.decide import covers
from app.pulls.jobs import DESCRIPTION, REVIEW
from app.store import pulls, reviews, tables
from app.store.records import CheckState, PullRecord
from reviewers.markdown import render_report
from reviewers.types.problems import Problem
from reviewers.types.report import Report
from templates import render


@dataclass
class Outcome:
    """Filled in as the run goes, so that there is something to tell wherever it stops."""

    head: str = ""
    verdict: str = "pending"
    checks: dict[str, CheckState] = field(default_factory=dict)
    report: Report | None = None
    unposted: list[str] = field(default_factory=list)
    """Replies that did not reach the pull request."""
    notices: list[str] = field(default_factory=list)
    error: str | None = None
    gates: bool = False
    """The statuses do not hold the verdict, so the exit code has to."""

    @property
    def exit_code(self) -> int:
        if self.error:
            return 2
        if not self.gates or all(check.passes for check in self.checks.values()):
            return 0
        return 1 if any(it.conclusion == "failure" for it in self.checks.values()) else 2

    @property
    def summary(self) -> str:
        report = self.report and render_report(self.report, unanchored=self.gates)
        return render("action/summary.md", outcome=self, report=report, review_check=REVIEW)


def read_standing(connection: Connection, ref: PullRef, outcome: Outcome) -> None:
    record = pulls.require(connection, ref)
    outcome.head = record.pull.head_sha
    if not record.pull.open:
        outcome.verdict = "closed"
        return
    for name in (REVIEW, DESCRIPTION):
        outcome.checks[name] = for_pull(connection, record, name, 1).state
    latest = reviews.latest(connection, ref)
    if latest and covers(latest, record.pull) and not (latest.pending or record.exemption):
        outcome.report = reviews.report(connection, latest.id)
        if outcome.gates and outcome.report:
            # The review failed only in that its report could not be posted.
            read = replace(latest, status="done")
            outcome.checks[REVIEW] = review_standing(record, read, outcome.report, None)
    outcome.verdict = _verdict(record, outcome.checks[REVIEW], outcome.report)
    said = connection.execute(select(tables.comments).where(tables.comments.c.topic != TOPIC))
    unsaid = (it for it in said if it.body and it.shown != digest(it.body))
    outcome.unposted = [it.body for it in unsaid if not it.topic.startswith("unreviewed-")]


def unheard(connection: Connection) -> Problem | None:
    """Why an event was not acted on. Every other job tells of its own failure."""
    jobs = tables.jobs
    failed = queue.find(connection, jobs.c.state == "failed", jobs.c.queue == "deliveries")
    return failed[0].problem if failed else None


def _verdict(record: PullRecord, check: CheckState, report: Report | None) -> str:
    if record.active_override:
        return "overridden"
    if record.exemption:
        return "exempt" if check.passes else "blocked"
    if check.conclusion is None:
        return "pending"
    return report.verdict if report and check.conclusion != "action_required" else "incomplete"
