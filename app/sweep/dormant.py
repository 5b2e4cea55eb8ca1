"""Gives pull requests that are older than Ally their checks, within GitHub's limits on writes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.pulls.jobs import refresh_check
from app.store import pulls, sweeps
from app.store.records import PullRecord

# Half of what GitHub lets an installation create, by seconds. Reviews need the rest.
MAX_WRITES = {60: 40, 3600: 250}
# GitHub asks for a second between writes that are made in bulk.
SPACING_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Unmarked:
    record: PullRecord
    names: tuple[str, ...]
    """The checks that it lacks."""


def room(planned: Sequence[float], now: float) -> int:
    """How many more writes may be planned now, given the times of the earlier ones."""
    return min(
        most - sum(at > now - seconds for at in planned) for seconds, most in MAX_WRITES.items()
    )


def most_recent(found: Sequence[Unmarked], writes: int) -> list[Unmarked]:
    """The last updated go first, since they are the likeliest to be merged."""
    chosen = []
    for it in sorted(found, key=lambda it: it.record.pull.updated_at, reverse=True):
        if (writes := writes - len(it.names)) < 0:
            break
        chosen.append(it)
    return chosen


def mark(connection: Connection, installation_id: int, chosen: Sequence[Unmarked]) -> None:
    now = time.time()
    planned = [at for at in sweeps.marked_at(connection, installation_id) if at > now - 3600]
    for it in chosen:
        if pulls.get(connection, it.record.ref) is None:
            continue
        for name in it.names:
            planned.append(max(now, planned[-1] + SPACING_SECONDS) if planned else now)
            head, delay = it.record.pull.head_sha, planned[-1] - now
            refresh_check(connection, it.record.ref, head, name, delay=delay)
    sweeps.save_marked_at(connection, installation_id, planned)
