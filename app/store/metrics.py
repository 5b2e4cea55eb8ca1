"""Running totals for plots and metrics, so that they cost the same however much is stored."""

import math
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select

from app.days import day_of
from app.store import locks
from app.store.database import add_amounts
from app.store.records import PullRef
from app.store.tables import outcomes, tallies
from reviewers.ledger import Ledger
from reviewers.ledger.model import Entry

Measure = Literal["seconds", "spend", "estimated", "fixed", "dismissed", "metrics"]

ALL_TIME = 0
_STEP = 1.04
_SHORTEST = 0.1
# A finding that Ally withdrew cost its reader as much as one that they dismissed.
_OUTCOMES: dict[str, Measure] = {
    "fixed": "fixed",
    "dismissed": "dismissed",
    "withdrawn": "dismissed",
}
_SETTLED: tuple[Measure, ...] = ("fixed", "dismissed")


@dataclass(frozen=True, slots=True)
class Outcomes:
    lens: str
    fixed: int
    dismissed: int

    @property
    def settled(self) -> int:
        return self.fixed + self.dismissed

    @property
    def share(self) -> float:
        return self.fixed / self.settled


def count_review(connection: Connection, queued_at: float, finished_at: float) -> None:
    """Times are rounded to steps of 4%, so that a day needs a few hundred rows at most."""
    step = round(math.log(max(finished_at - queued_at, _SHORTEST), _STEP))
    add_all(connection, "seconds", day_of(finished_at), {f"{_STEP**step:.4g}": 1})


def count_findings(
    connection: Connection, ref: PullRef, old: Ledger, new: Ledger, at: float | None = None
) -> None:
    """A finding counts once, by its latest outcome: a fix that is undone is taken back."""
    before = {entry.id: entry for entry in old.shown}
    changes: Counter[tuple[Measure, str]] = Counter()
    for entry in new.shown:
        was, now = _outcome(before.get(entry.id)), _outcome(entry)
        if was == now:
            continue
        key = {"repository_id": ref.repository_id, "pull": ref.number, "finding": entry.id}
        connection.execute(outcomes.delete().filter_by(**key))
        if was:
            changes[was] -= 1
        if now:
            changes[now] += 1
            settled = {"outcome": now[0], "lens": now[1], "day": day_of(at or time.time())}
            connection.execute(outcomes.insert(), key | settled)
    for (outcome, lens), amount in changes.items():
        add_all(connection, outcome, ALL_TIME, {lens: amount})


def _outcome(entry: Entry | None) -> tuple[Measure, str] | None:
    outcome = entry and _OUTCOMES.get(entry.state)
    return (outcome, entry.finding.lens) if entry and outcome else None


def lens_outcomes(connection: Connection) -> list[Outcomes]:
    """Over all time, and all repositories that Ally has served."""
    fixed, dismissed = (read(connection, it, ALL_TIME).get(ALL_TIME, {}) for it in _SETTLED)
    return _by_lens(fixed, dismissed)


def lens_outcomes_in(
    connection: Connection, days: range, repository_ids: Collection[int] | None
) -> list[Outcomes]:
    by = (outcomes.c.outcome, outcomes.c.lens)
    counts = select(*by, func.count()).where(outcomes.c.day.between(days[0], days[-1]))
    if repository_ids is not None:
        counts = counts.where(outcomes.c.repository_id.in_(repository_ids))
    found: dict[str, dict[str, float]] = {it: {} for it in _SETTLED}
    for outcome, lens, count in connection.execute(counts.group_by(*by)):
        found[outcome][lens] = count
    return _by_lens(*found.values())


def _by_lens(fixed: Mapping[str, float], dismissed: Mapping[str, float]) -> list[Outcomes]:
    each = (
        Outcomes(lens, int(fixed.get(lens, 0)), int(dismissed.get(lens, 0)))
        for lens in {*fixed, *dismissed}
    )
    return sorted((it for it in each if it.settled), key=lambda it: (-it.settled, it.lens))


def read(connection: Connection, measure: Measure, since: int) -> dict[int, dict[str, float]]:
    """Each day's amounts, by name."""
    shards = [_sharded(measure, shard) for shard in range(locks.SHARDS)]
    wanted = (
        select(tallies.c.day, tallies.c.name, func.sum(tallies.c.amount))
        .where(tallies.c.measure.in_(shards), tallies.c.day >= since)
        .group_by(tallies.c.day, tallies.c.name)
    )
    days: dict[int, dict[str, float]] = {}
    for day, name, amount in connection.execute(wanted).all():
        days.setdefault(day, {})[name] = amount
    return days


def add_all(
    connection: Connection, measure: Measure, day: int, amounts: Mapping[str, float]
) -> None:
    """Each total is spread over shards, so that no transaction waits for another's row."""
    rows = [{"name": name, "amount": amount} for name, amount in sorted(amounts.items()) if amount]
    if rows:
        key = {"measure": _sharded(measure, locks.shard(connection)), "day": day}
        add_amounts(connection, tallies, [key | row for row in rows])


def _sharded(measure: Measure, shard: int) -> str:
    return f"{measure}:{shard}" if shard else measure
