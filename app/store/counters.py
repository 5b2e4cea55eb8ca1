"""The counters and histograms behind the metrics. All processes share them; none expires."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from sqlalchemy import Connection, select

from app.store import metrics
from app.store.tables import reviews

BUCKETS = (0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, math.inf)
SUM = "sum"
# Every other stage is named after its lenses, and a repository can add to those.
_STAGES = {
    "fetch": "fetch",
    "analyzers": "analyzers",
    "verify": "verify",
    "prior findings": "prior_findings",
}


class Counts:
    """Amounts to add in one statement. Labels must come from a small, fixed set."""

    def __init__(self) -> None:
        self._amounts: defaultdict[str, float] = defaultdict(float)

    def count(self, name: str, *labels: str, by: float = 1) -> Self:
        self._amounts[" ".join((name, *labels))] += by
        return self

    def time(self, name: str, *labels: str, seconds: float) -> Self:
        bucket = next(bound for bound in BUCKETS if seconds <= bound)
        return self.count(name, *labels, str(bucket)).count(name, *labels, SUM, by=max(seconds, 0))

    def store(self, connection: Connection) -> None:
        metrics.add_all(connection, "metrics", metrics.ALL_TIME, self._amounts)


def count_review(connection: Connection, review_id: int) -> None:
    """For a review that has just ended. One that failed counts as incomplete, as its check says."""
    its = reviews.c
    wanted = select(its.verdict, its.timeline, its.queued_at, its.started_at, its.finished_at)
    row = connection.execute(wanted.where(its.id == review_id)).one()
    counts = Counts().count("reviews", row.verdict or "incomplete")
    counts.time("review", seconds=row.finished_at - row.queued_at)
    for stage, seconds in _stage_times(row.timeline or ()).items():
        counts.time("stage", stage, seconds=seconds)
    if row.timeline and row.verdict:
        reading = row.timeline[-1][0]
        counts.time("stage", "publish", seconds=row.finished_at - row.started_at - reading)
    counts.store(connection)


def totals(connection: Connection) -> defaultdict[str, dict[tuple[str, ...], float]]:
    """By name, then by labels. A time's last label is its bucket's bound, or `SUM`."""
    found: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
    stored = metrics.read(connection, "metrics", metrics.ALL_TIME)
    for key, amount in stored.get(metrics.ALL_TIME, {}).items():
        name, *labels = key.split(" ")
        found[name][tuple(labels)] = amount
    return found


def _stage_times(events: Iterable[tuple[float, str, str, str]]) -> dict[str, float]:
    """From each stage's first start to its last finish, since its calls run side by side."""
    moments = defaultdict(list)
    for moment, kind, stage, _ in events:
        if kind in ("started", "finished"):
            moments[_STAGES.get(stage, "lenses")].append(moment)
    return {stage: max(times) - min(times) for stage, times in moments.items()}
