"""The scale of a plot of spending."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol


class Spending(Protocol):
    @property
    def dollars(self) -> float: ...
    @property
    def tokens(self) -> int: ...


class Axis(NamedTuple):
    unit: Literal["dollars", "tokens"]
    top: float

    @classmethod
    def for_spending(cls, days: Sequence[Spending]) -> "Axis":
        """In tokens, if no model has a price."""
        if dollars := max(day.dollars for day in days):
            return cls("dollars", _round_up(max(dollars, 0.02)))
        return cls("tokens", _round_up(max(2, *(day.tokens for day in days))))


def _round_up(most: float) -> float:
    """The top of an axis whose half is a round number too."""
    unit = 10.0 ** math.floor(math.log10(most))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= most)
