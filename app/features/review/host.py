"""Connects the engine to the job that runs it."""

import time
from dataclasses import dataclass, field

from app import stall
from app.services import Services
from app.store.records import PullRef
from app.store.spending import StoredMemo, StoredMeter
from reviewers.types.host import Host, Progress

_MAX_EVENTS = 500


@dataclass
class Timeline:
    """Each event is [seconds since the start, kind, stage, detail]."""

    events: list[tuple[float, str, str, str]] = field(default_factory=list)
    _clock: stall.StallClock = field(default_factory=stall.own_clock)
    _start: float = field(default_factory=time.monotonic)

    def __call__(self, progress: Progress) -> None:
        self._clock.tick()
        if progress.kind != "pulse" and len(self.events) < _MAX_EVENTS:
            elapsed = round(time.monotonic() - self._start, 3)
            self.events.append((elapsed, progress.kind, progress.stage, progress.detail[:200]))


def host_for(services: Services, ref: PullRef, purpose: str, timeline: Timeline) -> Host:
    return Host(
        progress=timeline,
        memo=StoredMemo(services.database, ref),
        meter=StoredMeter(services.database, services.settings, ref, purpose),
    )
