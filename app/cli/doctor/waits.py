"""Whether a gate's limit fits the reviews that really came. Pure."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Sequence

from app.jobs.listing import Timing

# Nine reviews in ten should start within this many seconds.
GOOD_WAIT = 120
FEWEST_REVIEWS = 10


def usual_wait(timings: Sequence[Timing]) -> float:
    return _nine_in_ten([it.started_at - it.due_at for it in timings])


def slots_needed(timings: Sequence[Timing]) -> int:
    """The lowest limit under which the same reviews would have had a good wait."""
    in_order = sorted(timings)
    limits = range(1, len(timings) + 1)
    return limits[bisect_left(limits, True, key=lambda it: _replayed(in_order, it) <= GOOD_WAIT)]


def _replayed(in_order: Sequence[Timing], slots: int) -> float:
    free_at, waits = [-math.inf] * slots, []
    for timing in in_order:
        start = max(timing.due_at, free_at[0])
        heapq.heapreplace(free_at, start + timing.finished_at - timing.started_at)
        waits.append(start - timing.due_at)
    return _nine_in_ten(waits)


def _nine_in_ten(waits: list[float]) -> float:
    return sorted(waits)[math.ceil(0.9 * len(waits)) - 1]
