"""The database, and what it says of the workers, the gates and failed jobs."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from app.cli.doctor import waits
from app.cli.doctor.results import Result, Results, note, ok, one_line, problem
from app.jobs import listing, queue
from app.settings import Settings, SettingsError
from app.store import kv, schema
from app.store.database import Database
from app.store.metrics import DAY
from app.web.setup.heroku import require_lasting_storage

_WEEK = 7 * DAY


async def database(settings: Settings, *, set_up: bool) -> Results:
    for result in await asyncio.to_thread(lambda: list(_database(settings, set_up))):
        yield result


def _database(settings: Settings, set_up: bool) -> Iterator[Result]:
    try:
        require_lasting_storage(settings)
    except SettingsError as error:
        yield problem("wiped_disk", cause=one_line(error))
        return
    kind = "PostgreSQL" if settings.database_url else "SQLite"
    if not (settings.database_url or (settings.data_dir / "ally.db").exists()):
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
            found = opened.read_now(lambda c: [*_workers(c), *_gates(c, settings), *_failed(c)])
            yield from (replace(result, topic="queue") for result in found)


def _workers(connection: Connection) -> Iterator[Result]:
    fleet = listing.fleet(connection)
    if not fleet.workers:
        yield problem("no_workers")
        return
    yield ok("workers", fleet=fleet)
    for installation_id, why in listing.shortfalls(connection).items():
        yield problem("shortfall", installation_id=installation_id, why=one_line(why))


def _gates(connection: Connection, settings: Settings) -> Iterator[Result]:
    timings = listing.review_timings(connection, time.time() - _WEEK)
    measured = {key: it for key, it in timings.items() if len(it) >= waits.FEWEST_REVIEWS}
    slow = {key: it for key, it in measured.items() if waits.usual_wait(it) > waits.GOOD_WAIT}
    for installation_id, own in sorted(slow.items()):
        gate = listing.gate_of(connection, installation_id, settings.concurrency)
        needed = waits.slots_needed(own)
        figures = {"gate": gate, "wait": waits.usual_wait(own), "count": len(own)}
        if needed > gate.configured:
            yield problem("tight_gate", needed=needed, good=waits.GOOD_WAIT, **figures)
        else:
            yield note("waited_anyway", **figures)
    if not measured:
        yield ok("unmeasured", fewest=waits.FEWEST_REVIEWS)
    elif not slow:
        yield ok("gates", wait=max(map(waits.usual_wait, measured.values())))


def _failed(connection: Connection) -> Iterator[Result]:
    failed = queue.find(connection, states=["failed"], finished_after=time.time() - DAY)
    if codes := Counter(job.problem.code for job in failed if job.problem):
        yield note("failed_jobs", codes=codes.most_common())
