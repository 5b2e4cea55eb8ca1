"""A calendar day, week or month, in UTC. Pure."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, get_args

Length = Literal["day", "week", "month"]
LENGTHS: tuple[Length, ...] = get_args(Length)

_EPOCH = date(1970, 1, 1)


def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


@dataclass(frozen=True, slots=True)
class Period:
    length: Length
    first: date
    last: date

    @classmethod
    def around(cls, length: Length, day: date) -> "Period":
        """A week starts on Monday."""
        if length == "day":
            return cls(length, day, day)
        if length == "week":
            monday = day - timedelta(day.weekday())
            return cls(length, monday, monday + timedelta(6))
        first = day.replace(day=1)
        return cls(length, first, (first + timedelta(31)).replace(day=1) - timedelta(1))

    @property
    def days(self) -> range:
        """As days since the epoch."""
        return range((self.first - _EPOCH).days, (self.last - _EPOCH).days + 1)

    @property
    def earlier(self) -> date:
        return self.first - timedelta(1)

    @property
    def later(self) -> date:
        return self.last + timedelta(1)
