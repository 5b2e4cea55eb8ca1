"""Real processes, a database that goes away, a disk that takes no more, and SIGTERM."""

import json
import os
import resource
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest

from app.jobs import queue
from app.store.tables import jobs
from tests.support.server import until
from tests.support.thread import conclusion, reports

REVIEWS = jobs.c.queue == "reviews"
linux_only = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")


def readiness(ally):
    return ally.request("GET", "/readyz")[0]


def survives(ally, github, model, open_pull, breaks, mends):
    model.hold()
    # No analyzer program reads this file. One that was still at work would die of a file limit.
    under_way = open_pull({"report.sql": "SELECT 1;\n"})
    model.wait_for(1)
    breaks()
    model.release()
    refused = open_pull({"other.py": "other = 1\n"})
    github.webhooks.settle()
    assert (github.webhooks.last().status, readiness(ally)) == (503, 503)
    assert ally.request("GET", "/healthz")[0] == 200
    until(lambda: ally.logged("job postponed: storage is unavailable"))
    mends()
    until(lambda: readiness(ally) == 200)
    github.webhooks.redeliver()
    until(lambda: reports(under_way) and reports(refused))
    ally.settle()
    assert [(conclusion(pr), len(reports(pr))) for pr in (under_way, refused)] == [
        ("success", 1)
    ] * 2
    assert not ally.database.read_now(queue.find, jobs.c.failures + jobs.c.crashes > 0)
    assert "Traceback" not in "".join(ally.output)


def test_postgresql_going_down_loses_nothing(spawn_ally, github, model, open_pull, own_postgres):
    ally = spawn_ally(**model.env, DATABASE_URL=own_postgres.new_database())
    survives(ally, github, model, open_pull, own_postgres.stop, own_postgres.start)


@linux_only
def test_a_disk_that_takes_no_more_loses_nothing(spawn_ally, github, model, open_pull):
    ally = spawn_ally(**model.env)

    def limit_files(size):
        resource.prlimit(ally.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    fill, free = partial(limit_files, 0), partial(limit_files, resource.RLIM_INFINITY)
    survives(ally, github, model, open_pull, fill, free)


def test_a_data_folder_deleted_under_postgresql_is_made_again(
    spawn_ally, github, open_pull, own_postgres, tmp_path
):
    folder, names = tmp_path / "data", ("app_id", "private_key")
    folder.mkdir()
    stored = {name: str(github.env[f"ALLY_{name.upper()}"]) for name in names}
    (folder / "credentials.json").write_text(json.dumps(stored))
    database = own_postgres.new_database()
    ally = spawn_ally(DATABASE_URL=database, ALLY_APP_ID=None, ALLY_PRIVATE_KEY=None)
    folder.rename(tmp_path / "deleted")
    pr = open_pull()
    until(lambda: reports(pr), 20)
    assert readiness(ally) == 200
    assert folder.stat().st_mode & 0o777 == 0o700
    # By this file, the machine's other processes notice its death at once.
    until(lambda: list(folder.glob("workers/[!.]*")))
    until(lambda: ally.logged("ALLY_DATA_DIR has lost credentials.json"), 20)

    def put_a_file_there():
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            folder.write_text("")
        return folder.is_file()

    ally.settle()
    until(put_a_file_there)
    status, text = ally.request("GET", "/readyz")
    assert (status, "ALLY_DATA_DIR" in text) == (503, True)
    until(lambda: ally.logged("ALLY_DATA_DIR cannot be used"))
    folder.unlink()
    assert readiness(ally) == 200
    assert "Traceback" not in "".join(ally.output)


def test_a_deleted_sqlite_database_is_named_and_not_replaced_by_an_empty_one(spawn_ally, tmp_path):
    ally = spawn_ally(DATABASE_URL=None)
    (tmp_path / "data").rename(tmp_path / "deleted")
    until(lambda: ally.logged("ALLY_DATA_DIR has lost its database"), 20)
    status, text = ally.request("GET", "/readyz")
    assert (status, "ALLY_DATA_DIR has lost its database" in text) == (503, True)
    assert not (tmp_path / "data").exists()

    # The process still has the old file open, so a copy in its place is no cure.
    shutil.copytree(tmp_path / "deleted", tmp_path / "data")
    assert ally.request("GET", "/readyz") == (status, text)


def test_a_stop_does_not_wait_for_a_database_that_hangs(spawn_ally, start_ally, github, open_pull):
    first = spawn_ally()
    fetch = github.gate("GET", r"/info/refs$")
    pr = open_pull()
    assert fetch.reached.wait(60)
    until(lambda: first.database.read_now(queue.find, REVIEWS, jobs.c.state == "running"))
    with closing(sqlite3.connect(first.database.engine.url.database, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        first.process.terminate()
        assert first.process.wait() == 0
    until(lambda: first.logged("exiting without a clean stop"), 5)
    start_ally().settle()
    assert len(reports(pr)) == 1


def children(ally):
    found = {}
    for listing in Path(f"/proc/{ally.process.pid}/task").glob("*/children"):
        with suppress(OSError):
            for pid in listing.read_text().split():
                found[int(pid)] = Path(f"/proc/{pid}/cmdline").read_text()
    return found


@linux_only
def test_sigterm_to_every_process_hands_the_review_back(spawn_ally, github, open_pull):
    first = spawn_ally(ALLY_LEASE=600, ALLY_LOG_LEVEL="debug")
    fetch = github.gate("GET", r"/info/refs$")
    pr = open_pull()
    assert fetch.reached.wait(60)
    # The fetch starts with the delivery, before there is a review to hand back.
    until(lambda: first.database.read_now(queue.find, REVIEWS, jobs.c.state == "running"))
    # If the review is slow to join that fetch, it ends, and the review starts another.
    fetching = until(lambda: [pid for pid, it in children(first).items() if "fetch" in it])
    for pid in (*fetching, first.process.pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    assert first.process.wait() == 0
    (job,) = first.database.read_now(queue.find, REVIEWS)
    assert (job.state, job.failures, job.crashes) == ("waiting", 0, 0)

    second = spawn_ally("worker", ALLY_LEASE=600, ALLY_LOG_LEVEL="debug")
    (line,) = until(lambda: second.logged("reviewed"))
    assert len(reports(pr)) == 1
    opened = github.webhooks.last("pull_request")
    assert (line["delivery"], line["job"], line["sha"]) == (opened.guid, job.id, pr.head)
    secrets = [github.app.webhook_secret, github.app.private_key[40:80], *github.tokens]
    assert not [it for it in secrets if it in "".join(first.output + second.output)]
