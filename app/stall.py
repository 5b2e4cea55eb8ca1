"""The clock that measures how long a job has gone without real progress."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class StallClock:
    def __init__(self) -> None:
        self.progressed_at = time.monotonic()
        self.pauses = 0

    def tick(self) -> None:
        self.progressed_at = time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0.0 if self.pauses else time.monotonic() - self.progressed_at


current: ContextVar[StallClock | None] = ContextVar("stall_clock", default=None)


def own_clock() -> StallClock:
    """The running job's or, outside a job, one that nobody watches."""
    return current.get() or StallClock()


def progressed() -> None:
    if clock := current.get():
        clock.tick()


@contextmanager
def paused() -> Iterator[None]:
    """Stop the running job's clock for a wait that is no fault, such as a rate limit."""
    clock = own_clock()
    clock.pauses += 1
    try:
        yield
    finally:
        clock.pauses -= 1
        clock.tick()
