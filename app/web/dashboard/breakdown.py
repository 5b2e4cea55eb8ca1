"""Tables of spending whose rounded figures add up, both across and down. Pure."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from app.store.costs import Amount, Kind, Total

COUNTED: tuple[Kind, ...] = ("review", "question", "unknown")
# Below this many dollars in all, cents would hide most of the figures.
_SMALL = 10

Key = tuple[Any, ...]


@dataclass(slots=True)
class Row:
    key: Key | None
    """None for the sum of several."""
    requests: int = 0
    tokens: int = 0
    costs: dict[Kind, float] = field(default_factory=lambda: dict.fromkeys(COUNTED, 0))
    unpriced: bool = False
    """None of its models has a known price."""

    @property
    def dollars(self) -> float:
        return sum(self.costs.values())


class Breakdown:
    """Each kind's total is rounded once, and every table shares that figure out among its rows."""

    def __init__(self, totals: Iterable[Total]) -> None:
        (whole,) = _grouped(totals, lambda key: ()) or [Row(())]
        self.digits = 4 if 0 < whole.dollars < _SMALL else 2
        shares = self._shared_out(whole.dollars, [*whole.costs.values()])
        self.total = replace(whole, key=None, costs=dict(zip(COUNTED, shares, strict=True)))

    def by_key(self, totals: Iterable[Total]) -> list[Row]:
        return self._rounded(sorted(_grouped(totals, lambda key: key), key=lambda it: it.key or ()))

    def largest(self, totals: Iterable[Total], key: Callable[[Key], Key], most: int) -> list[Row]:
        """The costliest first, and then one row for all the rest."""
        rows = sorted(_grouped(totals, key), key=lambda it: (-it.dollars, -it.tokens, it.key))
        if len(rows) > most:
            rest = rows[most - 1 :]
            costs = {kind: sum(it.costs[kind] for it in rest) for kind in COUNTED}
            requests, tokens = sum(it.requests for it in rest), sum(it.tokens for it in rest)
            rows[most - 1 :] = [Row(None, requests, tokens, costs)]
        return self._rounded(rows)

    def _rounded(self, rows: list[Row]) -> list[Row]:
        for kind in COUNTED:
            shares = self._shared_out(self.total.costs[kind], [it.costs[kind] for it in rows])
            for row, share in zip(rows, shares, strict=True):
                row.costs[kind] = share
        return rows

    def _shared_out(self, whole: float, parts: Sequence[float]) -> list[float]:
        """By the largest remainder, so no part is off by as much as its last digit."""
        scale: int = 10**self.digits
        units = [math.floor(part * scale) for part in parts]
        by_remainder = sorted(range(len(parts)), key=lambda it: units[it] - parts[it] * scale)
        for index in by_remainder[: max(round(whole * scale) - sum(units), 0)]:
            units[index] += 1
        return [it / scale for it in units]


def estimated(totals: Iterable[Total]) -> Amount:
    whole = Amount()
    for total in totals:
        whole = whole.plus(total.amount) if total.kind == "estimated" else whole
    return whole


def _grouped(totals: Iterable[Total], key: Callable[[Key], Key]) -> list[Row]:
    groups: Mapping[Key, list[Total]] = defaultdict(list)
    for total in totals:
        if total.kind in COUNTED:
            groups[key(total.key)].append(total)
    rows = [Row(it) for it in groups]
    for row, members in zip(rows, groups.values(), strict=True):
        for _, kind, amount in members:
            row.requests += amount.requests
            row.tokens += amount.tokens
            row.costs[kind] += amount.dollars
        row.unpriced = not row.dollars
    return rows
