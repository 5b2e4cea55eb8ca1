import asyncio
import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from app.jobs import queue
from app.settings import SettingsError
from app.store import database as database_module
from app.store import kv, schema
from app.store.database import Database
from app.store.outage import is_outage
from app.store.records import PullRef
from app.store.tables import jobs
from tests.support.postgres import settings_for
from tests.support.server import outside_environment

AWKWARD = "NUL \x00, quotes '\", %s :name \\ é 🙂 \ud800"
MIGRATE_ON_CUE = """
import sys
from app.settings import Settings
from app.store import kv
from app.store.database import Database
from app.store.schema import migrate
database = Database(Settings())
print("ready", flush=True)
sys.stdin.read()
database.write_now(migrate)
print(database.write_now(kv.mark_seen, "once"))
"""


def test_processes_that_start_together_migrate_once(database_env, tmp_path):
    env = outside_environment() | database_env | {"ALLY_DATA_DIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", MIGRATE_ON_CUE]
    processes = [subprocess.Popen(command, env=env, **pipes) for _ in range(3)]
    assert [it.stdout.readline() for it in processes] == ["ready\n"] * 3
    for process in processes:
        process.stdin.close()
    assert [it.wait() for it in processes] == [0, 0, 0]
    assert sorted(it.stdout.read() for it in processes) == ["False\n", "False\n", "True\n"]


def test_a_database_from_a_newer_release_is_refused_by_name(database):
    statement = "UPDATE alembic_version SET version_num = '9999'"
    database.write_now(lambda c: c.exec_driver_sql(statement).close())
    with pytest.raises(SettingsError, match="9999, which a newer Ally wrote"):
        database.write_now(schema.migrate)


def test_writers_take_turns_across_connections(database, database_env, tmp_path):
    def add_one(connection):
        kv.remember(connection, "count", (kv.recall(connection, "count") or 0) + 1)

    def work(_):
        with closing(Database(settings_for(tmp_path / "data", database_env))) as own:
            for _ in range(15):
                own.write_now(add_one)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert database.read_now(kv.recall, "count") == 45


def test_a_failed_transaction_leaves_nothing_and_wakes_nobody(database):
    woken = []
    database.on_notify = lambda: woken.append(True)

    def fail(connection):
        queue.enqueue(connection, "toy", PullRef())
        connection.exec_driver_sql("SELECT nothing FROM nowhere")

    with pytest.raises(DBAPIError) as raised:
        database.write_now(fail)
    assert not is_outage(raised.value)
    assert (database.write_now(queue.find), woken) == ([], [])


def test_a_reader_sees_one_moment(database):
    def read_around_a_write(connection):
        before = kv.recall(connection, "key")
        database.write_now(kv.remember, "key", "new")
        return before, kv.recall(connection, "key")

    database.write_now(kv.remember, "key", "old")
    assert database.read_now(read_around_a_write) == ("old", "old")


def test_any_text_and_large_ids_come_back_as_they_went(database):
    ref = PullRef(2**62, 2**53 + 1, 2**31 - 1)
    job_id = database.write_now(queue.enqueue, "toy", ref, {"text": AWKWARD})
    job = database.read_now(queue.get, job_id)
    assert (job.ref, job.payload) == (ref, {"text": AWKWARD})


def test_a_problem_code_from_a_newer_release_can_be_read(database):
    job_id = database.write_now(queue.enqueue, "toy", PullRef())
    statement = """UPDATE jobs SET problem = '{"code": "NEW_CODE"}'"""
    database.write_now(lambda c: c.exec_driver_sql(statement).close())
    assert database.read_now(queue.get, job_id).problem.code == "INTERNAL_ERROR"


async def test_an_append_that_hangs_is_answered_and_still_stored(database, monkeypatch):
    monkeypatch.setattr(database_module, "_APPEND_SECONDS", 0.05)
    thaw = threading.Event()

    def slow(connection):
        thaw.wait()
        kv.mark_seen(connection, "late")

    with pytest.raises(TimeoutError):
        await database.append(slow)
    thaw.set()
    while not await database.read(kv.was_seen, "late"):
        await asyncio.sleep(0.01)


def test_a_full_sqlite_file_is_an_outage_and_fails_the_probe(tmp_path):
    def probe_with_no_room(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        kv.prove_writable(connection)

    with closing(Database(settings_for(tmp_path, {}))) as database:
        database.write_now(schema.migrate)
        with pytest.raises(DBAPIError) as raised:
            database.write_now(probe_with_no_room)
    assert is_outage(raised.value)


def test_a_writer_that_freezes_loses_its_turn_on_postgresql(postgres, tmp_path, monkeypatch):
    brief = database_module._CONFIGURE.replace("5s", "200ms")
    settings = settings_for(tmp_path, {"DATABASE_URL": postgres.new_database()})
    with closing(Database(settings)) as other:
        other.write_now(schema.migrate)
        monkeypatch.setattr(database_module, "_CONFIGURE", brief)

        def freeze(connection):
            queue.enqueue(connection, "lost", PullRef())
            other.write_now(queue.enqueue, "kept", PullRef())

        with closing(Database(settings)) as frozen, pytest.raises(DBAPIError) as raised:
            frozen.write_now(freeze)
        assert is_outage(raised.value)
        assert other.read_now(lambda c: c.scalars(select(jobs.c.kind)).all()) == ["kept"]


def test_a_malformed_url_is_refused_without_repeating_it(tmp_path):
    settings = settings_for(tmp_path, {"DATABASE_URL": "postgres://ally:hidden@host:port/ally"})
    with pytest.raises(SettingsError, match="DATABASE_URL must read") as raised:
        Database(settings)
    assert "hidden" not in str(raised.value)


async def test_a_write_that_fails_after_its_caller_was_cancelled_logs_nothing(database, caplog):
    began, may_fail = threading.Event(), threading.Event()

    def fail(connection):
        began.set()
        may_fail.wait()
        raise LookupError

    caller = asyncio.create_task(database.write(fail))
    await asyncio.to_thread(began.wait)
    caller.cancel()
    await asyncio.wait([caller])
    may_fail.set()
    await database.write(kv.remember, "after", 1)
    del caller
    gc.collect()
    assert "never retrieved" not in caplog.text


async def test_appends_that_wait_share_a_transaction_and_fail_alone(database):
    began, may_end, connections = threading.Event(), threading.Event(), []

    def hold(connection):
        began.set()
        may_end.wait()

    def add(connection, key):
        connections.append(connection)
        return kv.mark_seen(connection, key) and key[0]

    async def behind_another(*keys):
        began.clear()
        may_end.clear()
        first = asyncio.create_task(database.append(hold))
        await asyncio.to_thread(began.wait)
        rest = asyncio.gather(*(database.append(add, key) for key in keys), return_exceptions=True)
        await asyncio.sleep(0)
        may_end.set()
        await first
        return await rest

    assert await behind_another("a", "b", "a") == ["a", "b", False]
    assert len(set(connections)) == 1
    before, failed, after = await behind_another("c", "", "d")
    assert (before, type(failed), after) == ("c", IndexError, "d")
    assert not await database.append(kv.mark_seen, "c")
