"""The engine's Markdown, in the shapes that GitHub takes."""

from app.config.model import ReviewSettings
from app.github.markers import digest, marker
from app.github.models import Json
from app.pulls.backup import backup_marker
from app.store.records import PullRecord, ReviewSpec
from reviewers import markdown
from reviewers.ledger import Ledger
from reviewers.types.report import Report
from reviewers.verdict import judged
from templates import phrase


def report_body(
    report: Report, ledger: Ledger, spec: ReviewSpec, record: PullRecord, *, anchored: bool
) -> str:
    markers = [marker("base", digest(spec.base_ref)), marker("report", spec.key)]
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
    kept = phrase("sweep.md", "superseded_text", body=body, url=newer_url, head=newer_head)
    backup = "" if newer_url else f"{backup_marker(ledger)}\n"
    return f"{kept}\n\n{backup}{marker('report', spec.key)}"


def inline_comments(report: Report, settings: ReviewSettings) -> dict[str, Json]:
    """By finding id."""
    shaped = {}
    for comment in markdown.inline_comments(report, suggestions=settings.inline_suggestions):
        anchor: Json = {"path": comment.path, "line": comment.line, "side": "RIGHT"}
        if comment.start_line:
            anchor |= {"start_line": comment.start_line, "start_side": "RIGHT"}
        shaped[comment.finding_id] = anchor | {"body": comment.body}
    return shaped
