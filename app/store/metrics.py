"""Running totals for plots and metrics, so that they cost the same however much is stored."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Literal

from sqlalchemy import Connection, Insert, func, select

from app.store import locks
from app.store.database import insert_for
from app.store.tables import tallies
from reviewers.ledger import Ledger
from reviewers.types.report import Usage

Measure = Literal["seconds", "spend", "fixed", "dismissed", "metrics"]

ALL_TIME = 0
DAY = 86_400
_STEP = 1.04
_SHORTEST = 0.1
# A finding that Ally withdrew cost its reader as much as one that they dismissed.
_OUTCOMES: dict[str, Measure] = {
    "fixed": "fixed",
    "dismissed": "dismissed",
    "withdrawn": "dismissed",
}


def day_of(moment: float) -> int:
    """Days since the epoch, in UTC."""
    return int(moment // DAY)


def start_of(day: int) -> float:
    return day * DAY


def day_start(moment: float) -> float:
    """The last midnight UTC."""
    return start_of(day_of(moment))


def count_review(connection: Connection, queued_at: float, finished_at: float) -> None:
    """Times are rounded to steps of 4%, so that a day needs a few hundred rows at most."""
    step = round(math.log(max(finished_at - queued_at, _SHORTEST), _STEP))
    add_all(connection, "seconds", day_of(finished_at), {f"{_STEP**step:.4g}": 1})


def count_spend(connection: Connection, used: Usage, at: float | None = None) -> None:
    day = day_of(at or time.time())
    add_all(connection, "spend", day, {"tokens": used.tokens, "dollars": used.cost or 0})


def count_findings(connection: Connection, old: Ledger, new: Ledger) -> None:
    """A finding counts once, by its latest outcome: a fix that is undone is taken back."""
    before = {entry.id: entry for entry in old.entries}
    changes: Counter[tuple[Measure, str]] = Counter()
    for entry in new.entries:
        for version, amount in ((before.get(entry.id), -1), (entry, 1)):
            if version and (outcome := _OUTCOMES.get(version.state)):
                changes[outcome, version.finding.lens] += amount
    for (outcome, lens), amount in changes.items():
        add_all(connection, outcome, ALL_TIME, {lens: amount})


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
        connection.execute(_addition(connection.dialect.name), [key | row for row in rows])


def _sharded(measure: Measure, shard: int) -> str:
    return f"{measure}:{shard}" if shard else measure


@cache
def _addition(dialect: str) -> Insert:
    insert = insert_for(dialect, tallies)
    added = {"amount": tallies.c.amount + insert.excluded.amount}
    return insert.on_conflict_do_update(index_elements=list(tallies.primary_key), set_=added)
