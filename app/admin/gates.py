"""Each installation's review gate: what was configured, and what can really run."""

import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select

from app.jobs import gate
from app.jobs.gate import EVERY_INSTALLATION
from app.jobs.queue import UNFINISHED
from app.settings import CONCURRENCY_RULE, MAX_CONCURRENCY, Settings
from app.store.tables import gates, jobs, workers
from templates import phrase

DEFAULT_LIMIT: int = Settings.model_fields["concurrency"].default


class RefusedError(Exception):
    """An operator's request that cannot be carried out. The message says why."""


@dataclass(frozen=True, slots=True)
class Fleet:
    """The live processes that run reviews."""

    workers: int
    capacity: int
    """The reviews that they can run at once, over all installations."""
    default: int | None
    """Their ALLY_CONCURRENCY: the highest, where they differ, since each admits by its own."""


@dataclass(frozen=True, slots=True)
class Gate:
    installation_id: int
    """0 is the limit of every installation that has none of its own, with the counts of all."""
    configured: int
    source: Literal["installation", "all", "default"]
    effective: int
    running: int
    waiting: int
    why_lower: str | None


def fleet(connection: Connection) -> Fleet:
    totals = select(func.count(), func.sum(workers.c.capacity), func.max(workers.c.concurrency))
    live = workers.c.heartbeat_at + workers.c.lease >= time.time()
    count, capacity, default = connection.execute(totals.where(live, workers.c.capacity > 0)).one()
    return Fleet(count, int(capacity or 0), default)


def list_gates(connection: Connection, fallback: int = DEFAULT_LIMIT) -> list[Gate]:
    """The gate for all, then each installation that has had a review or has a limit of its own.

    `fallback` stands in for ALLY_CONCURRENCY while no worker is there to tell it.
    """
    state = _State.read(connection, fallback)
    return [state.gate(it) for it in sorted({EVERY_INSTALLATION, *state.limits})]


def gate_of(connection: Connection, installation_id: int, fallback: int = DEFAULT_LIMIT) -> Gate:
    return _State.read(connection, fallback).gate(installation_id)


def shortfalls(connection: Connection) -> dict[int, str]:
    """Why each limit that was set cannot be reached, by installation. It counts no jobs."""
    state = _State(fleet(connection), _limits(connection), Counter(), DEFAULT_LIMIT)
    own = {it for it, slots in state.limits.items() if slots} if state.fleet.workers else set()
    found = (state.gate(it) for it in sorted({EVERY_INSTALLATION, *own}))
    return {it.installation_id: it.why_lower for it in found if it.why_lower}


def parse_limit(text: str) -> int:
    digits = text.strip()
    if not re.fullmatch(r"[0-9]{1,9}", digits) or not 1 <= int(digits) <= MAX_CONCURRENCY:
        raise RefusedError(f"The concurrency limit must be {CONCURRENCY_RULE}, not {text!r}.")
    return int(digits)


def set_limit(
    connection: Connection, limit: int, installation_id: int = EVERY_INSTALLATION
) -> None:
    gate.set_review_slots(connection, installation_id, parse_limit(str(limit)))


def reset_limit(connection: Connection, installation_id: int = EVERY_INSTALLATION) -> None:
    """An installation goes back to the limit for all, and that to ALLY_CONCURRENCY."""
    gate.set_review_slots(connection, installation_id, None)


@dataclass(frozen=True, slots=True)
class _State:
    fleet: Fleet
    limits: dict[int, int | None]
    counts: Counter[tuple[int, str]]
    fallback: int

    @classmethod
    def read(cls, connection: Connection, fallback: int) -> "_State":
        by = (jobs.c.installation_id, jobs.c.state)
        tally = select(*by, func.count()).where(UNFINISHED, jobs.c.queue == "reviews").group_by(*by)
        counts: Counter[tuple[int, str]] = Counter()
        for installation_id, state, count in connection.execute(tally):
            for key in {installation_id, EVERY_INSTALLATION}:
                counts[key, state] += count
        return cls(fleet(connection), _limits(connection), counts, fallback)

    def gate(self, installation_id: int) -> Gate:
        own = self.limits.get(installation_id) if installation_id else None
        shared = self.limits.get(EVERY_INSTALLATION)
        configured = own or shared or self.fleet.default or self.fallback
        capacity, why_lower = self.fleet.capacity, None
        if capacity < configured:
            why_lower = phrase(
                "operate.md",
                "shortfall",
                configured=configured,
                capacity=capacity,
                workers=self.fleet.workers,
            )
        return Gate(
            installation_id=installation_id,
            configured=configured,
            source="installation" if own else "all" if shared else "default",
            effective=min(configured, capacity),
            running=self.counts[installation_id, "running"],
            waiting=self.counts[installation_id, "waiting"],
            why_lower=why_lower,
        )


def _limits(connection: Connection) -> dict[int, int | None]:
    stored = select(gates.c.installation_id, gates.c.slots).where(gates.c.queue == "reviews")
    return {row.installation_id: row.slots for row in connection.execute(stored)}
