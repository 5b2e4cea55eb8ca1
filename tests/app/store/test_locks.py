"""On PostgreSQL, installations do not wait for each other."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from app.jobs import queue
from app.pulls.jobs import request_sweep
from app.store import counters, kv, locks
from app.store.database import Database, allow_long_transaction
from app.store.records import PullRef
from app.store.schema import migrate
from app.store.tables import jobs
from tests.support.postgres import settings_for
from tests.support.server import until
from tests.support.thread import BODY, conclusion, reports


def test_a_review_completes_while_another_installation_is_locked(
    start_ally, github, model, postgres
):
    ally = start_ally(**model.env, DATABASE_URL=postgres.new_database())
    stuck, free = (github.create_repo(f"{owner}/widgets") for owner in ("stuck", "free"))
    model.hold()
    held_up = [stuck.open_pull({f"f{n}.py": "value = 1\n"}, body=BODY) for n in range(3)]
    until(lambda: model.in_flight == 2)
    locked, release = threading.Event(), threading.Event()

    def hold(connection):
        allow_long_transaction(connection)
        # Totals that every installation adds to.
        counters.Counts().count("attempts", "check", "done").store(connection)
        locked.set()
        release.wait(100)

    with ThreadPoolExecutor(1) as pool, closing(Database(ally.settings)) as other:
        pool.submit(asyncio.run, other.write_at(PullRef(stuck.installation.id), hold))
        try:
            assert locked.wait(60)
            model.release()
            held_up.append(stuck.open_pull({"late.py": "value = 1\n"}, body=BODY))
            asyncio.run(ally.database.write_under(locks.NO_INSTALLATION, request_sweep))
            pr = free.open_pull({"new.py": "value = 1\n"}, body=BODY)
            its = (queue.UNFINISHED, jobs.c.installation_id == free.installation.id)
            until(lambda: reports(pr) and not ally.database.read_now(queue.find, *its))
            assert conclusion(pr) == "success"
            assert not any(map(reports, held_up))
        finally:
            release.set()
    ally.settle()
    assert [(conclusion(it), len(reports(it))) for it in held_up] == [("success", 1)] * 4


@pytest.fixture
def processes(postgres, tmp_path):
    settings = settings_for(tmp_path, {"DATABASE_URL": postgres.new_database()})
    with closing(Database(settings)) as one, closing(Database(settings)) as two:
        one.write_now(migrate)
        yield one, two


@pytest.mark.parametrize(
    "locked",
    [
        (locks.of(1), locks.of(1, 7)),
        (locks.of(1, 7), locks.of(2, 7)),
        (locks.of(1), locks.EVERYTHING),
    ],
    ids=["one installation", "a repository that moves", "everything"],
)
async def test_writes_that_overlap_take_turns(processes, locked):
    def add_one(connection):
        kv.remember(connection, "count", (kv.recall(connection, "count") or 0) + 1)
        counters.Counts().count("writes").store(connection)

    pairs = [*zip(processes, locked, strict=True)] * 15
    await asyncio.gather(*(database.write_under(lock, add_one) for database, lock in pairs))
    assert processes[0].read_now(kv.recall, "count") == 30
    assert processes[0].read_now(counters.totals)["writes"] == {(): 30}


async def test_a_deadlock_restarts_one_transaction_and_totals_add_up(processes):
    both, first_time = threading.Barrier(2), {1, 2}

    def reach_over(connection, own, other):
        counters.Counts().count("writes").store(connection)
        if own in first_time:
            first_time.remove(own)
            both.wait(60)
        queue.enqueue_once(connection, "toy", PullRef(other))

    database = processes[0]
    await asyncio.gather(*(database.write_at(PullRef(it), reach_over, it, 3 - it) for it in (1, 2)))
    assert sorted(job.installation_id for job in database.read_now(queue.find)) == [1, 2]
    assert database.read_now(counters.totals)["writes"] == {(): 2}
