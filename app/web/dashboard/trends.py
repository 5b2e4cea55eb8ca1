"""The overview's figures: time to review, spend, and what became of each lens's findings."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from sqlalchemy import Connection

from app.store import metrics

DAYS = 30
_ROUND_SECONDS = (2, 4, 10, 20, 40, 60, 80, 120, 240, 360, 600, 1200, 2400, 7200, 14_400, 43_200)


@dataclass(frozen=True, slots=True)
class Span:
    """One day, or all of the days together."""

    start: datetime
    reviews: int
    median: float
    slow: float
    """Nine in ten reviews took no longer."""
    dollars: float
    tokens: int


@dataclass(frozen=True, slots=True)
class Fate:
    lens: str
    fixed: int
    dismissed: int

    @property
    def settled(self) -> int:
        return self.fixed + self.dismissed

    @property
    def share(self) -> float:
        return self.fixed / self.settled


@dataclass(frozen=True, slots=True)
class Trends:
    days: list[Span]
    total: Span
    lenses: list[Fate]

    @property
    def every_lens(self) -> Fate:
        return Fate(
            "", sum(it.fixed for it in self.lenses), sum(it.dismissed for it in self.lenses)
        )

    @property
    def top_seconds(self) -> float:
        most = max(day.slow for day in self.days)
        return next((top for top in _ROUND_SECONDS if top >= most), most)

    @property
    def top_dollars(self) -> float:
        return _round_up(max(0.02, *(day.dollars for day in self.days)))

    @property
    def top_tokens(self) -> float:
        return _round_up(max(2, *(day.tokens for day in self.days)))


def read(connection: Connection, now: float) -> Trends:
    first = metrics.day_of(now) - DAYS + 1
    times = metrics.read(connection, "seconds", first)
    spend = metrics.read(connection, "spend", first)
    days = [_span(it, times.get(it, {}), spend.get(it, {})) for it in range(first, first + DAYS)]
    return Trends(days, _span(first, _sum(times), _sum(spend)), _fates(connection))


def _sum(days: Mapping[int, Mapping[str, float]]) -> Mapping[str, float]:
    total: Counter[str] = Counter()
    for amounts in days.values():
        total.update(amounts)
    return total


def _span(day: int, times: Mapping[str, float], spend: Mapping[str, float]) -> Span:
    counts = sorted((float(seconds), count) for seconds, count in times.items())
    reviews = sum(times.values())

    def quantile(share: float) -> float:
        running = zip(counts, accumulate(count for _, count in counts), strict=True)
        return next((seconds for (seconds, _), seen in running if seen >= share * reviews), 0)

    return Span(
        start=datetime.fromtimestamp(metrics.start_of(day), UTC),
        reviews=int(reviews),
        median=quantile(0.5),
        slow=quantile(0.9),
        dollars=spend.get("dollars", 0),
        tokens=int(spend.get("tokens", 0)),
    )


def _fates(connection: Connection) -> list[Fate]:
    fixed = _sum(metrics.read(connection, "fixed", metrics.ALL_TIME))
    dismissed = _sum(metrics.read(connection, "dismissed", metrics.ALL_TIME))
    fates = (Fate(it, int(fixed[it]), int(dismissed[it])) for it in {*fixed, *dismissed})
    return sorted((it for it in fates if it.settled), key=lambda it: (-it.settled, it.lens))


def _round_up(most: float) -> float:
    """The top of an axis whose half is a round number too."""
    unit = 10.0 ** math.floor(math.log10(most))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= most)
