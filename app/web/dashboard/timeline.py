"""A review's progress events, as bars on a time axis."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any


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
    bars: list[Bar]
    seconds: float
    tools: list[tuple[str, int]]
    """How often each was called, the most used first."""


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
