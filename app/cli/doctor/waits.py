"""Whether a gate's limit fits the reviews that really came. Pure."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

# Nine reviews in ten should start within this many seconds.
GOOD_WAIT = 120
FEWEST_REVIEWS = 10


class Passage(NamedTuple):
    due_at: float
    started_at: float
    finished_at: float


def usual_wait(passages: Sequence[Passage]) -> float:
    return _nine_in_ten([it.started_at - it.due_at for it in passages])


def slots_needed(passages: Sequence[Passage]) -> int:
    """The lowest limit under which the same reviews would have had a good wait."""
    in_order = sorted(passages)
    limits = range(1, len(passages) + 1)
    return limits[bisect_left(limits, True, key=lambda it: _replayed(in_order, it) <= GOOD_WAIT)]


def _replayed(in_order: Sequence[Passage], slots: int) -> float:
    free_at, waits = [-math.inf] * slots, []
    for passage in in_order:
        start = max(passage.due_at, free_at[0])
        heapq.heapreplace(free_at, start + passage.finished_at - passage.started_at)
        waits.append(start - passage.due_at)
    return _nine_in_ten(waits)


def _nine_in_ten(waits: list[float]) -> float:
    return sorted(waits)[math.ceil(0.9 * len(waits)) - 1]
