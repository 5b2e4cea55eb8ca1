"""What was spent on models. An estimate or a reservation is never added to a cost."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from app.days import day_of, start_of
from app.store import metrics
from app.store.database import add_amounts
from app.store.records import PullRef
from app.store.tables import RESERVED, costs, spend
from reviewers.types.report import Usage

Kind = Literal["review", "question", "estimated", "unknown"]
Column = Literal["day", "repository_id", "model"]

UNKNOWN_MODEL, UNKNOWN_REPOSITORY = "", 0
_AMOUNTS = ("requests", "tokens", "dollars")


class Amount(NamedTuple):
    requests: int = 0
    tokens: int = 0
    dollars: float = 0

    def plus(self, other: "Amount") -> "Amount":
        return Amount(
            self.requests + other.requests, self.tokens + other.tokens, self.dollars + other.dollars
        )


class Total(NamedTuple):
    key: tuple[Any, ...]
    kind: Kind
    amount: Amount


@dataclass(frozen=True, slots=True)
class Spent:
    counted: Amount
    """As the provider counted it."""
    estimated: Amount
    """Requests that were interrupted, or whose server reports no usage."""
    unsettled: int
    """Requests that are under way, or were lost in a crash."""


def kind_of(purpose: str) -> Kind:
    return "question" if purpose.startswith("answer-") else "review"


def add(
    connection: Connection, repository_id: int, model: str, kind: Kind, used: Usage, at: float
) -> None:
    """A request that the provider refused has used nothing, and is not counted."""
    if not used.tokens:
        return
    day, amounts = day_of(at), {"tokens": used.tokens, "dollars": used.cost or 0}
    key = {"day": day, "repository_id": repository_id, "model": model, "kind": kind}
    row = key | amounts | {"requests": used.requests}
    add_amounts(connection, costs, [row])
    metrics.add_all(connection, "estimated" if kind == "estimated" else "spend", day, amounts)


def of_pull(connection: Connection, ref: PullRef, purpose: str | None = None) -> Spent:
    """With a `purpose`, one review's share over all its attempts."""
    totals = select(
        spend.c.basis, func.count(), func.sum(spend.c.tokens), func.sum(spend.c.dollars)
    )
    totals = totals.where(
        spend.c.repository_id == ref.repository_id, spend.c.number == ref.number, spend.c.tokens > 0
    )
    if purpose is not None:
        totals = totals.where(spend.c.purpose == purpose)
    found = {
        basis: Amount(requests, int(tokens), dollars)
        for basis, requests, tokens, dollars in connection.execute(totals.group_by(spend.c.basis))
    }
    counted, estimated, reserved = (
        found.get(it, Amount()) for it in (None, "estimated", "reserved")
    )
    return Spent(counted, estimated, reserved.requests)


def totals(
    connection: Connection, days: range, repository_ids: Collection[int] | None, *by: Column
) -> list[Total]:
    """For each kind, and each value of the columns named."""
    columns = (*(costs.c[name] for name in by), costs.c.kind)
    sums = select(*columns, *(func.sum(costs.c[name]) for name in _AMOUNTS)).where(
        costs.c.day.between(days[0], days[-1]), *_among(costs.c.repository_id, repository_ids)
    )
    return [
        Total(tuple(key), kind, Amount(int(requests), int(tokens), dollars))
        for *key, kind, requests, tokens, dollars in connection.execute(sums.group_by(*columns))
    ]


def unattributed(connection: Connection, days: range, by_day: list[Total]) -> Iterator[Total]:
    """What each day's running total has beyond `by_day`, the totals of all repositories.

    It was spent on a repository that has since been erased, or before these totals were kept.
    """
    known: dict[int, Amount] = {}
    for (day,), kind, amount in by_day:
        if kind != "estimated":
            known[day] = known.get(day, Amount()).plus(amount)
    for day, whole in metrics.read(connection, "spend", days[0]).items():
        part = known.get(day, Amount())
        if day in days and (tokens := round(whole.get("tokens", 0)) - part.tokens) > 0:
            dollars = max(whole.get("dollars", 0) - part.dollars, 0)
            yield Total((day,), "unknown", Amount(0, tokens, dollars))


def unsettled(connection: Connection, days: range, repository_ids: Collection[int] | None) -> int:
    within = (spend.c.at >= start_of(days.start), spend.c.at < start_of(days.stop))
    # The sum keeps the planner on the index of reservations.
    among = _among(spend.c.repository_id + 0, repository_ids)
    count = select(func.count()).select_from(spend).where(RESERVED, *within, *among)
    return connection.execute(count).scalar_one()


def _among(column: ColumnElement[int], ids: Collection[int] | None) -> list[ColumnElement[bool]]:
    return [] if ids is None else [column.in_(ids)]
