import json
import time

from app.jobs import queue
from app.store.records import PullRef
from app.store.tables import workers
from reviewers.types.problems import Problem


def add_worker(database, name, *, capacity, concurrency, silent_for=0):
    row = {"started_at": 0, "heartbeat_at": time.time() - silent_for, "lease": 600}
    insert = workers.insert().values(id=name, capacity=capacity, concurrency=concurrency, **row)
    database.write_now(lambda c: c.execute(insert).close())


def add_review(database, installation, **options):
    return database.write_now(
        queue.enqueue, "review", PullRef(installation, 5, 1), queue="reviews", **options
    )


def limits(run, *words):
    shown = json.loads(run("concurrency", *words, "--format", "json").stdout)
    return {it["installation_id"]: (it["configured"], it["effective"]) for it in shown}


def test_a_bad_limit_is_refused_by_name_and_the_old_one_stays(run):
    assert run("concurrency", "7").exit_code == 0
    for bad in ("0", "-1", "1.5", "NaN", "inf", "many", "", "1e3", "100001", "9" * 5000, "٣"):
        refused = run("concurrency", bad)
        assert refused.exit_code == 2
        assert f"a whole number from 1 to 100,000, not {bad!r}" in refused.stderr
    assert run("concurrency", "3", "--reset").exit_code == 2
    assert run("concurrency", "3", "--installation", "0").exit_code == 2
    assert limits(run)[0][0] == 7


def test_limits_layer_over_the_live_workers_default(run, database):
    add_worker(database, "live", capacity=8, concurrency=4)
    add_worker(database, "web", capacity=0, concurrency=30)
    add_worker(database, "dead", capacity=50, concurrency=40, silent_for=601)
    add_review(database, 11)
    assert limits(run) == {0: (4, 4), 11: (4, 4)}
    assert limits(run, "15", "--installation", 12) == {12: (15, 8)}
    assert limits(run, "3") == {0: (3, 3), 11: (3, 3), 12: (15, 8)}
    text = run("concurrency").stdout
    assert "Installation 11: limit 3 (set for all), effective 3; 0 running, 1 waiting" in text
    assert "the limit is 15, but only 8 can run: ALLY_WORKER_CAPACITY" in text
    assert limits(run, "--reset", "--installation", 12) == {12: (3, 3)}
    assert limits(run, "--reset")[0] == (4, 4)


def test_it_says_when_no_worker_runs_and_when_an_installation_is_unknown(run):
    result = run("concurrency", "5", "--installation", 404)
    assert "no worker is running" in result.stdout
    assert "no work from installation 404" in result.stderr


def test_jobs_are_listed_with_their_positions(run, database):
    assert run("jobs").stdout == "No jobs match.\n"
    running, first, other = (add_review(database, it) for it in (1, 1, 2))
    urgent = add_review(database, 1, priority=queue.URGENT)
    database.write_now(queue.update, running, state="running", started_at=time.time())
    listed = json.loads(run("jobs", "--format", "json").stdout)
    positions = [(it["id"], it["position"]) for it in listed]
    assert positions == [(running, None), (other, 1), (urgent, 1), (first, 2)]
    result = run("jobs", "list", "--installation", 1, "--state", "waiting", "--limit", 1)
    heading, row = (line.split() for line in result.stdout.splitlines())
    assert (heading[0], row[:4], row[-1]) == (
        "ID",
        [str(urgent), "review", "waiting", "1"],
        "priority",
    )
    assert "--limit" in result.stderr


def test_a_job_is_cancelled_and_retried_and_anything_else_is_refused(run, database):
    job_id = database.write_now(queue.enqueue, "tidy", PullRef(1, 5, 1), delay=600)
    database.write_now(queue.update, job_id, failures=7, problem=Problem(code="GITHUB_FAILED"))
    assert run("jobs", "cancel", job_id).stdout == f"Job {job_id} is cancelled.\n"
    assert "already ended" in run("jobs", "cancel", job_id).stderr
    assert json.loads(run("jobs", "retry", job_id, "--format", "json").stdout)["id"] == job_id
    job = database.read_now(queue.get, job_id)
    assert (job.state, job.failures, job.problem) == ("waiting", 0, None)
    assert job.due_at <= time.time()
    assert json.loads(run("jobs", "--format", "json", "cancel", job_id).stdout)["id"] == job_id
    assert run("jobs", "--state", "cancelled", "--installation", 2, "list").stdout[:2] == "No"
    assert "tidy" in run("jobs", "--state", "cancelled", "list").stdout
    database.write_now(queue.update, job_id, state="done")
    for words, reason in ((job_id, "nothing to retry"), (999, "no job 999"), (2**70, "no job")):
        refused = run("jobs", "retry", words)
        assert (refused.exit_code, reason in refused.stderr) == (2, True)
