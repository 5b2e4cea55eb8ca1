"""The list of reviews, and one review's page: what ran, what it cost and what it found."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from aiohttp import web
from sqlalchemy import Connection

from app.admin.operations import retry_would_help
from app.jobs import queue
from app.pulls.reconcile import load_state
from app.pulls.status import status_of
from app.settings import Settings
from app.store import costs, dashboard, pulls, reviews
from app.store.reviews import Status
from app.web import RUNTIME
from app.web.browser import ID, page, refusal, whole_number
from reviewers.ledger import Ledger
from reviewers.types.findings import Finding
from reviewers.types.report import Report, Verdict

PAGE = 25
# A verdict is `overridden` on the check alone: the review keeps what it found.
_VERDICTS = [it for it in get_args(Verdict) if it != "overridden"]
_STATUSES = [it for it in get_args(Status) if it != "done"]

routes = web.RouteTableDef()


@dataclass(slots=True)
class Bar:
    stage: str
    model: str
    start: float
    end: float | None = None
    """None if its end was not recorded."""
    tools: list[tuple[float, str]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Timeline:
    """A review's progress events, as bars on a time axis."""

    bars: list[Bar]
    seconds: float
    tools: list[tuple[str, int]]
    """How often each was called, the most used first."""


@routes.get("/reviews")
async def show_list(request: web.Request) -> web.Response:
    typed = {it: request.query.get(it, "").strip() for it in ("repository", "number", "outcome")}
    filters = {name: value for name, value in typed.items() if value}
    before, after = (whole_number(request.query.get(it, "")) for it in ("before", "after"))
    found = await request.app[RUNTIME].database.read(_read_list, filters, before, after)
    return await page("reviews", filters=filters, outcomes=_VERDICTS + _STATUSES, **found)


def _read_list(
    connection: Connection, filters: Mapping[str, str], before: int | None, after: int | None
) -> dict[str, Any]:
    wanted: dict[str, Any] = {"repository": filters.get("repository")}
    # A malformed number or an unknown outcome matches no review.
    if "number" in filters:
        wanted["number"] = whole_number(filters["number"].removeprefix("#")) or 0
    if (outcome := filters.get("outcome")) in _VERDICTS:
        wanted["verdict"] = outcome
    elif outcome:
        wanted["status"] = outcome if outcome in _STATUSES else "unknown"
    shown, more = dashboard.review_page(connection, PAGE, before=before, after=after, **wanted)
    return {
        "reviews": shown,
        "reports": {it.id: reviews.report(connection, it.id) for it in shown},
        "spent": {it.id: costs.of_pull(connection, it.ref, it.spec.key) for it in shown},
        "pulls": dashboard.pulls_at(connection, (it.ref for it in shown)),
        "newer": more if after is not None else before is not None,
        "older": more or after is not None,
    }


@routes.get(f"/reviews/{{review:{ID}}}")
async def show_review(request: web.Request) -> web.Response:
    runtime, review_id = request.app[RUNTIME], int(request.match_info["review"])
    found = await runtime.database.read(_read_review, review_id, runtime.settings)
    return await page("review", **found) if found else await refusal(404, "no_review")


def _read_review(
    connection: Connection, review_id: int, settings: Settings
) -> dict[str, Any] | None:
    review = reviews.get(connection, review_id)
    record = review and pulls.get(connection, review.ref)
    if not review or not record:
        return None
    report, ledger = reviews.report(connection, review_id), pulls.ledger(connection, review.ref)
    state = load_state(connection, record)
    override = status_of(state).override
    return {
        "review": review,
        "pull": record.pull,
        "override": override if override and override.head == review.spec.head else None,
        "outdated": state.review != review and not review.spec.after_merge,
        "report": report,
        "findings": _original_findings(report, ledger) if report else [],
        "retryable": retry_would_help(connection, review, settings),
        "job": queue.get(connection, review.job_id),
        "spent": costs.of_pull(connection, review.ref, review.spec.key),
        "timeline": lay_out(dashboard.timeline(connection, review_id)),
        "entries": {entry.id: entry for entry in ledger.shown},
        "history": reviews.history(connection, review.ref),
    }


def _original_findings(report: Report, ledger: Ledger) -> list[Finding]:
    """A stored report drops its waived findings, but the ledger keeps them."""
    waived = (it.finding for it in ledger.shown if it.waived and it.first_head == report.head)
    return list({it.id: it for it in (*report.findings, *waived)}.values())


def lay_out(events: Iterable[Sequence[Any]]) -> Timeline:
    """Events do not tell apart calls of one stage that overlap, so the earliest ends first."""
    bars: list[Bar] = []
    tools: Counter[str] = Counter()
    last = 0.0
    for at, kind, stage, detail in events:
        last = max(last, at)
        under_way = next((bar for bar in bars if bar.stage == stage and bar.end is None), None)
        if kind == "started":
            bars.append(Bar(stage, detail, at))
        elif kind == "tool":
            tools[detail] += 1
            if under_way:
                under_way.tools.append((at, detail))
        elif under_way:
            under_way.end = at
    return Timeline(bars, last, tools.most_common())
