"""The engine's Markdown, in the shapes that GitHub takes."""

from app.config.model import ReviewSettings
from app.github.models import Json
from app.markers import digest, marker
from app.review.backup import backup_marker
from app.store.records import Order, PullRecord
from reviewers import markdown
from reviewers.ledger import Ledger
from reviewers.report import Report
from reviewers.verdict import judged
from templates import phrase


def report_body(
    report: Report, ledger: Ledger, order: Order, record: PullRecord, *, anchored: bool
) -> str:
    markers = [marker("base", digest(order.base_ref)), marker("report", order.key)]
    override = record.standing_override if order.head == record.pull.head_sha else None
    return markdown.render_report(
        judged(report, overridden=bool(override)),
        override=(override.by, override.reason) if override else None,
        current_head=None if order.current else record.pull.head_sha,
        requested_by=order.asked_by,
        unanchored=not anchored,
        marker="\n".join([backup_marker(ledger), *markers] if order.current else markers),
    )


def superseded_body(
    report: Report, order: Order, newer_url: str, newer_head: str, ledger: Ledger | None = None
) -> str:
    """It keeps the copy of `ledger` for as long as no newer report has one."""
    own = marker("report", order.key)
    own = f"{backup_marker(ledger)}\n{own}" if ledger else own
    return markdown.render_superseded(report, newer_url, own, newer_head=newer_head)


def superseded_text(
    body: str, order: Order, ledger: Ledger, newer_url: str, newer_head: str
) -> str:
    """For a report that Ally has only as it stands on GitHub."""
    kept = phrase("sweep.md", "superseded_text", body=body, url=newer_url, head=newer_head)
    backup = "" if newer_url else f"{backup_marker(ledger)}\n"
    return f"{kept}\n\n{backup}{marker('report', order.key)}"


def inline_comments(report: Report, settings: ReviewSettings) -> dict[str, Json]:
    """By finding id."""
    shaped = {}
    for comment in markdown.inline_comments(report, suggestions=settings.inline_suggestions):
        anchor: Json = {"path": comment.path, "line": comment.line, "side": "RIGHT"}
        if comment.start_line:
            anchor |= {"start_line": comment.start_line, "start_side": "RIGHT"}
        shaped[comment.finding_id] = anchor | {"body": comment.body}
    return shaped
