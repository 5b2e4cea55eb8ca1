"""The review of a head that was merged unread. It posts no report: at most, a comment."""

from sqlalchemy import Connection

from app.features.review.conclude import end
from app.features.review.rendering import chief_problem
from app.github.models import Pull
from app.pulls.comments import upsert_comment
from app.pulls.merged import remember_findings
from app.store import pulls, reviews
from app.store.reviews import Review
from app.store.spending import drop_memos
from reviewers.git.cache import Mirror
from reviewers.ledger import Ledger, with_settlements
from reviewers.source.landing import tip_before
from reviewers.types.report import Report
from templates import phrase

_TOPIC = "after-merge"
_MAX_LISTED = 20


async def fetch(mirror: Mirror, pull: Pull, since: float) -> tuple[str, str]:
    """Gives the base as it was before the merge, and the default branch's tip."""
    assert pull.merge_commit
    repo, default, commit = mirror.repository, pull.repository.default_branch, pull.merge_commit
    commits = [pull.head_sha, commit]
    tips = await mirror.fetch(branches=[default], pull=pull.number, commits=commits, since=since)
    before = await tip_before(repo, pull.head_sha, commit, pull.base_sha)
    return before or (await repo.require(f"{commit}^"))[0], tips[default]


def conclude(connection: Connection, review: Review, report: Report, ledger: Ledger) -> None:
    ref = review.ref
    report, ledger = with_settlements(report, ledger, pulls.ledger(connection, ref))
    problem = chief_problem(report)
    end(connection, review, "done", problem, report=report, verdict=report.verdict, ledger=None)
    pulls.save_ledger(connection, ref, ledger)
    remember_findings(connection, ref)
    if problem is None:
        drop_memos(connection, ref)
    posted = reviews.newest_posted(reviews.history(connection, ref))
    before = reviews.report(connection, posted.id) if posted else None
    said = {finding.id for finding in before.open_serious} if before else set()
    if news := [finding for finding in report.open_serious if finding.id not in said]:
        shown = {"findings": news[:_MAX_LISTED], "total": len(news)}
        words = phrase("report/memory.md", "after_merge", report=report, **shown)
        upsert_comment(connection, ref, _TOPIC, words)
