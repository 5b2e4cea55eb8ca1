"""Checks the database, and the workers, queue waits and failed jobs that it records."""

import asyncio
import heapq
import math
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from app.days import DAY
from app.doctor.results import Result, Results, note, ok, one_line, problem
from app.heroku import require_persistent_storage
from app.jobs import listing, queue
from app.jobs.listing import Timing
from app.settings import Settings, SettingsError
from app.store import kv, schema
from app.store.database import Database

# Nine reviews in ten should start within this many seconds.
TARGET_WAIT = 120
MIN_REVIEWS = 10

_WEEK = 7 * DAY


async def check(settings: Settings, *, set_up: bool) -> Results:
    for result in await asyncio.to_thread(lambda: list(_database(settings, set_up))):
        yield result


def _database(settings: Settings, set_up: bool) -> Iterator[Result]:
    try:
        require_persistent_storage(settings)
    except SettingsError as error:
        yield problem("wiped_disk", cause=one_line(error))
        return
    kind = "PostgreSQL" if settings.database_url else "SQLite"
    if not (settings.database_url or settings.sqlite_file.exists()):
        yield (problem if set_up else note)("no_database")
        return
    with TemporaryDirectory(prefix="ally-") as scratch:
        if settings.database_url:
            # Opening a database makes the data folder, perhaps under the wrong owner.
            settings = settings.model_copy(update={"data_dir": Path(scratch)})
        try:
            with closing(Database(settings)) as opened:
                yield from _opened(opened, kind, settings, set_up)
        except DBAPIError as error:
            yield problem("bad_database", kind=kind, cause=one_line(error.orig))


def _opened(opened: Database, kind: str, settings: Settings, set_up: bool) -> Iterator[Result]:
    revision, known = opened.read_now(schema.stored_revision), schema.revisions()
    if revision is None:
        yield (problem if set_up else note)("no_database")
    elif revision not in known:
        yield problem("newer_database", revision=revision)
    elif revision != known[-1]:
        yield note("older_database", revision=revision)
    else:
        opened.write_now(kv.prove_writable)
        yield ok("database", kind=kind)
        if set_up:
            found = opened.read_now(lambda c: [*workers(c), *_gates(c, settings), *_failed(c)])
            yield from (replace(result, topic="queue") for result in found)


def workers(connection: Connection) -> Iterator[Result]:
    fleet = listing.fleet(connection)
    if not fleet.workers:
        yield problem("no_workers")
        return
    yield ok("workers", fleet=fleet)
    for installation_id, why in listing.shortfalls(connection).items():
        yield problem("shortfall", installation_id=installation_id, why=one_line(why))


def _gates(connection: Connection, settings: Settings) -> Iterator[Result]:
    timings = listing.review_timings(connection, time.time() - _WEEK)
    measured = {key: it for key, it in timings.items() if len(it) >= MIN_REVIEWS}
    slow = {key: it for key, it in measured.items() if p90_wait(it) > TARGET_WAIT}
    for installation_id, own in sorted(slow.items()):
        gate = listing.gate_of(connection, installation_id, settings.concurrency)
        needed = slots_needed(own)
        figures = {"gate": gate, "wait": p90_wait(own), "count": len(own)}
        if needed > gate.configured:
            yield problem("tight_gate", needed=needed, good=TARGET_WAIT, **figures)
        else:
            yield note("waited_anyway", **figures)
    if not measured:
        yield ok("unmeasured", fewest=MIN_REVIEWS)
    elif not slow:
        yield ok("gates", wait=max(map(p90_wait, measured.values())))


def _failed(connection: Connection) -> Iterator[Result]:
    failed = queue.find(connection, states=["failed"], finished_after=time.time() - DAY)
    if codes := Counter(job.problem.code for job in failed if job.problem):
        yield note("failed_jobs", codes=codes.most_common())


def p90_wait(timings: Sequence[Timing]) -> float:
    return _p90([it.started_at - it.due_at for it in timings])


def slots_needed(timings: Sequence[Timing]) -> int:
    """The lowest limit under which the same reviews would have met the target wait."""
    in_order = sorted(timings)
    limits = range(1, len(timings) + 1)
    return limits[
        bisect_left(limits, True, key=lambda it: _simulated_p90(in_order, it) <= TARGET_WAIT)
    ]


def _simulated_p90(in_order: Sequence[Timing], slots: int) -> float:
    free_at, waits = [-math.inf] * slots, []
    for timing in in_order:
        start = max(timing.due_at, free_at[0])
        heapq.heapreplace(free_at, start + timing.finished_at - timing.started_at)
        waits.append(start - timing.due_at)
    return _p90(waits)


def _p90(waits: list[float]) -> float:
    return sorted(waits)[math.ceil(0.9 * len(waits)) - 1]
